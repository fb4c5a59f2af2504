// These functions bound a result's own sum of |x||w| from below, given its window and the spread of its weights
// (kernels/conv/tile_noise.hpp). A back end includes this file after it has defined its lanes, and `greater` for the
// larger of two.
//
// Let u be the moduli of a result's signal values, weighted by the weight's profile, and v the moduli of its weights
// over that profile. The result's own sum is its channel's gain times u.v. For any level t, the Cauchy-Schwarz
// inequality gives `u.v >= t |u|_1 - |max(t - v, 0)|_2 |u|_2`. The norm that involves v is known from the weight, and
// the norms of u are sums over a window. So the bound also holds where one loud value meets one small weight.

inline constexpr double root_half = std::numbers::sqrt2 / 2;
inline constexpr int level_count = weight_levels.size();

/// Returns between 0.92 and 1 times the modulus, without forming squares.
template <class L>
ARGAND_LANE L modulus_estimate(Complex<L> z) {
  const L diagonal = fma(abs(z.re), L(root_half), abs(z.im) * L(root_half));
  const L side = greater(abs(z.re), abs(z.im));
  return select(diagonal < side, side, diagonal);  // in this order, a NaN stays
}

template <int Level>
inline constexpr double weight_level = weight_levels[Level];

/// Counts a weight, whose modulus over its profile is `relative`, in the shortfalls of a spread.
template <int Level = 0, class L>
ARGAND_LANE void add_shortfalls(L relative, L* shortfalls) {
  const L gap = greater(L(weight_level<Level>) - relative, L(0));
  shortfalls[Level] = fma(gap, gap, shortfalls[Level]);
  if constexpr (Level + 1 < level_count) add_shortfalls<Level + 1>(relative, shortfalls);
}

/// Returns the bound in units of the gain. `sum` is the window's weighted sum of |re| + |im|, of which the moduli have
/// at least 1 / sqrt(2), and `norm` is the root of its energy. `roots` are the square roots of the spread's shortfalls.
template <int Level = 0, class L>
ARGAND_LANE L own_sum_bound(L sum, L norm, L least, const L* roots) {
  if constexpr (Level == level_count) {
    return sum * (L(root_half) * least);
  } else {
    return greater(own_sum_bound<Level + 1>(sum, norm, least, roots),
                   fma(norm, -roots[Level], sum * L(root_half * weight_level<Level>)));
  }
}
