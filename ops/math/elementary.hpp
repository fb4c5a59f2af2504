#pragma once

#include <argand/tensor/operand.hpp>

// Element-wise functions beyond arithmetic.
namespace argand {

/// x times x, which for a complex value is not its squared modulus.
Tensor square(const Tensor& x);
Tensor log10(const Tensor& x);
/// log(1 + x), accurate near 0.
Tensor log1p(const Tensor& x);
/// exp(x) - 1, accurate near 0.
Tensor expm1(const Tensor& x);
/// sin(pi x) / (pi x), which is 1 at 0.
Tensor sinc(const Tensor& x);

// These four need an order, and refuse complex values.
Tensor atan2(const Operand& y, const Operand& x);
Tensor floor(const Tensor& x);
/// Halves go to the even neighbour.
Tensor round(const Tensor& x);
/// The result has the sign of `b`, as in Python. An integer divisor of 0 is an error.
Tensor remainder(const Operand& a, const Operand& b);

// NaN wins. Equal real values share the gradient. Complex values go by modulus, and the first wins a tie.
Tensor maximum(const Operand& a, const Operand& b);
Tensor minimum(const Operand& a, const Operand& b);

}  // namespace argand
