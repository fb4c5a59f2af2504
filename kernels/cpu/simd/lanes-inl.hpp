// This is the CPU's lane type for kernels/math/, which wraps one SIMD vector of the Highway library and gives it
// operators and elementary functions. The file is included once for each instruction set.
//
//   shuffles-inl.hpp  transpositions in registers
//   numbers-inl.hpp   conversions between dtypes
//   powers.inl        pow on lanes
//   single_lane.inl   one plain number as a lane
//   targets.*         the choice of an instruction set at run time
#if defined(ARGAND_KERNELS_CPU_LANES_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef ARGAND_KERNELS_CPU_LANES_INL
#undef ARGAND_KERNELS_CPU_LANES_INL
#else
#define ARGAND_KERNELS_CPU_LANES_INL
#endif

#include <hwy/highway.h>

#include <hwy/contrib/math/math-inl.h>

#include <cmath>
#include <cstdint>
#include <limits>
#include <numbers>
#include <type_traits>
#include <utility>

#undef ARGAND_LANE
#define ARGAND_LANE HWY_INLINE

HWY_BEFORE_NAMESPACE();
namespace argand::kernels::cpu::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;

template <class T>
struct Condition {
  hn::Mask<hn::ScalableTag<T>> mask;

  HWY_INLINE Condition operator&&(Condition other) const { return {hn::And(mask, other.mask)}; }
  HWY_INLINE Condition operator||(Condition other) const { return {hn::Or(mask, other.mask)}; }
  HWY_INLINE Condition operator!() const { return {hn::Not(mask)}; }
  HWY_INLINE bool all() const { return hn::AllTrue(hn::ScalableTag<T>(), mask); }
};

template <class T>
struct Lanes {
  using Number = T;
  using Tag = hn::ScalableTag<T>;
  static constexpr std::int64_t width = hn::MaxLanes(Tag());

  Lanes() = default;
  HWY_INLINE Lanes(hn::Vec<Tag> lanes) : vector(lanes) {}
  HWY_INLINE explicit Lanes(double constant) : vector(hn::Set(Tag(), static_cast<T>(constant))) {}

  static HWY_INLINE Lanes load(const T* from) { return hn::LoadU(Tag(), from); }
  static HWY_INLINE Lanes broadcast(T number) { return hn::Set(Tag(), number); }
  HWY_INLINE void store(T* to) const { hn::StoreU(vector, Tag(), to); }

  HWY_INLINE Lanes operator+(Lanes other) const { return hn::Add(vector, other.vector); }
  HWY_INLINE Lanes operator-(Lanes other) const { return hn::Sub(vector, other.vector); }
  HWY_INLINE Lanes operator*(Lanes other) const { return hn::Mul(vector, other.vector); }
  HWY_INLINE Lanes operator/(Lanes other) const { return hn::Div(vector, other.vector); }
  HWY_INLINE Lanes operator-() const { return hn::Neg(vector); }

  HWY_INLINE Condition<T> operator==(Lanes other) const { return {hn::Eq(vector, other.vector)}; }
  HWY_INLINE Condition<T> operator<(Lanes other) const { return {hn::Lt(vector, other.vector)}; }
  HWY_INLINE Condition<T> operator>(Lanes other) const { return other < *this; }
  HWY_INLINE Condition<T> operator>=(Lanes other) const { return other <= *this; }
  HWY_INLINE Condition<T> operator<=(Lanes other) const {
    if constexpr (std::is_integral_v<T>) {
      return !(other < *this);
    } else {
      return {hn::Le(vector, other.vector)};
    }
  }

  hn::Vec<Tag> vector;
};

template <class L>
using Real = typename L::Number;

template <class T>
HWY_INLINE Lanes<T> select(Condition<T> condition, Lanes<T> a, Lanes<T> b) {
  return hn::IfThenElse(condition.mask, a.vector, b.vector);
}
template <class T>
HWY_INLINE Lanes<T> fma(Lanes<T> a, Lanes<T> b, Lanes<T> c) {
  return hn::MulAdd(a.vector, b.vector, c.vector);
}
template <class T>
HWY_INLINE Lanes<T> abs(Lanes<T> a) {
  return hn::Abs(a.vector);
}
template <class T>
HWY_INLINE Lanes<T> copysign(Lanes<T> magnitude, Lanes<T> sign) {
  return hn::CopySign(magnitude.vector, sign.vector);
}
template <class T>
HWY_INLINE Lanes<T> sqrt(Lanes<T> a) {
  return hn::Sqrt(a.vector);
}

