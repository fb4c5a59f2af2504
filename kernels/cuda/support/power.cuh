// This is pow on a GPU. exp turns the rounding of b log a into a relative error as many times larger, and exact powers
// such as 3^2 should come out exactly, so the exponent is carried in double-word arithmetic.
#pragma once

#include <argand/kernels/cuda/support/pair.cuh>

namespace argand::kernels::cuda {

template <class T>
ARGAND_LANE Pair<T> log_of_two() {
  if constexpr (sizeof(T) == 4) {
    return {0x1.62e43p-1F, -0x1.05c61p-29F};
  } else {
    return {0x1.62e42fefa39efp-1, 0x1.abc9e3b39803fp-56};
  }
}

template <class T>
ARGAND_LANE Pair<T> eighth_of_a_turn() {
  if constexpr (sizeof(T) == 4) {
    return {0x1.921fb6p-1F, -0x1.777a5cp-26F};
  } else {
    return {0x1.921fb54442d18p-1, 0x1.1a62633145c07p-55};
  }
}

/// A series has this many terms for floats, and half as many again for doubles: 14 bits or more beyond T.
template <class T, int ForFloats>
inline constexpr int series_terms = sizeof(T) == 4 ? ForFloats : ForFloats * 3 / 2 + 1;

/// Sums x + x s / 3 + x s^2 / 5 + ..., which is atanh x for s = x^2, and atan x for s = -x^2.
template <int Terms, class T>
ARGAND_LANE Pair<T> odd_series(Pair<T> x, Pair<T> s) {
  Pair<T> sum = {0};
#pragma unroll
  for (int term = series_terms<T, Terms> - 1; term >= 0; --term) sum = sum * s + Pair<T>::reciprocal(2 * term + 1);
  return sum * x;
}

/// Returns the logarithm of x 2^exponent, for a positive x.
template <class T>
ARGAND_CALLED Pair<T> pair_log(Pair<T> x, int exponent) {
  int shift = 0;
  if (std::frexp(x.high, &shift) < T(0.70710678)) --shift;
  const Pair<T> near_one = {std::ldexp(x.high, -shift), std::ldexp(x.low, -shift)};
  const Pair<T> ratio = (near_one - Pair<T>{1}) / (near_one + Pair<T>{1});
  return odd_series<9>(ratio, ratio * ratio) * T(2) + log_of_two<T>() * static_cast<T>(exponent + shift);
}

/// Returns the angle of a number whose larger part is near 1.
template <class T>
ARGAND_CALLED Pair<T> pair_angle(Complex<T> z) {
  const bool steep = abs(z.im) > abs(z.re);
  const Pair<T> major = {abs(steep ? z.im : z.re)};
  const Pair<T> minor = {abs(steep ? z.re : z.im)};
  const bool far = minor.high > T(0.41421356) * major.high;
  const Pair<T> tangent = far ? (minor - major) / (minor + major) : minor / major;
  Pair<T> angle = odd_series<17>(tangent, -(tangent * tangent));
  if (far) angle = angle + eighth_of_a_turn<T>();
  if (steep) angle = eighth_of_a_turn<T>() * T(2) - angle;
  if (z.re < 0) angle = eighth_of_a_turn<T>() * T(4) - angle;
  return copysign(T(1), z.im) < 0 ? -angle : angle;
}

/// Returns e^x times each part of `factor`, for |x| below `pair_exp_limit`.
template <class T>
ARGAND_CALLED Complex<T> pair_exp(Pair<T> x, Complex<T> factor) {
  const T doublings = std::rint(x.high * std::numbers::log2e_v<T>);
  const Pair<T> rest = x - log_of_two<T>() * doublings;
  Pair<T> sum = {1};
#pragma unroll
  for (int term = series_terms<T, 10>; term > 0; --term) sum = sum * (rest * Pair<T>::reciprocal(term)) + Pair<T>{1};
  return {std::ldexp(sum.high * factor.re, static_cast<int>(doublings)),
          std::ldexp(sum.high * factor.im, static_cast<int>(doublings))};
}

inline constexpr int pair_exp_limit = 2048;

ARGAND_CALLED float real_power(float a, float b) {
  // CUDA's own has the sign and every special case right, and is within a few units in the last place.
  const float rough = ::powf(a, b);
  if (!is_finite(rough) || rough == 0 || a == 0 || !is_finite(a) || !is_finite(b)) return rough;
  return pair_exp(pair_log<float>({abs(a)}, 0) * b, {copysign(1.0F, rough), 0}).re;
}

template <class T>
ARGAND_CALLED Complex<T> complex_power(Complex<T> a, Complex<T> b) {
  if (is_finite(a.re) && is_finite(a.im) && !(a == zero_like(a))) {
    int exponent = 0;
    std::frexp(abs(a.re) > abs(a.im) ? a.re : a.im, &exponent);
    const Pair<T> re = {std::ldexp(a.re, -exponent)};
    const Pair<T> im = {std::ldexp(a.im, -exponent)};
    const Pair<T> log_modulus = pair_log(re * re + im * im, 2 * exponent) * T(0.5);
    const Pair<T> angle = pair_angle<T>({re.high, im.high});
    const Pair<T> growth = log_modulus * b.re - angle * b.im;
    const Pair<T> turn = log_modulus * b.im + angle * b.re;
    if (abs(growth.high) < pair_exp_limit && is_finite(turn.high)) {
      return pair_exp(growth, Complex<T>{cos(turn.high), sin(turn.high)} * Complex<T>{cos(turn.low), sin(turn.low)});
    }
  }
  return pow<T>(a, b);
}

ARGAND_LANE float pow(float a, float b) { return real_power(a, b); }
ARGAND_LANE Complex<float> pow(Complex<float> a, Complex<float> b) { return complex_power(a, b); }
ARGAND_LANE Complex<double> pow(Complex<double> a, Complex<double> b) { return complex_power(a, b); }

}  // namespace argand::kernels::cuda
