// A scan runs in parallel along time by cutting it into segments, and predicting the state before each from a summary
// of the earlier ones. A summary can overflow, underflow or cancel where the recurrence itself does not. So a doubtful
// prediction is compared with the state that the segment before it ends in, and the steps are redone if they differ.
//
// Z is double, Complex<double> or std::uint64_t. Include this after complex.inl.

ARGAND_LANE double size_of(double x) { return abs(x); }
ARGAND_LANE double size_of(Complex<double> z) { return abs(z.re) + abs(z.im); }
/// Integers are exact, so they count as neither large nor small.
ARGAND_LANE double size_of(std::uint64_t /*x*/) { return 1; }

ARGAND_LANE bool parts_agree(double a, double b, double tolerance) {
  return a == b || (is_nan(a) && is_nan(b)) || abs(a - b) <= tolerance;
}

/// Returns whether a prediction is the computed state, but for rounding.
template <class Z>
ARGAND_LANE bool states_agree(Z predicted, Z computed) {
  const double size = size_of(computed);
  [[maybe_unused]] const double tolerance =
      size < infinity<double>() ? 0x1p-40 * size + std::numeric_limits<double>::min() : 0;
  if constexpr (std::is_integral_v<Z>) {
    return predicted == computed;
  } else if constexpr (std::is_same_v<Z, double>) {
    return parts_agree(predicted, computed, tolerance);
  } else {
    return parts_agree(predicted.re, computed.re, tolerance) && parts_agree(predicted.im, computed.im, tolerance);
  }
}

/// What some consecutive steps do to the state: h becomes factor h + term.
template <class Z>
struct SegmentSummary {
  static constexpr double harmless_growth = 0x1p10;
  static constexpr double least_sound_factor = 0x1p-500;

  ARGAND_LANE Z after(Z state) const { return restarts || state == Z{} ? term : factor * state + term; }

  ARGAND_LANE SegmentSummary then(const SegmentSummary& next) const {
    if (next.restarts) return next;
    const bool revives = size_of(factor) < least_sound_factor && size_of(next.factor) > 2;
    return {next.factor * factor, next.after(term), restarts, is_doubtful || !next.is_reliable_for(term) || revives};
  }

  /// Whether a finite prediction from `state` needs no check. A factor that may have underflowed does no harm if the
  /// term drowns what is left of the state.
  ARGAND_LANE bool is_reliable_for(Z state) const {
    const double size = size_of(factor);
    return !is_doubtful && size <= harmless_growth &&
           (size >= least_sound_factor || restarts || size_of(state) * 0x1p-400 <= size_of(term));
  }

  Z factor;
  Z term;
  /// Whether a step has discarded the state.
  bool restarts = false;
  /// Whether a large factor may have magnified what cancelled or underflowed, or a part of the term may be lost.
  bool is_doubtful = false;
};

template <class Z>
ARGAND_LANE bool prediction_holds(Z predicted, Z computed, bool is_reliable) {
  return (is_reliable && size_of(predicted) + size_of(computed) < infinity<double>()) ||
         states_agree(predicted, computed);
}
