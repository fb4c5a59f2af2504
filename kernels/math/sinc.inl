// This is the normalised sinc function, sin(pi z) / (pi z), and its derivative. math_formulas.inl includes it.

/// Gives sin(pi x) and cos(pi x). Whole half turns are taken off exactly, so the sine of an integer is 0.
template <class L>
struct HalfTurns {
  ARGAND_LANE explicit HalfTurns(L x) {
    const L whole = nearest_integer(x);
    angle = L(std::numbers::pi) * (x - whole);
    sign = select(L(2) * nearest_integer(L(0.5) * whole) == whole, L(1), L(-1));
  }

  ARGAND_LANE L sine() const { return sign * sin(angle); }
  ARGAND_LANE L cosine() const { return sign * cos(angle); }

  L angle, sign;
};

/// Holds sinc(z) and cos(pi z) divided by their growth e^(pi |Im z|). That is applied last, and as two factors where it
/// is large, so that only a result overflows.
template <class L>
struct SincTerms {
  ARGAND_LANE Complex<L> grown(Complex<L> term) const { return term * first * second; }

  Complex<L> sinc, cosine;
  L first, second;
};

template <class L>
ARGAND_CALLED SincTerms<L> sinc_terms(Complex<L> z) {
  constexpr bool single = sizeof(Real<L>) == 4;
  constexpr double largest_exponent = single ? 87 : 705;
  constexpr double pi_head = 201 / 64.0;
  constexpr double pi_tail = 9.67653589793238463e-4;
  const L pi(std::numbers::pi);
  const L height = smaller_of(L(2 * largest_exponent / std::numbers::pi), abs(z.im));
  const L exponent = pi * height;
  // exp would magnify the rounding of that product, so it is found from heads short enough to multiply exactly.
  const L head = nearest_integer(L(64) * height) * L(1 / 64.0);
  const L lost = fma(L(pi_tail), height, fma(L(pi_head), height - head, L(pi_head) * head - exponent));
  const auto far = exponent > L(largest_exponent);
  const L growth = exp(select(far, L(0.5) * exponent, exponent));

  const L fall = L(0.5) * expm1(L(-2) * exponent);
  const L cosh = L(1) + fall;
  const L sinh = copysign(fall, z.im);
  HalfTurns<L> turns(z.re);
  const L sine = turns.sine();
  const L cosine = turns.cosine();
  return {Complex<L>{sine * cosh, cosine * sinh} / (z * pi),
          {cosine * cosh, -(sine * sinh)},
          fma(growth, lost, growth),
          select(far, growth, L(1))};
}

template <class L>
ARGAND_LANE L one_minus(L x) {
  return L(1) - x;
}
template <class L>
ARGAND_LANE Complex<L> one_minus(Complex<L> z) {
  return {L(1) - z.re, -z.im};
}

/// The derivative has the Taylor series -pi t / 3 (1 - t^2 / 10 (1 - t^2 / 28 (1 - ...))) in t = pi z. This evaluates
/// it from the K-th bracket on, with enough terms for |z| < 1/2.
template <class L, int K = 1, class Z>
ARGAND_LANE Z sinc_slope_brackets(Z t_squared) {
  constexpr double ratio = 1.0 / (2 * K * (2 * K + 3));
  if constexpr (K == (sizeof(Real<L>) == 4 ? 6 : 10)) {
    return one_minus(t_squared * L(ratio));
  } else {
    return one_minus(t_squared * L(ratio) * sinc_slope_brackets<L, K + 1>(t_squared));
  }
}

/// Takes the series near 0, where the two terms of the `closed_form` (cos(pi z) - sinc(z)) / z cancel.
template <class L, class Z>
ARGAND_LANE Z sinc_slope(Z z, Z closed_form) {
  constexpr double pi_squared = std::numbers::pi * std::numbers::pi;
  Z series = z * L(-pi_squared / 3) * sinc_slope_brackets<L>(z * z * L(pi_squared));
  return select(squared_modulus(z) < L(0.25), series, closed_form);
}

template <class L>
ARGAND_CALLED Complex<L> complex_sinc_slope(Complex<L> z) {
  SincTerms<L> terms = sinc_terms(z);
  return sinc_slope<L>(z, terms.grown((terms.cosine - terms.sinc) / z));
}

template <class L>
struct Sinc : Takes<1> {
  /// Adding 0 removes the sign of a zero.
  ARGAND_LANE L value(L x) const {
    return select(x == L(0), L(1), HalfTurns<L>(x).sine() / (L(std::numbers::pi) * x) + L(0));
  }
  ARGAND_LANE Complex<L> value(Complex<L> z) const {
    SincTerms<L> terms = sinc_terms(z);
    return select(z == zero_like(z), Complex<L>{L(1), L(0)}, terms.grown(terms.sinc));
  }

  ARGAND_LANE L gradient(L g, L x) const { return g * sinc_slope<L>(x, (HalfTurns<L>(x).cosine() - value(x)) / x); }
  ARGAND_LANE Complex<L> gradient(Complex<L> g, Complex<L> z) const { return g * conj(complex_sinc_slope(z)); }
};
