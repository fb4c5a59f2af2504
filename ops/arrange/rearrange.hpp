#pragma once

#include <argand/tensor/tensor.hpp>

// These functions move elements, and take any dtype.
namespace argand {

/// A copy in which each of these dimensions runs backwards.
Tensor flip(const Tensor& x, const Dims& dims);
/// A copy that is shifted around each dimension by its amount. Without dimensions, it shifts the flattened tensor.
Tensor roll(const Tensor& x, const Dims& shifts, const Dims& dims = {});
/// Tiles the tensor so many times along each dimension. More counts than dimensions add leading ones.
Tensor repeat(const Tensor& x, const Dims& repeats);
/// The windows of `size` entries that start every `step` along a dimension. That dimension counts them, and a new last
/// one holds each window, as in PyTorch's Tensor.unfold.
Tensor unfold(const Tensor& x, int64_t dim, int64_t size, int64_t step);

template <class... T>
  requires detail::NotAllIntegers<T...>
void unfold(const Tensor& x, T... integers) = delete;

}  // namespace argand
