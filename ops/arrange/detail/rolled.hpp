#pragma once

#include <argand/tensor/tensor.hpp>

#include <string_view>

namespace argand::detail {

/// A copy that is shifted around every dimension. There is a shift for each, of either sign and of any size.
Tensor rolled(std::string_view op, const Tensor& x, const Shape& shifts);

}  // namespace argand::detail
