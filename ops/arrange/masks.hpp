#pragma once

#include <argand/tensor/operand.hpp>

// These functions choose elements by a boolean mask.
namespace argand {

/// A copy with `value` where the mask holds. All three broadcast, and the result has the dtype of `x`.
Tensor masked_fill(const Tensor& x, const Tensor& mask, const Operand& value);

// The shapes of these two results depend on the values, so on a GPU the call waits for them, and cannot be
// captured into a CUDA graph.

/// The elements where the mask holds, as a vector in row-major order. The two tensors broadcast.
Tensor masked_select(const Tensor& x, const Tensor& mask);
/// The i64 positions [count, x.dim()] of the elements that are not zero, in row-major order.
Tensor nonzero(const Tensor& x);

}  // namespace argand
