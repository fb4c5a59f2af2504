#pragma once

#include <argand/tensor/operand.hpp>

// These functions take complex numbers apart and put them together. The first four accept real tensors too. No
// intermediate value overflows or underflows, and at 0 the gradients of abs, angle and sgn are 0.
namespace argand {

/// Returns the complex conjugate.
Tensor conj(const Tensor& z);
/// Returns the modulus |z|, which is real.
Tensor abs(const Tensor& z);
/// Returns the phase in radians, in [-pi, pi].
Tensor angle(const Tensor& z);
/// Returns z / |z|, and 0 at 0.
Tensor sgn(const Tensor& z);

/// Returns real + i imag. The operands are real, and broadcast.
Tensor complex(const Operand& real, const Operand& imag);
/// Returns abs exp(i angle). The operands are real, and broadcast.
Tensor polar(const Operand& abs, const Operand& angle);

/// Returns a real tensor that is twice as long in `dim`: all the real parts come first, and then all the imaginary
/// ones.
Tensor complex_to_channels(const Tensor& z, int64_t dim = 1);
/// Undoes `complex_to_channels`.
Tensor channels_to_complex(const Tensor& x, int64_t dim = 1);

// A dimension must be an integer.
void complex_to_channels(const Tensor& z, detail::NotInteger auto dim) = delete;
void channels_to_complex(const Tensor& x, detail::NotInteger auto dim) = delete;

}  // namespace argand
