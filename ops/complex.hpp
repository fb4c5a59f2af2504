#pragma once

#include <argand/ops/operand.hpp>

// The first four take real tensors too. No intermediate overflows or underflows, and at 0 the gradients of abs, angle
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

/// A real tensor twice as long in `dim`: all the real parts, then all the imaginary ones.
Tensor complex_to_channels(const Tensor& z, int64_t dim = 1);
/// The reverse.
Tensor channels_to_complex(const Tensor& x, int64_t dim = 1);

// A dimension is an integer.
void complex_to_channels(const Tensor& z, detail::NotInteger auto dim) = delete;
void channels_to_complex(const Tensor& x, detail::NotInteger auto dim) = delete;

}  // namespace argand
