#pragma once

#include <argand/ops/detail/pointwise.hpp>

// The products that gradients are written with. Each is 0 where its cotangent is, even if the other operand is
// infinite or NaN, because nothing depends on that element. Unlike a `where` on the cotangent, they keep their
// derivatives at such a zero, so they can be differentiated to any order.
namespace argand::detail {

/// grad conj(derivative): the chain rule for a real or holomorphic function.
Tensor chain(const OperandRef& grad, const OperandRef& derivative);
/// The same in 32 bits or more, for a gradient that is still to be summed.
Tensor chain_unrounded(const OperandRef& grad, const OperandRef& derivative);
/// The same as `chain`, but it is also 0 where the derivative is, even if the cotangent is infinite or NaN.
Tensor chain_strong(const OperandRef& grad, const OperandRef& derivative);
/// grad / conj(divisor): the chain rule for the derivative 1 / divisor.
Tensor chain_reciprocal(const Tensor& grad, const Tensor& divisor);
/// The chain rule for sigmoid(z) and for tanh(z). The cotangent has the dtype of z.
Tensor chain_sigmoid(const Tensor& grad, const Tensor& z);
Tensor chain_tanh(const Tensor& grad, const Tensor& z);
/// grad factor, without the conjugate.
Tensor chain_times(const Tensor& grad, const Tensor& factor);

/// The gradient of abs(z) for a real cotangent. It is 0 at 0.
Tensor abs_gradient(const Tensor& grad, const Tensor& z);
/// The same in one kernel, for a pass that is not being recorded. The cotangent has 32 bits or more.
Tensor fused_abs_gradient(const Tensor& grad, const Tensor& z);
/// The gradient of angle(z) for a real cotangent and a complex z. It is 0 at 0.
Tensor angle_gradient(const Tensor& grad, const Tensor& z);

}  // namespace argand::detail