#if HWY_ARCH_X86 && HWY_TARGET <= HWY_AVX2
HWY_INLINE Lanes<float> larger_of(Lanes<float> a, Lanes<float> b) { return hn::Max(a.vector, b.vector); }
HWY_INLINE Lanes<float> smaller_of(Lanes<float> a, Lanes<float> b) { return hn::Min(a.vector, b.vector); }
#endif

#if HWY_ARCH_X86 && HWY_TARGET <= HWY_AVX3
template <class L>
struct Root;

/// At this width the divider is the bottleneck, so quotients come from a 14-bit estimate of the reciprocal root and one
/// correction. They are within 0.6 of the last place, and exact ones stay exact.
template <>
struct Root<Lanes<float>> {
  using L = Lanes<float>;

  HWY_INLINE explicit Root(L square) : value(sqrt(square)), reciprocal(hn::ApproximateReciprocalSqrt(square.vector)) {}

  HWY_INLINE L divide(L x) const {
    const L close = x * reciprocal;
    return hn::NegMulAdd(hn::MulSub(close.vector, value.vector, x.vector), reciprocal.vector, close.vector);
  }

  L value, reciprocal;
};
#endif

/// Highway's functions are accurate only in a range. Lanes outside it, and no others, take the C library's result,
/// so that a value never depends on its neighbours.
template <class T, class... Arguments>
HWY_INLINE Lanes<T> patched(Condition<T> in_range, Lanes<T> fast, T (*exact)(Real<Arguments>...),
                            Arguments... arguments) {
  if (HWY_LIKELY(in_range.all())) return fast;
  T patches[Lanes<T>::width];
  for (int i = 0; i < Lanes<T>::width; ++i) patches[i] = exact(hn::ExtractLane(arguments.vector, i)...);
  return select(in_range, fast, Lanes<T>::load(patches));
}

// The functions below are large, and are called rather than inlined to keep the build short.

template <class T>
HWY_NOINLINE Lanes<T> exp(Lanes<T> x) {
  using L = Lanes<T>;
  const L lowest(sizeof(T) == 4 ? -104 : -746);
  const auto in_range = x < L(sizeof(T) == 4 ? 88 : 706);
  const L fast = hn::Exp(typename L::Tag(), select(in_range && x >= lowest, x, L(0)).vector);
  return patched(in_range, select(x < lowest, L(0), fast), +[](T a) { return std::exp(a); }, x);
}

template <class T>
HWY_NOINLINE Lanes<T> expm1(Lanes<T> x) {
  using L = Lanes<T>;
  const auto in_range = x < L(sizeof(T) == 4 ? 88 : 706);
  // From -40 down, the result rounds to -1.
  const L fast = hn::Expm1(typename L::Tag(), select(in_range && x > L(-40), x, L(-40)).vector);
  return patched(in_range, fast, +[](T a) { return std::expm1(a); }, x);
}

template <class T>
HWY_NOINLINE Lanes<T> log(Lanes<T> x) {
  using L = Lanes<T>;
  const L infinite(std::numeric_limits<T>::infinity());
  const L regular = hn::Log(typename L::Tag(), x.vector);
  const L special = select(x == L(0), -infinite, select(x < L(0), L(std::numeric_limits<T>::quiet_NaN()), x));
  return select(x > L(0) && x < infinite, regular, special);
}

template <class T>
HWY_NOINLINE Lanes<T> log1p(Lanes<T> x) {
  using L = Lanes<T>;
  return select(x > L(-1) && x < L(std::numeric_limits<T>::infinity()), L(hn::Log1p(typename L::Tag(), x.vector)),
                log(x + L(1)));
}

inline constexpr double largest_fast_angle = 30'000;

