// These accumulate vector norms, and are written once for every back end. Include this file after formulas.inl, in the
// same way. The norm of partial norms is the norm of the whole, which is how back ends combine their shares. `reduced`
// is the norm times `norm_reduction`, and is accurate only where the norm is near overflow or beyond it.

/// Squares are summed in three ranges, each at a scale where they can neither overflow nor underflow (Blue, 1978).
template <class L>
struct EuclideanNorm {
  static constexpr bool single = sizeof(Real<L>) == 4;
  static constexpr double top = single ? 0x1p40 : 0x1p480;
  static constexpr double bottom = single ? 0x1p-50 : 0x1p-450;
  static constexpr double shrink = single ? 0x1p-84 : 0x1p-560;
  static constexpr double grow = single ? 0x1p92 : 0x1p700;

  static ARGAND_LANE EuclideanNorm none() { return {L(0), L(0), L(0)}; }

  ARGAND_LANE void add(L x) {
    const auto is_large = abs(x) > L(top);
    const auto is_small = abs(x) < L(bottom);
    const L scaled = x * select(is_large, L(shrink), select(is_small, L(grow), L(1)));
    const L square = scaled * scaled;
    merge({select(is_small, square, L(0)), zero_where(is_small || is_large, square), select(is_large, square, L(0))});
  }
  ARGAND_LANE void add(Complex<L> z) {
    add(z.re);
    add(z.im);
  }
  ARGAND_LANE void merge(const EuclideanNorm& other) {
    small = small + other.small;
    medium = medium + other.medium;
    large = large + other.large;
  }
  ARGAND_LANE L value() const {
    const L most = modulus(Complex<L>{sqrt(large) * L(1 / shrink), sqrt(medium)});
    return modulus(Complex<L>{most, sqrt(small) * L(1 / grow)});
  }
  ARGAND_LANE L reduced() const { return sqrt(large) * L(norm_reduction / shrink); }

  L small, medium, large;
};

/// Accumulates the maximum norm, in which NaN wins.
template <class L>
struct LargestNorm {
  static ARGAND_LANE LargestNorm none() { return {L(0), L(0)}; }

  ARGAND_LANE void add(L x) { merge({abs(x), abs(x) * L(0.5)}); }
  ARGAND_LANE void add(Complex<L> z) {
    const Scaled<L> scaled(z);
    const L size = scaled.modulus();
    merge({scaled.unscaled(size), scaled.unscaled(size * L(0.5))});
  }
  ARGAND_LANE void merge(const LargestNorm& other) {
    largest = larger(largest, other.largest);
    half = larger(half, other.half);
  }
  ARGAND_LANE L value() const { return largest; }
  ARGAND_LANE L reduced() const { return half * L(2 * norm_reduction); }

  static ARGAND_LANE L larger(L a, L b) { return select(b > a || is_nan(b), b, a); }

  /// The modulus of finite parts can overflow, but half of it cannot.
  L largest, half;
};

/// Returns the norm times `norm_reduction`, accurately over the whole range.
template <class L>
ARGAND_LANE L reduced_norm(L norm, L reduced_if_large) {
  return select(norm < infinity<L>(), norm * L(norm_reduction), reduced_if_large);
}
