#pragma once

#include <argand/tensor/tensor.hpp>

#include <vector>

namespace argand {

/// Joins tensors along one of their dimensions. Dtypes promote.
Tensor cat(const std::vector<Tensor>& tensors, int64_t dim = 0);
/// Joins tensors of one shape along a new dimension.
Tensor stack(const std::vector<Tensor>& tensors, int64_t dim = 0);

// A dimension must be an integer.
void cat(const std::vector<Tensor>& tensors, detail::NotInteger auto dim) = delete;
void stack(const std::vector<Tensor>& tensors, detail::NotInteger auto dim) = delete;

}  // namespace argand
