#pragma once

#include <argand/tensor/tensor.hpp>

// The matrix products of attention under a mask. A mask leaves zeros in the weights and the cotangents, but in a plain
// product 0 times infinity or NaN is NaN, so one hidden position would spoil all the others. In these products, a row
// that is not finite has no effect where it meets only zeros, and gives NaN elsewhere. Operands are already checked.
namespace argand::detail {

/// The product a b^T of real [..., L, E] and [..., S, E]. The value is the plain product's.
Tensor masked_scores(const Tensor& a, const Tensor& b);

/// The product of the weights of a softmax [..., L, S] and the values [..., S, Ev].
Tensor masked_average(const Tensor& weights, const Tensor& values);

/// The same as `dense`, but a row of x without a cotangent adds nothing to the weight's gradient.
Tensor masked_projection(const Tensor& x, const Tensor& weight, const Tensor& bias);

}  // namespace argand::detail
