// These are sigmoid, tanh, sin and cos of real and complex values. Nothing overflows on the way to a finite result.

/// Holds the terms of tanh(x + iy) and of its derivative, using only the decaying one of the two exponentials. Their
/// sums have terms of one sign, so no digits are lost near the poles.
template <class L>
struct TanhTerms {
  /// The angle has no bearing on the limit at an infinite x, so it may then be anything.
  ARGAND_LANE TanhTerms(L twice_x, L y)
      : decay(exp(-abs(twice_x))),
        rise(copysign(expm1(-abs(twice_x)), twice_x)),
        sine(sin(zero_where(abs(twice_x) == infinity<L>() && !(abs(y) < infinity<L>()), y))),
        cosine(cos(zero_where(abs(twice_x) == infinity<L>() && !(abs(y) < infinity<L>()), y))) {}

  /// Returns 4 decay |cosh z|^2.
  ARGAND_LANE L denominator() const { return fma(rise, rise, L(4) * decay * (cosine * cosine)); }

  /// Returns a quarter of the conjugate of 1 / cosh^2 z.
  ARGAND_LANE Complex<L> quarter_slope() const {
    Complex<L> scaled_cosh{(L(1) + decay) * cosine, rise * sine};
    Complex<L> inverse = scaled_cosh / squared_modulus(scaled_cosh);
    return inverse * inverse * decay;
  }

  /// `decay` is e^-2|x|, and `rise` is 1 - decay with the sign of x.
  L decay, rise;
  L sine, cosine;
};

template <class L>
ARGAND_CALLED Complex<L> tanh_value(Complex<L> z) {
  TanhTerms<L> terms(z.re + z.re, z.im);
  return Complex<L>{terms.rise * (L(1) + terms.decay), L(4) * terms.sine * terms.cosine * terms.decay} /
         terms.denominator();
}

/// Computes (1 + tanh(z / 2)) / 2, with the sum worked out so that it does not cancel for Re z < 0.
template <class L>
ARGAND_CALLED Complex<L> sigmoid_value(Complex<L> z) {
  TanhTerms<L> terms(z.re, L(0.5) * z.im);
  const L doubled = L(2) * (terms.cosine * terms.cosine);
  const L re = select(z.re < L(0), terms.decay * (doubled + terms.rise), fma(terms.decay, doubled, terms.rise));
  return Complex<L>{re, L(2) * terms.sine * terms.cosine * terms.decay} / terms.denominator();
}

template <class L>
ARGAND_CALLED Complex<L> quarter_tanh_slope(L twice_x, L y) {
  return TanhTerms<L>(twice_x, y).quarter_slope();
}

template <class L>
struct Sigmoid : Takes<1> {
  ARGAND_LANE L value(L x) const { return Logistic<L>(x).value; }
  ARGAND_LANE Complex<L> value(Complex<L> z) const { return sigmoid_value(z); }

  ARGAND_LANE L gradient(L g, L x) const { return g * Logistic<L>(x).slope(); }
  ARGAND_LANE Complex<L> gradient(Complex<L> g, Complex<L> z) const {
    return g * quarter_tanh_slope(z.re, L(0.5) * z.im);
  }
};

template <class L>
struct Tanh : Takes<1> {
  ARGAND_LANE L value(L x) const {
    const L fall = expm1(L(-2) * abs(x));
    return copysign(fall / (L(2) + fall), x);
  }
  ARGAND_LANE Complex<L> value(Complex<L> z) const { return tanh_value(z); }

  ARGAND_LANE L gradient(L g, L x) const { return g * (L(4) * Logistic<L>(x + x).slope()); }
  ARGAND_LANE Complex<L> gradient(Complex<L> g, Complex<L> z) const {
    return g * (L(4) * quarter_tanh_slope(z.re + z.re, z.im));
  }
};

/// Computes a cosh y + i b sinh y. Where e^|y| alone could overflow it is applied as four finite factors, so that a
/// tiny a or b gives a finite part, and a zero one gives 0.
template <class L>
ARGAND_CALLED Complex<L> hyperbolic_mix(L a, L b, L y) {
  constexpr bool single = sizeof(Real<L>) == 4;
  constexpr double largest_exponent = single ? 87 : 705;
  const auto far = abs(y) > L(largest_exponent);
  const L growth = exp(smaller_of(L(largest_exponent), select(far, L(0.25) * abs(y), abs(y))));
  const L again = select(far, growth, L(1));
  const L fall = L(0.5) * expm1(L(-2) * abs(y));
  return Complex<L>{a * (growth * (L(1) + fall)), b * (growth * copysign(fall, y))} * again * again * again;
}

template <class L>
ARGAND_LANE Complex<L> complex_sine(Complex<L> z) {
  return hyperbolic_mix(sin(z.re), cos(z.re), z.im);
}

template <class L>
ARGAND_LANE Complex<L> complex_cosine(Complex<L> z) {
  return hyperbolic_mix(cos(z.re), -sin(z.re), z.im);
}

template <class L>
struct Sin : Takes<1> {
  ARGAND_LANE L value(L x) const { return sin(x); }
  ARGAND_LANE Complex<L> value(Complex<L> z) const { return complex_sine(z); }

  ARGAND_LANE L gradient(L g, L x) const { return g * cos(x); }
  ARGAND_LANE Complex<L> gradient(Complex<L> g, Complex<L> z) const { return g * conj(complex_cosine(z)); }
};

template <class L>
struct Cos : Takes<1> {
  ARGAND_LANE L value(L x) const { return cos(x); }
  ARGAND_LANE Complex<L> value(Complex<L> z) const { return complex_cosine(z); }

  ARGAND_LANE L gradient(L g, L x) const { return -(g * sin(x)); }
  ARGAND_LANE Complex<L> gradient(Complex<L> g, Complex<L> z) const { return -(g * conj(complex_sine(z))); }
};
