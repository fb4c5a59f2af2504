// Each step returns the new weight twice, for the 32-bit master and for a 16-bit parameter, and then its new state.

/// Without decay, an infinite weight does not spoil its gradient.
template <class L, class Z>
ARGAND_LANE Z decayed(Z g, Z weight, L weight_decay) {
  return select(weight_decay == L(0), g, g + weight_decay * weight);
}

template <class L>
struct SgdStep : Takes<2> {
  static constexpr int coefficients = 2;
  L rate, weight_decay;

  template <RealOrComplex<L> Z>
  ARGAND_LANE auto value(Z weight, Z g) const {
    const Z updated = weight - rate * decayed(g, weight, weight_decay);
    return results(updated, updated);
  }
};

template <class L>
struct MomentumStep : Takes<3> {
  static constexpr int coefficients = 5;
  L rate, weight_decay, momentum, gradient_share, nesterov;

  template <RealOrComplex<L> Z>
  ARGAND_LANE auto value(Z weight, Z g, Z velocity) const {
    g = decayed(g, weight, weight_decay);
    velocity = momentum * velocity + gradient_share * g;
    const Z updated = weight - rate * select(nesterov == L(0), velocity, g + momentum * velocity);
    return results(updated, updated, velocity);
  }
};

/// A complex second moment holds one average for each part; a real one holds the average of |g|^2.
template <class L>
struct AdamStep : Takes<4> {
  static constexpr int coefficients = 6;
  // `rate` and `root_correction` carry the bias corrections; each share is 1 - beta.
  L rate, weight_decay, first_share, second_share, root_correction, epsilon;

  template <RealOrComplex<L> Z>
  ARGAND_LANE auto value(Z weight, Z g, Z first, L second) const {
    g = decayed(g, weight, weight_decay);
    first = first + first_share * (g - first);
    second = (L(1) - second_share) * second + second_share * squared_modulus(g);
    const Z updated = weight - rate * (first / fma(sqrt(second), root_correction, epsilon));
    return results(updated, updated, first, second);
  }
  ARGAND_LANE auto value(Complex<L> weight, Complex<L> g, Complex<L> first, Complex<L> second) const {
    return paired(value(weight.re, g.re, first.re, second.re), value(weight.im, g.im, first.im, second.im));
  }
};
