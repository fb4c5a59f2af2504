#pragma once

#include <argand/ops/arithmetic.hpp>
#include <argand/ops/compare.hpp>
#include <argand/ops/complex.hpp>
#include <argand/ops/detail/distances.hpp>

#include <cmath>

namespace argand::detail {

/// The gradient of x^p / p for a real x, and of |x|^p / p for a complex one. It is 0 at 0. Where the power is a
/// polynomial it is computed as one, so that all its derivatives are right at 0 too.
inline Tensor power_slope(const Tensor& x, double p) {
  if (p == 2) return x;
  const bool is_real = !is_complex(x.dtype());
  if (p > 2 && std::fmod(p, is_real ? 1 : 2) == 0) {
    return is_real ? pow(x, p - 1) : pow(squared_distance("backward", x, 0), p / 2 - 1) * x;
  }
  const Tensor is_zero = x == 0;
  const Tensor nonzero = where(is_zero, 1, x);
  return where(is_zero, 0, is_real ? pow(nonzero, p - 1) : pow(abs(nonzero), p - 1) * sgn(nonzero));
}

}  // namespace argand::detail
