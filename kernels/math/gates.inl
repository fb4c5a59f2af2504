// These are the smooth relatives of relu, on real values. Each keeps its digits in both tails, has its limits at the
// infinities, and propagates NaN.

/// Holds the sigmoid 1 / (1 + e^-x) and its complement to 1. Neither is computed by a subtraction.
template <class L>
struct Logistic {
  ARGAND_LANE explicit Logistic(L x) {
    const L decay = exp(-abs(x));
    const L larger = L(1) / (L(1) + decay);
    value = select(x < L(0), decay * larger, larger);
    complement = select(x < L(0), larger, decay * larger);
  }

  ARGAND_LANE L slope() const { return value * complement; }

  L value, complement;
};

/// Clamps x to [-limit, limit], which keeps an infinity from meeting a factor that has underflowed to 0. NaN stays.
template <class L>
ARGAND_LANE L held_within(L limit, L x) {
  return smaller_of(limit, larger_of(-limit, x));
}

/// Evaluates first + rest[0] x + rest[1] x^2 + ... by Horner's rule.
template <class L, class... Rest>
ARGAND_LANE L horner([[maybe_unused]] L x, double first, Rest... rest) {
  if constexpr (sizeof...(Rest) == 0) {
    return L(first);
  } else {
    return fma(horner(x, rest...), x, L(first));
  }
}

/// The standard normal distribution has the mass `ratio * bell` beyond a, where bell = exp(-a^2 / 2).
template <class L>
struct NormalTail {
  /// Beyond this limit the bell underflows to 0.
  static constexpr double limit = sizeof(Real<L>) == 4 ? 15 : 39;

  L ratio, bell;
};

/// Computes exp(-a^2 / 2) for a in [0, limit]. A back end may overload it for its own lanes.
template <class L>
ARGAND_LANE L bell_curve(L a) {
  // exp would magnify the rounding of a^2, so that is found from a head of `a` short enough to square exactly.
  const L rounder(sizeof(Real<L>) == 4 ? 0x1.8p15 : 0x1.8p32);
  const L head = (a + rounder) - rounder;
  const L square = a * a;
  const L lost = fma(a - head, a + head, head * head - square);
  return exp(L(-0.5) * square) * fma(L(-0.5), lost, L(1));
}

/// The argument must lie in [0, limit].
template <class L>
ARGAND_CALLED NormalTail<L> normal_tail(L a) {
  constexpr bool single = sizeof(Real<L>) == 4;
  const L bell = bell_curve(a);

  // The polynomial is the Chebyshev interpolant of (a + 4) ratio over [0, limit], in powers of t.
  const L reciprocal = L(1) / (a + L(4));
  const L t = (a - L(4)) * reciprocal;
  if constexpr (single) {
    return {reciprocal * horner(t, 0.755285139, -0.607896594, 0.387136683, -0.186523307, 0.0604061855, -0.00752540242,
                                -0.00352097282, 0.00156688169, 0.000188996519, -0.000125558386),
            bell};
  } else {
    return {reciprocal *
                horner(t, 0.7552851304157515, -0.6078966419718917, 0.38713740074221886, -0.18652185795969417,
                       0.06039657489069947, -0.007540188965593059, -0.0034796923622425332, 0.0016308184418903596,
                       0.00013334425401904912, -0.0002310948183193762, -1.9078665316613576e-06, 3.5144181157760973e-05,
                       7.150055959216099e-07, -5.918892731763236e-06, -6.25132104047868e-07, 1.0198048518135172e-06,
                       2.6368248576407624e-07, -1.5426320536771075e-07, -7.63808205349045e-08, 1.457859334703646e-08,
                       1.392402399350171e-08, 7.26954547902669e-11, -9.653425420228504e-10),
            bell};
  }
}

template <class L>
struct Gelu : Takes<1> {
  static ARGAND_LANE L size_of(L x) { return smaller_of(L(NormalTail<L>::limit), abs(x)); }

  ARGAND_LANE L value(L x) const {
    NormalTail<L> tail = normal_tail(size_of(x));
    // gelu(x) = relu(x) + gelu(-|x|).
    return fma(-size_of(x) * tail.ratio, tail.bell, larger_of(L(0), x));
  }
  ARGAND_LANE L gradient(L g, L x) const {
    constexpr double peak_density = std::numbers::inv_sqrtpi / std::numbers::sqrt2;
    NormalTail<L> tail = normal_tail(size_of(x));
    const L on_the_left = fma(L(-peak_density), size_of(x), tail.ratio) * tail.bell;
    return g * select(x < L(0), on_the_left, L(1) - on_the_left);
  }
};

/// Multiplies by sigmoid(x). Far to the left that underflows before the product does, and is applied as its root twice.
template <class L>
struct SigmoidGate {
  ARGAND_LANE explicit SigmoidGate(L x)
      : first(select(x < L(-80), L(0.5) * x, x)), second(select(x < L(-80), first.value, L(1))) {}

  ARGAND_LANE L times(L factor) const { return factor * first.value * second; }
  /// Returns the derivative of t sigmoid(x(t)), given `stretch` = t x'(t).
  ARGAND_LANE L product_slope(L stretch) const { return times(fma(stretch, first.complement, L(1))); }

  Logistic<L> first;
  L second;
};

/// Computes x (1 + tanh u) / 2 as x sigmoid(2u), which does not cancel.
template <class L>
struct GeluTanh : Takes<1> {
  static constexpr double limit = 30;
  static constexpr double linear = 2 * std::numbers::sqrt2 * std::numbers::inv_sqrtpi;
  static constexpr double cubic = 0.044715 * linear;

  static ARGAND_LANE SigmoidGate<L> gate_at(L x) { return SigmoidGate<L>(x * fma(L(cubic), x * x, L(linear))); }

  ARGAND_LANE L value(L x) const { return gate_at(x).times(larger_of(L(-limit), x)); }
  ARGAND_LANE L gradient(L g, L x) const {
    const L held = held_within(L(limit), x);
    return g * gate_at(x).product_slope(held * fma(L(3 * cubic), held * held, L(linear)));
  }
};

template <class L>
struct Silu : Takes<1> {
  static constexpr double limit = 2000;

  ARGAND_LANE L value(L x) const { return SigmoidGate<L>(x).times(larger_of(L(-limit), x)); }
  ARGAND_LANE L gradient(L g, L x) const { return g * SigmoidGate<L>(x).product_slope(held_within(L(limit), x)); }
};

template <class L>
struct Softplus : Takes<3> {
  ARGAND_LANE L value(L x, L beta, L threshold) const {
    const L scaled = beta * x;
    return select(scaled > threshold, x, select(scaled > L(0), x, L(0)) + log1p(exp(-abs(scaled))) / beta);
  }
  /// Only x has a gradient.
  ARGAND_LANE L gradient(L g, L x, L beta, L threshold) const {
    return select(beta * x > threshold, g, g * Logistic<L>(beta * x).value);
  }
};
