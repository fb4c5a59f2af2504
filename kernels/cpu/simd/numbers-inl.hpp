// These convert between packed arrays of real numbers. The loops are free of branches so that the compiler vectorises
// them. The file is included once for each instruction set.
#if defined(ARGAND_KERNELS_CPU_NUMBERS_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef ARGAND_KERNELS_CPU_NUMBERS_INL
#undef ARGAND_KERNELS_CPU_NUMBERS_INL
#else
#define ARGAND_KERNELS_CPU_NUMBERS_INL
#endif

#include <argand/core/dtype.hpp>

#include <hwy/highway.h>

#include <bit>
#include <cmath>
#include <cstdint>
#include <limits>
#include <type_traits>

HWY_BEFORE_NAMESPACE();
namespace argand::kernels::cpu::HWY_NAMESPACE {

enum class Half : std::uint16_t {};
enum class BrainFloat : std::uint16_t {};
enum class Boolean : std::uint8_t {};

HWY_INLINE std::uint32_t bits_of(float x) { return std::bit_cast<std::uint32_t>(x); }
HWY_INLINE float float_with(std::uint32_t bits) { return std::bit_cast<float>(bits); }

HWY_INLINE float widen(BrainFloat x) { return float_with(static_cast<std::uint32_t>(x) << 16); }
HWY_INLINE float widen(Half x) {
  const auto bits = static_cast<std::uint32_t>(x);
  const std::uint32_t shifted = (bits & 0x7FFF) << 13;
  const float subnormal = static_cast<float>(static_cast<int>(bits & 0x3FF)) * 0x1p-24F;
  const std::uint32_t rebiased = shifted + (shifted >= 0x0F800000 ? 0x70000000 : 0x38000000);
  return float_with((shifted < 0x00800000 ? bits_of(subnormal) : rebiased) | (bits & 0x8000) << 16);
}
HWY_INLINE int widen(Boolean x) { return x == Boolean{} ? 0 : 1; }
template <class T>
HWY_INLINE T widen(T x) {
  return x;
}

/// Rounds to odd, after which rounding to 16 bits gives what a single rounding would.
HWY_INLINE float round_to_odd(double x) {
  const auto nearest = static_cast<float>(x);
  const std::uint32_t truncated = bits_of(nearest) - (std::abs(static_cast<double>(nearest)) > std::abs(x) ? 1 : 0);
  return float_with(truncated | (static_cast<double>(nearest) != x ? 1 : 0));
}

HWY_INLINE BrainFloat to_brain_float(float x) {
  const std::uint32_t bits = bits_of(x);
  const std::uint32_t rounded = std::isnan(x) ? bits | 0x00400000 : bits + 0x7FFF + (bits >> 16 & 1);
  return static_cast<BrainFloat>(rounded >> 16);
}

HWY_INLINE Half to_half(float x) {
  const std::uint32_t magnitude = bits_of(x) & 0x7FFFFFFF;
  const std::uint32_t normal = (magnitude - 0x38000000 + 0xFFF + (magnitude >> 13 & 1)) >> 13;
  // The spacing of floats at 0.5 is that of subnormal halves, so the addition does the rounding.
  const std::uint32_t subnormal = bits_of(float_with(magnitude) + 0.5F) - bits_of(0.5F);
  const std::uint32_t finite = magnitude < 0x38800000 ? subnormal : normal;
  const std::uint32_t beyond = std::isnan(x) ? 0x7E00 : 0x7C00;
  return static_cast<Half>((magnitude >= 0x47800000 ? beyond : finite) | (bits_of(x) >> 16 & 0x8000));
}

template <class To, class From>
HWY_INLINE To narrow(From x) {
  if constexpr (std::is_same_v<To, Boolean>) {
    return static_cast<Boolean>(x != 0 ? 1 : 0);
  } else if constexpr (sizeof(To) == 2 && !std::is_same_v<From, float>) {
    return narrow<To>(round_to_odd(static_cast<double>(x)));
  } else if constexpr (std::is_same_v<To, Half>) {
    return to_half(x);
  } else if constexpr (std::is_same_v<To, BrainFloat>) {
    return to_brain_float(x);
  } else if constexpr (std::is_integral_v<To> && (std::is_floating_point_v<From> || sizeof(From) > sizeof(To))) {
    using Limits = std::numeric_limits<To>;
    if (x >= static_cast<From>(Limits::max())) return Limits::max();
    if (x > static_cast<From>(Limits::min())) return static_cast<To>(x);
    return x < 0 ? Limits::min() : 0;
  } else {
    return static_cast<To>(x);
  }
}

template <class From, class To>
void convert_numbers(const void* source, void* target, int64_t count) {
  const From* HWY_RESTRICT from = static_cast<const From*>(source);
  To* HWY_RESTRICT to = static_cast<To*>(target);
  int64_t i = 0;
#if HWY_ARCH_X86 && HWY_TARGET <= HWY_AVX2  // elsewhere Highway's f16 conversions may truncate and lose infinities
  namespace hn = hwy::HWY_NAMESPACE;
  const hn::ScalableTag<float> floats;
  const hn::Rebind<hwy::float16_t, decltype(floats)> halves;
  const auto width = static_cast<int64_t>(hn::Lanes(floats));
  if constexpr (std::is_same_v<From, Half> && std::is_same_v<To, float>) {
    for (; i + width <= count; i += width) {
      hn::StoreU(hn::PromoteTo(floats, hn::LoadU(halves, reinterpret_cast<const hwy::float16_t*>(from + i))), floats,
                 to + i);
    }
  } else if constexpr (std::is_same_v<From, float> && std::is_same_v<To, Half>) {
    for (; i + width <= count; i += width) {
      hn::StoreU(hn::DemoteTo(halves, hn::LoadU(floats, from + i)), halves, reinterpret_cast<hwy::float16_t*>(to + i));
    }
  }
#endif
  for (; i < count; ++i) to[i] = narrow<To>(widen(from[i]));
}

using NumberConverter = void (*)(const void* from, void* to, int64_t count);

template <class From>
NumberConverter number_converter_from(DType to) {
  switch (to) {
    case f16: return convert_numbers<From, Half>;
    case bf16: return convert_numbers<From, BrainFloat>;
    case f32: return convert_numbers<From, float>;
    case f64: return convert_numbers<From, double>;
    case i32: return convert_numbers<From, std::int32_t>;
    case i64: return convert_numbers<From, int64_t>;
    default: return convert_numbers<From, Boolean>;
  }
}

/// Both dtypes are real.
inline NumberConverter number_converter(DType from, DType to) {
  switch (from) {
    case f16: return number_converter_from<Half>(to);
    case bf16: return number_converter_from<BrainFloat>(to);
    case f32: return number_converter_from<float>(to);
    case f64: return number_converter_from<double>(to);
    case i32: return number_converter_from<std::int32_t>(to);
    case i64: return number_converter_from<int64_t>(to);
    default: return number_converter_from<Boolean>(to);
  }
}

}  // namespace argand::kernels::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
