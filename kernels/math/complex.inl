// This file defines complex numbers as pairs of lanes, and the arithmetic that must neither overflow nor underflow on
// the way. Local structs of lanes are not const, because g++ 12 would then keep them in memory.

template <class L>
struct Complex {
  L re;
  L im;
};

template <class Z, class L>
concept RealOrComplex = std::is_same_v<Z, L> || std::is_same_v<Z, Complex<L>>;

/// The result of comparing lanes is a bool, or a vector's mask.
template <class L>
using Comparison = decltype(L() == L());  // NOLINT(misc-redundant-expression)

template <class L>
ARGAND_LANE Complex<L> operator+(Complex<L> a, Complex<L> b) {
  return {a.re + b.re, a.im + b.im};
}
template <class L>
ARGAND_LANE Complex<L> operator-(Complex<L> a, Complex<L> b) {
  return {a.re - b.re, a.im - b.im};
}
template <class L>
ARGAND_LANE Complex<L> operator-(Complex<L> a) {
  return {-a.re, -a.im};
}
// The product is not fused, so that z conj(z) is exactly real.
template <class L>
ARGAND_LANE Complex<L> operator*(Complex<L> a, Complex<L> b) {
  return {a.re * b.re - a.im * b.im, a.re * b.im + a.im * b.re};
}
template <class L>
ARGAND_LANE Complex<L> operator*(Complex<L> a, L b) {
  return {a.re * b, a.im * b};
}
template <class L>
ARGAND_LANE Complex<L> operator*(L a, Complex<L> b) {
  return b * a;
}
template <class L>
ARGAND_LANE Complex<L> operator/(Complex<L> a, L b) {
  return {a.re / b, a.im / b};
}
template <class L>
ARGAND_LANE Comparison<L> operator==(Complex<L> a, Complex<L> b) {
  return a.re == b.re && a.im == b.im;
}

template <class L>
ARGAND_LANE L conj(L a) {
  return a;
}
template <class L>
ARGAND_LANE Complex<L> conj(Complex<L> a) {
  return {a.re, -a.im};
}
template <class L>
ARGAND_LANE Complex<L> times_i(Complex<L> a) {
  return {-a.im, a.re};
}
template <class L>
ARGAND_LANE L squared_modulus(L a) {
  return a * a;
}
template <class L>
ARGAND_LANE L squared_modulus(Complex<L> a) {
  return a.re * a.re + a.im * a.im;
}

template <class L>
ARGAND_LANE L zero_like(L /*a*/) {
  return L(0);
}
template <class L>
ARGAND_LANE Complex<L> zero_like(Complex<L> /*a*/) {
  return {L(0), L(0)};
}
template <class Condition, class L>
ARGAND_LANE Complex<L> select(Condition condition, Complex<L> a, Complex<L> b) {
  return {select(condition, a.re, b.re), select(condition, a.im, b.im)};
}
/// Unlike a product with a mask, this gives 0 even where `a` is infinite.
template <class Condition, class Z>
ARGAND_LANE Z zero_where(Condition condition, Z a) {
  return select(condition, zero_like(a), a);
}

template <class L>
ARGAND_LANE L infinity() {
  return L(std::numeric_limits<Real<L>>::infinity());
}
template <class L>
ARGAND_LANE Comparison<L> is_nan(L a) {
  return !(a == a);  // NOLINT(misc-redundant-expression)
}

/// Both give `b` if either is NaN, as x86 does in one instruction.
template <class L>
ARGAND_LANE L larger_of(L a, L b) {
  return select(a > b, a, b);
}
template <class L>
ARGAND_LANE L smaller_of(L a, L b) {
  return select(a < b, a, b);
}

/// Returns whether a whole vector may skip the handling of rare values. A single number never does, since GPU threads
/// would diverge.
template <class Condition>
ARGAND_LANE bool in_all_lanes([[maybe_unused]] Condition condition) {
  if constexpr (std::is_same_v<Condition, bool>) {
    return false;
  } else {
    return condition.all();
  }
}

/// The square root of a sum of squares that is 0 or far from both ends of the range. A back end may specialise this.
template <class L>
struct Root {
  ARGAND_LANE explicit Root(L square) : value(sqrt(square)) {}

  /// Divides an x that is no larger than the root by it.
  ARGAND_LANE L divide(L x) const { return x / value; }

  L value;
};

