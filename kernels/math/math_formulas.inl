// These are the elementary functions beyond arithmetic. Include this file after overloads.inl, in the same way. The
// back end also defines ARGAND_CALLED, as for network_formulas.inl, and two more functions on lanes:
//
//   fmod(a, b)          The exact remainder with the sign of a. For integers it is 0 if b is.
//   frexp(x, exponent)  Splits a positive finite x into a fraction in [1/2, 1) and a power of two.
//
// Where a formula has no `gradient`, that is composed from other operations.

/// Halves go to the even neighbour. From `whole` on every number is an integer, so adding it does the rounding.
template <class L>
ARGAND_LANE L nearest_integer(L x) {
  const L whole(sizeof(Real<L>) == 4 ? 0x1p23 : 0x1p52);
  return select(abs(x) < whole, copysign((abs(x) + whole) - whole, x), x);
}

template <class L>
ARGAND_LANE L integer_below(L x) {
  const L nearest = nearest_integer(x);
  return select(nearest > x, nearest - L(1), nearest);
}

template <class L>
struct Round : Takes<1> {
  ARGAND_LANE L value(L x) const { return nearest_integer(x); }
};

template <class L>
struct Floor : Takes<1> {
  ARGAND_LANE L value(L x) const { return integer_below(x); }
};

template <class L>
struct Remainder : TakesIntegers<2> {
  ARGAND_LANE L value(L a, L b) const {
    const L rest = fmod(a, b);
    return rest + select((rest < L(0) && b > L(0)) || (rest > L(0) && b < L(0)), b, L(0));
  }
};

/// Computes e log10(2) + log10(m) for x = m 2^e with m near 1. The leading part of the product is exact and the rest is
/// small, so the sum is close to correctly rounded, and a power of ten gives its exponent.
template <class L>
ARGAND_CALLED L decimal_log(L x) {
  constexpr double log10_2_head = 1233 / 4096.0;
  constexpr double log10_2_tail = 4.60503898119521374e-6;
  const auto regular = x > L(0) && x < infinity<L>();
  L exponent(0);
  const L fraction = frexp(select(regular, x, L(1)), exponent);
  const auto doubles = fraction < L(std::numbers::sqrt2 / 2);
  const L e = select(doubles, exponent - L(1), exponent);
  const L m = select(regular, select(doubles, fraction + fraction, fraction), x);
  return fma(e, L(log10_2_head), fma(log(m), L(std::numbers::log10e), e * L(log10_2_tail)));
}

template <class L>
ARGAND_CALLED Complex<L> complex_decimal_log(Complex<L> z) {
  Complex<L> scaled = log(z) * L(std::numbers::log10e);
  return {select(z.im == L(0), decimal_log(abs(z.re)), scaled.re), scaled.im};
}

template <class L>
struct Log10 : Takes<1> {
  ARGAND_LANE L value(L x) const { return decimal_log(x); }
  ARGAND_LANE Complex<L> value(Complex<L> z) const { return complex_decimal_log(z); }
};

/// Near 0, the real part comes from |1 + z|^2 - 1 = 2x + y^2 + x^2, in which no 1 absorbs the digits of z.
template <class L>
ARGAND_CALLED Complex<L> complex_log1p(Complex<L> z) {
  Complex<L> plain = log(Complex<L>{L(1) + z.re, z.im});
  const L near = L(0.5) * log1p(fma(z.re, z.re, fma(z.im, z.im, z.re + z.re)));
  return {select(abs(z.re) < L(0.5) && abs(z.im) < L(0.5), near, plain.re), plain.im};
}

/// Where log1p(x) and expm1(x) round to x, that is taken itself. The back ends may lose a subnormal, or a zero's sign.
template <class L>
ARGAND_LANE L unless_tiny(L x, L value) {
  return select(abs(x) < L(0x1p-60), x, value);
}

template <class L>
struct Log1p : Takes<1> {
  ARGAND_LANE L value(L x) const { return unless_tiny(x, log1p(x)); }
  ARGAND_LANE Complex<L> value(Complex<L> z) const { return complex_log1p(z); }
};

/// Near the imaginary axis, the real part is expm1(x) cos y - (1 - cos y), with the last term as 2 sin^2(y / 2).
template <class L>
ARGAND_CALLED Complex<L> complex_expm1(Complex<L> z) {
  Complex<L> power = exp(z);
  const L half_sine = sin(L(0.5) * z.im);
  const L versine = L(2) * half_sine * half_sine;
  return {select(abs(z.re) < L(0.5), fma(expm1(z.re), L(1) - versine, -versine), power.re - L(1)), power.im};
}

template <class L>
struct Expm1 : Takes<1> {
  ARGAND_LANE L value(L x) const { return unless_tiny(x, expm1(x)); }
  ARGAND_LANE Complex<L> value(Complex<L> z) const { return complex_expm1(z); }
};

#include <argand/kernels/math/sinc.inl>

/// Does for these formulas what `find_kernel` does for the basic ones.
template <class Maker, class L>
typename Maker::Kernel find_math_kernel(const ElementwiseProblem& problem) {
  switch (problem.formula) {
#define ARGAND_CASE(name) \
  case Formula::name: return find_pass<Maker, name, L>(problem);
    ARGAND_FOR_EACH_MATH_FORMULA(ARGAND_CASE)
#undef ARGAND_CASE
    default: break;
  }
  problem.fail_without_overload();
}
