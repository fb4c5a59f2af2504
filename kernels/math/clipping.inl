// These formulas clip gradients. Both propagate NaN, and return a value that is within the limit unchanged.

/// Scales one element of gradients whose total norm is `norm`. It divides first, since the ratio of the limit to the
/// norm could underflow.
template <class L>
struct ClipToNorm : Takes<2> {
  static constexpr int coefficients = 2;
  L limit, epsilon;

  template <RealOrComplex<L> Z>
  ARGAND_LANE Z value(Z g, L norm) const {
    return select(norm + epsilon <= limit, g, g / (norm + epsilon) * limit);
  }
};

template <class L>
struct ClipModulus : Takes<1> {
  static constexpr int coefficients = 1;
  L limit;

  ARGAND_LANE L value(L g) const { return select(abs(g) > limit, copysign(limit, g), g); }
  ARGAND_LANE Complex<L> value(Complex<L> g) const {
    const auto infinite = abs(g.re) == infinity<L>() || abs(g.im) == infinity<L>();
    return select(modulus(g) > limit,
                  sgn(select(infinite, Complex<L>{direction_part(g.re), direction_part(g.im)}, g)) * limit, g);
  }

  /// Reduces a part to its share in the direction of an infinite number: 1 with its sign if it is infinite, and else 0.
  static ARGAND_LANE L direction_part(L part) {
    return select(abs(part) == infinity<L>(), copysign(L(1), part), part * L(0));
  }
};
