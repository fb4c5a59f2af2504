#pragma once

#include <argand/ops/operand.hpp>

// All of these take real tensors too. No intermediate overflows or underflows, and at 0 the gradients of abs, angle
// and sgn are 0.
namespace argand {

Tensor conj(const Tensor& z);
Tensor abs(const Tensor& z);
/// In [-pi, pi].
Tensor angle(const Tensor& z);
/// z / |z|, and 0 at 0.
Tensor sgn(const Tensor& z);

/// From real operands, which broadcast.
Tensor complex(const Operand& real, const Operand& imag);
Tensor polar(const Operand& abs, const Operand& angle);

}  // namespace argand
