// Complex numbers as pairs of lanes, and the arithmetic that must neither overflow nor underflow on the way.

template <class L>
struct Complex {
  L re;
  L im;
};

template <class Z, class L>
concept RealOrComplex = std::is_same_v<Z, L> || std::is_same_v<Z, Complex<L>>;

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
// Not fused, so that z conj(z) is exactly real.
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
ARGAND_LANE auto operator==(Complex<L> a, Complex<L> b) {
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
ARGAND_LANE auto is_nan(L a) {
  return !(a == a);  // NOLINT(misc-redundant-expression)
}

/// z times a power of two, chosen so that its parts can be squared.
template <class L>
struct Scaled {
  static constexpr bool single = sizeof(Real<L>) == 4;
  static constexpr double large = single ? 0x1p60 : 0x1p500;
  static constexpr double small = single ? 0x1p-50 : 0x1p-450;
  static constexpr double shrink = single ? 0x1p-70 : 0x1p-600;
  static constexpr double grow = single ? 0x1p100 : 0x1p700;

  ARGAND_LANE explicit Scaled(Complex<L> z) {
    const auto swap = abs(z.re) < abs(z.im);
    const L larger = abs(select(swap, z.im, z.re));
    scale = select(larger > L(large), L(shrink), select(larger < L(small), L(grow), L(1)));
    unscale = select(larger > L(large), L(1 / shrink), select(larger < L(small), L(1 / grow), L(1)));
    value = z * scale;
    major = larger * scale;
    minor = abs(select(swap, z.re, z.im)) * scale;
  }

  /// Of the scaled value. Swapping the parts cannot change it, so equal moduli tie.
  ARGAND_LANE L modulus() const {
    return select(major == infinity<L>() || minor == infinity<L>(), infinity<L>(),
                  sqrt(fma(major, major, minor * minor)));
  }

  Complex<L> value;
  L major, minor, scale, unscale;
};

template <class L>
ARGAND_LANE L modulus(L a) {
  return abs(a);
}
template <class L>
ARGAND_LANE L modulus(Complex<L> z) {
  const Scaled<L> scaled(z);
  return scaled.modulus() * scaled.unscale;
}

/// The modulus and direction of z.
template <class L>
struct Ray {
  ARGAND_LANE explicit Ray(Complex<L> z) : scaled(z), scaled_length(scaled.modulus()) {}

  ARGAND_LANE auto is_zero() const { return scaled_length == L(0); }
  ARGAND_LANE L length() const { return scaled_length * scaled.unscale; }
  /// Not a number at zero.
  ARGAND_LANE Complex<L> direction() const { return scaled.value / scaled_length; }
  /// x / |z|, even where |z| itself overflows or is subnormal.
  ARGAND_LANE L divide(L x) const {
    const auto inexact = length() == infinity<L>() || length() < L(std::numeric_limits<Real<L>>::min());
    return select(inexact, x * scaled.scale, x) / select(inexact, scaled_length, length());
  }

  Scaled<L> scaled;
  L scaled_length;
};

/// z / |z|, and 0 at 0.
template <class L>
ARGAND_LANE L sgn(L a) {
  return select(a > L(0), L(1), select(a < L(0), L(-1), zero_where(a == L(0), a)));
}
template <class L>
ARGAND_LANE Complex<L> sgn(Complex<L> z) {
  const Ray<L> ray(z);
  return zero_where(ray.is_zero(), ray.direction());
}

template <class L>
ARGAND_LANE Complex<L> operator/(Complex<L> a, Complex<L> b) {
  const Scaled<L> top(a);
  const Scaled<L> bottom(b);
  const L denominator = squared_modulus(bottom.value);
  Complex<L> quotient = top.value * conj(bottom.value) / denominator;
  // Unequal scales push the same way, so applying one after the other overflows only if the result does.
  quotient = select(top.scale == bottom.scale, quotient, quotient * bottom.scale * top.unscale);
  quotient = zero_where(denominator == infinity<L>() && squared_modulus(top.value) < infinity<L>(), quotient);
  return select(denominator == L(0), a * infinity<L>(), quotient);
}