template <class T>
HWY_NOINLINE Lanes<T> sin(Lanes<T> x) {
  using L = Lanes<T>;
  const auto in_range = abs(x) < L(largest_fast_angle);
  const L fast = hn::Sin(typename L::Tag(), select(in_range, x, L(0)).vector);
  return patched(in_range, fast, +[](T a) { return std::sin(a); }, x);
}

template <class T>
HWY_NOINLINE Lanes<T> cos(Lanes<T> x) {
  using L = Lanes<T>;
  const auto in_range = abs(x) < L(largest_fast_angle);
  const L fast = hn::Cos(typename L::Tag(), select(in_range, x, L(0)).vector);
  return patched(in_range, select(x == L(0), L(1), fast), +[](T a) { return std::cos(a); }, x);
}

template <class T>
HWY_NOINLINE Lanes<T> atan2(Lanes<T> y, Lanes<T> x) {
  using L = Lanes<T>;
  const auto steep = abs(y) > abs(x);
  const L ratio = select(steep, abs(x), abs(y)) / select(steep, abs(y), abs(x));
  // Equal parts may both be zero or both infinite.
  L angle = select(abs(x) == abs(y), select(y == L(0), L(0), L(std::numbers::pi / 4)),
                   L(hn::Atan(typename L::Tag(), ratio.vector)));
  angle = select(steep, L(std::numbers::pi / 2) - angle, angle);
  angle = select(copysign(L(1), x) < L(0), L(std::numbers::pi) - angle, angle);
  return select(abs(x) >= L(0) && abs(y) >= L(0), copysign(angle, y), x + y);
}

#include <argand/kernels/math/formulas.inl>

#include <argand/kernels/cpu/simd/powers.inl>

/// Loads a vector from element `i` onwards of an array of real or interleaved complex numbers.
template <class T, bool IsComplex>
HWY_INLINE auto load_elements(const void* array, std::int64_t i) {
  const T* numbers = static_cast<const T*>(array);
  if constexpr (IsComplex) {
    Complex<Lanes<T>> z;
    hn::LoadInterleaved2(hn::ScalableTag<T>(), numbers + 2 * i, z.re.vector, z.im.vector);
    return z;
  } else {
    return Lanes<T>::load(numbers + i);
  }
}

/// A `streamed` store is non-temporal, and bypasses the caches. It needs an aligned address, and `hwy::FlushStream()`
/// before the result is handed on.
template <class T>
HWY_INLINE void store_elements(Lanes<T> x, void* array, std::int64_t i, [[maybe_unused]] bool streamed = false) {
#if HWY_ARCH_X86 && HWY_TARGET <= HWY_AVX2
  if (streamed) return hn::Stream(x.vector, hn::ScalableTag<T>(), static_cast<T*>(array) + i);
#endif
  x.store(static_cast<T*>(array) + i);
}
template <class T>
HWY_INLINE void store_elements(Complex<Lanes<T>> z, void* array, std::int64_t i,
                               [[maybe_unused]] bool streamed = false) {
  T* numbers = static_cast<T*>(array) + 2 * i;
#if HWY_ARCH_X86 && HWY_TARGET <= HWY_AVX2  // Highway cannot stream pairs, and on AVX-512 takes six shuffles for two
  [&]<int... Lane>(std::integer_sequence<int, Lane...>) HWY_ATTR {
    constexpr int width = Lanes<T>::width;
    Lanes<T> part;
    part.vector.raw = __builtin_shufflevector(z.re.vector.raw, z.im.vector.raw, (Lane / 2 + Lane % 2 * width)...);
    store_elements(part, numbers, 0, streamed);
    part.vector.raw =
        __builtin_shufflevector(z.re.vector.raw, z.im.vector.raw, ((width + Lane) / 2 + Lane % 2 * width)...);
    store_elements(part, numbers, width, streamed);
  }(std::make_integer_sequence<int, Lanes<T>::width>());
#else
  hn::StoreInterleaved2(z.re.vector, z.im.vector, hn::ScalableTag<T>(), numbers);
#endif
}

}  // namespace argand::kernels::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
