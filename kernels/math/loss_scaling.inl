// This is dynamic loss scaling on single numbers, written once for every back end. Include it inside a back end's
// namespace, after ARGAND_LANE is defined.

/// Returns the largest scaled gradient, given the largest unscaled one. The result is infinite exactly if that is not
/// finite. It is never NaN, so peaks are ordered as their bits are.
template <class T>
ARGAND_LANE float scaled_peak(T largest, T scale) {
  constexpr float most = std::numeric_limits<float>::max();
  if (!(largest <= std::numeric_limits<T>::max())) return std::numeric_limits<float>::infinity();
  return largest * scale < most ? static_cast<float>(largest * scale) : most;
}

/// Updates the loss scale from the peaks of one iteration, and resets them.
ARGAND_LANE void end_iteration(const LossScaleRule& rule, float& scale, std::int64_t& clean_iterations, float* peaks,
                               std::int64_t peak_count) {
  constexpr float most = std::numeric_limits<float>::max();
  float peak = 0;
  for (std::int64_t i = 0; i < peak_count; ++i) {
    if (peaks[i] > peak) peak = peaks[i];
    peaks[i] = 0;
  }
  const bool skipped = peak > most;
  const std::int64_t clean = skipped ? 0 : clean_iterations + 1;
  // A bad batch lowers the scale as an overflow does, and if such batches came more often than the scale grows, it
  // would sink until every gradient underflowed. So the smaller the scaled gradients are, the sooner it climbs back.
  // The loss is not consulted, because data-parallel ranks share only their gradients and must agree on the scale.
  const bool recovers = scale * rule.growth_factor <= rule.init_scale && static_cast<float>(clean) >= peak;
  const bool grows = clean >= rule.growth_interval || recovers;
  const float wanted = scale * (skipped ? rule.backoff_factor : (grows ? rule.growth_factor : 1));
  if (wanted >= std::numeric_limits<float>::min() && wanted <= most) scale = wanted;
  clean_iterations = grows ? 0 : clean;
}