/// Holds z times a power of two, which is chosen so that the parts can be squared without overflow or underflow.
template <class L>
struct Scaled {
  static constexpr bool single = sizeof(Real<L>) == 4;
  static constexpr double large = single ? 0x1p60 : 0x1p500;
  static constexpr double small = single ? 0x1p-50 : 0x1p-450;
  static constexpr double shrink = single ? 0x1p-70 : 0x1p-600;
  static constexpr double grow = single ? 0x1p100 : 0x1p700;

  ARGAND_LANE explicit Scaled(Complex<L> z)
      : value{z.re, z.im},
        major(larger_of(abs(z.im), abs(z.re))),
        minor(smaller_of(abs(z.re), abs(z.im))),
        scale(1),
        unscale(1),
        ordinary(in_all_lanes(major <= L(large) && (major >= L(small) || major == L(0)))) {
    if (__builtin_expect(ordinary, 1)) return;
    scale = select(major > L(large), L(shrink), select(major < L(small), L(grow), L(1)));
    unscale = select(major > L(large), L(1 / shrink), select(major < L(small), L(1 / grow), L(1)));
    value.re = z.re * scale;
    value.im = z.im * scale;
    major = major * scale;
    minor = minor * scale;
  }

  /// Returns the scaled value's modulus. Swapping the parts cannot change it, so equal moduli tie.
  ARGAND_LANE Root<L> root() const {
    Root<L> result(fma(major, major, minor * minor));
    if (!ordinary) result.value = select(major == infinity<L>() || minor == infinity<L>(), infinity<L>(), result.value);
    return result;
  }
  ARGAND_LANE L modulus() const { return root().value; }
  ARGAND_LANE L unscaled(L x) const { return ordinary ? x : x * unscale; }

  Complex<L> value;
  L major, minor, scale, unscale;
  /// Whether no lane needed scaling. This only saves work: a lane's results are the same either way.
  bool ordinary;
};

template <class L>
ARGAND_LANE L modulus(L a) {
  return abs(a);
}
template <class L>
ARGAND_LANE L modulus(Complex<L> z) {
  Scaled<L> scaled(z);
  return scaled.unscaled(scaled.modulus());
}

/// Holds z in polar form, as its modulus and its direction z / |z|.
template <class L>
struct Ray {
  ARGAND_LANE explicit Ray(Complex<L> z) : scaled(z), scaled_length(scaled.root()) {}

  ARGAND_LANE Comparison<L> is_zero() const { return scaled_length.value == L(0); }
  ARGAND_LANE L length() const { return scaled.unscaled(scaled_length.value); }
  /// The direction is undefined at zero.
  ARGAND_LANE Complex<L> direction() const {
    return {scaled_length.divide(scaled.value.re), scaled_length.divide(scaled.value.im)};
  }
  /// Returns x / |z|, even where |z| itself overflows or is subnormal.
  ARGAND_LANE L divide(L x) const {
    if (scaled.ordinary) return x / scaled_length.value;
    const auto inexact = length() == infinity<L>() || length() < L(std::numeric_limits<Real<L>>::min());
    return select(inexact, x * scaled.scale, x) / select(inexact, scaled_length.value, length());
  }

  Scaled<L> scaled;
  Root<L> scaled_length;
};

/// Returns z / |z|, and 0 at 0.
template <class L>
ARGAND_LANE L sgn(L a) {
  return select(a > L(0), L(1), select(a < L(0), L(-1), zero_where(a == L(0), a)));
}
template <class L>
ARGAND_LANE Complex<L> sgn(Complex<L> z) {
  Ray<L> ray(z);
  return zero_where(ray.is_zero(), ray.direction());
}

template <class L>
ARGAND_LANE Complex<L> operator/(Complex<L> a, Complex<L> b) {
  Scaled<L> top(a);
  Scaled<L> bottom(b);
  const L denominator = squared_modulus(bottom.value);
  Complex<L> quotient = top.value * conj(bottom.value) / denominator;
  // Unequal scales push the same way, so applying one after the other overflows only if the result does.
  quotient = select(top.scale == bottom.scale, quotient, quotient * bottom.scale * top.unscale);
  quotient = zero_where(denominator == infinity<L>() && squared_modulus(top.value) < infinity<L>(), quotient);
  return select(denominator == L(0), a * infinity<L>(), quotient);
}
