// This is the arithmetic on one element of a LaneMatrices. The file is included once for each instruction set.
#if defined(ARGAND_KERNELS_CPU_LANE_ELEMENTS_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef ARGAND_KERNELS_CPU_LANE_ELEMENTS_INL
#undef ARGAND_KERNELS_CPU_LANE_ELEMENTS_INL
#else
#define ARGAND_KERNELS_CPU_LANE_ELEMENTS_INL
#endif

#include <argand/kernels/cpu/simd/lanes-inl.hpp>

#include <cstddef>

HWY_BEFORE_NAMESPACE();
namespace argand::kernels::cpu::HWY_NAMESPACE {

template <class L>
struct Element {
  using Part = L;
  static constexpr bool is_complex = false;

  static HWY_INLINE L constant(double value) { return L(value); }
  static HWY_INLINE L load(const std::byte* from) { return L::load(reinterpret_cast<const Real<L>*>(from)); }
  static HWY_INLINE void store(L x, std::byte* to) { x.store(reinterpret_cast<Real<L>*>(to)); }
};

template <class L>
struct Element<Complex<L>> {
  using Part = L;
  static constexpr bool is_complex = true;
  static constexpr std::size_t part_bytes = L::width * sizeof(Real<L>);

  static HWY_INLINE Complex<L> constant(double value) { return {L(value), L(0)}; }
  static HWY_INLINE Complex<L> load(const std::byte* from) {
    return {Element<L>::load(from), Element<L>::load(from + part_bytes)};
  }
  static HWY_INLINE void store(Complex<L> z, std::byte* to) {
    Element<L>::store(z.re, to);
    Element<L>::store(z.im, to + part_bytes);
  }
};

template <class T>
HWY_INLINE Lanes<T> multiply_add(Lanes<T> a, Lanes<T> b, Lanes<T> c) {
  return fma(a, b, c);
}
template <class L>
HWY_INLINE Complex<L> multiply_add(Complex<L> a, Complex<L> b, Complex<L> c) {
  return {hn::NegMulAdd(a.im.vector, b.im.vector, fma(a.re, b.re, c.re).vector),
          fma(a.im, b.re, fma(a.re, b.im, c.im))};
}

/// Returns |re| + |im|, which lies between the modulus and 1.5 times it.
template <class T>
HWY_INLINE Lanes<T> sum_of_parts(Lanes<T> x) {
  return abs(x);
}
template <class L>
HWY_INLINE L sum_of_parts(Complex<L> z) {
  return abs(z.re) + abs(z.im);
}

/// Divides by a pivot. It takes no reciprocal, which could overflow and would not make pivot / pivot exactly 1.
template <class L>
struct Divisor {
  HWY_INLINE explicit Divisor(L pivot) : value(pivot) {}
  HWY_INLINE L divide(L x) const { return x / value; }

  L value;
};

/// Both sides are scaled by the power of two that brings the pivot near 1, where its parts can be squared.
template <class L>
struct Divisor<Complex<L>> {
  HWY_INLINE explicit Divisor(Complex<L> pivot) {
    constexpr double least = std::numeric_limits<Real<L>>::min();
    L major = smaller_of(larger_of(larger_of(abs(pivot.re), abs(pivot.im)), L(least)), L(1 / least));
    // The bits of infinity are those of the exponent.
    scale = L(1) / L(hn::And(major.vector, infinity<L>().vector));
    conjugated = conj(pivot * scale);
    square = squared_modulus(conjugated);
  }
  HWY_INLINE Complex<L> divide(Complex<L> z) const { return z * scale * conjugated / square; }

  L scale, square;
  Complex<L> conjugated;
};

}  // namespace argand::kernels::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
