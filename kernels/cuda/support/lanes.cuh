// The GPU's lane type for kernels/math/ is one float, double or int64_t. Nothing on floats passes through a double.
#pragma once

#include <argand/kernels/cuda/runtime/launch.cuh>

#include <cmath>
#include <cstdint>
#include <limits>
#include <numbers>
#include <type_traits>

/// This marks large functions, which are called rather than inlined to keep the kernels small.
#define ARGAND_CALLED [[maybe_unused]] static __device__ __noinline__

namespace argand::kernels::cuda {

template <class L>
using Real = L;

template <class L>
  requires std::is_arithmetic_v<L>
ARGAND_LANE L select(bool condition, L a, L b) {
  return condition ? a : b;
}

ARGAND_LANE int64_t abs(int64_t x) { return x < 0 ? static_cast<int64_t>(-static_cast<std::uint64_t>(x)) : x; }

ARGAND_LANE double fma(double a, double b, double c) { return ::fma(a, b, c); }
ARGAND_LANE double abs(double x) { return ::fabs(x); }
ARGAND_LANE double copysign(double magnitude, double sign) { return ::copysign(magnitude, sign); }
ARGAND_LANE double sqrt(double x) { return ::sqrt(x); }
ARGAND_CALLED double exp(double x) { return ::exp(x); }
ARGAND_CALLED double expm1(double x) { return ::expm1(x); }
ARGAND_CALLED double log(double x) { return ::log(x); }
ARGAND_CALLED double log1p(double x) { return ::log1p(x); }
ARGAND_CALLED double pow(double a, double b) { return ::pow(a, b); }
ARGAND_CALLED double sin(double x) { return ::sin(x); }
ARGAND_CALLED double cos(double x) { return ::cos(x); }
ARGAND_CALLED double atan2(double y, double x) { return ::atan2(y, x); }

ARGAND_LANE float fma(float a, float b, float c) { return ::fmaf(a, b, c); }
ARGAND_LANE float abs(float x) { return ::fabsf(x); }
ARGAND_LANE float copysign(float magnitude, float sign) { return ::copysignf(magnitude, sign); }
ARGAND_LANE float sqrt(float x) { return ::sqrtf(x); }
ARGAND_LANE float exp(float x) { return ::expf(x); }
ARGAND_LANE float log(float x) { return ::logf(x); }
ARGAND_CALLED float expm1(float x) { return ::expm1f(x); }
ARGAND_CALLED float log1p(float x) { return ::log1pf(x); }
ARGAND_CALLED float atan2(float y, float x) { return ::atan2f(y, x); }

struct SineCosine {
  float sine;
  float cosine;
};

/// `sinf` reduces large angles in double precision. This multiplies by 2 / pi in integers instead (Payne and Hanek,
/// 1983), which is exact enough for every float, and leaves `sincospif` an eighth of a turn at most.
ARGAND_CALLED SineCosine sine_cosine(float angle) {
  if (!(abs(angle) <= std::numeric_limits<float>::max())) return {angle * 0, angle * 0};
  if (abs(angle) < 0x1p-12F) return {angle, 1};
  // These are the binary digits of 2 / pi, after 64 zeros.
  constexpr std::uint64_t first = 0xA2F9836E4E441529;
  constexpr std::uint64_t second = 0xFC2757D1F534DDC0;
  constexpr std::uint64_t third = 0xDB6295993C439041;
  const std::uint32_t bits = __float_as_uint(angle);
  const std::uint64_t significand = (bits & 0x7FFFFF) | 0x800000;
  // Earlier digits would only add whole turns.
  const int skipped = static_cast<int>(bits >> 23 & 0xFF) - 88;
  const int word = skipped / 64;
  const int shift = skipped % 64;
  const std::uint64_t a = word == 0 ? 0 : (word == 1 ? first : second);
  const std::uint64_t b = word == 0 ? first : (word == 1 ? second : third);
  const std::uint64_t c = word == 0 ? second : (word == 1 ? third : 0);
  const std::uint64_t high = a << shift | b >> 1 >> (63 - shift);
  const std::uint64_t low = b << shift | c >> 1 >> (63 - shift);
  const std::uint64_t turns = significand * high + __umul64hi(significand, low);  // in units of 2^-64
  const auto quadrant = static_cast<unsigned>((turns + (std::uint64_t{1} << 61)) >> 62);
  float sine = 0;
  float cosine = 0;
  sincospif(static_cast<float>(static_cast<int64_t>(turns << 2)) * 0x1p-65F, &sine, &cosine);
  const SineCosine turned = quadrant % 2 == 0 ? SineCosine{sine, cosine} : SineCosine{cosine, -sine};
  return {(quadrant >= 2) != (angle < 0) ? -turned.sine : turned.sine, quadrant >= 2 ? -turned.cosine : turned.cosine};
}

ARGAND_LANE float sin(float x) { return sine_cosine(x).sine; }
ARGAND_LANE float cos(float x) { return sine_cosine(x).cosine; }

/// power.cuh defines this, for the kernels that run formulas.
ARGAND_LANE float pow(float a, float b);

#include <argand/kernels/math/formulas.inl>

}  // namespace argand::kernels::cuda
