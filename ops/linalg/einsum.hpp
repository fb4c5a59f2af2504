#pragma once

#include <argand/tensor/tensor.hpp>

#include <string>
#include <vector>

namespace argand {

/// Sums products in Einstein's notation, as in `einsum("bij,bj->bi", {a, x})`. Each letter names a dimension, and
/// "..." the dimensions that are left. Without "->", the result has the "..." and then, in alphabetical order, the
/// letters that occur once. Sizes of 1 broadcast, dtypes promote, and nothing is conjugated.
Tensor einsum(const std::string& equation, const std::vector<Tensor>& operands);

}  // namespace argand
