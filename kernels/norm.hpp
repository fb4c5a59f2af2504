#pragma once

#include <argand/core/precision.hpp>
#include <argand/core/view.hpp>

#include <cstdint>

// Batch, instance, group, layer and RMS norm. The elements that share their statistics are a set. With an element as a
// vector of one or two parts, all five are
//
//   u = whitener (scale x - pivot - residual)        y = gain u + bias
//   h = gain^T cotangent                             dx = scale whitener^T (h - mean h - T u)
//
// The scale is a power of two that keeps the set's squares from overflowing or underflowing, and 1 for ordinary values.
// The pivot is the scaled set's mean as first added up, and the residual is what that missed. Moments are taken about
// the pivot, so a large mean cancels nothing.
namespace argand::kernels {

using detail::View;

/// What the dimensions of the data stand for.
enum class NormLayout : std::uint8_t {
  /// [sample, channel, position]. A set is a group of consecutive channels, of one sample or of all.
  planes,
  /// [sample, position, channel], with the same sets.
  interleaved,
  /// [1, set, channel].
  features,
};

/// What a set is scaled by.
enum class Spread : std::uint8_t { mean_square, variance, covariance };

/// Sums are steps of their own, so that those of several devices can be merged before they are used.
enum class NormStep : std::uint8_t {
  /// Writes to `pivots` the means of x and of its magnitude, each times `mean_headroom`.
  means,
  /// Turns those means into the pivots and the scales.
  scales,
  /// Writes `moments`.
  moments,
  /// Writes `frames` and `affines`. With `moments` it updates the running statistics; without, it reads them, and also
  /// writes `pivots`.
  frames,
  /// Writes y to `result`.
  apply,
  /// Writes `gradient_sums`. For `features`, where they do not follow from those, also `channel_sums` if present.
  gradient_sums,
  /// Writes whichever of `slopes`, `weight_gradient` and `bias_gradient` are present.
  slopes,
  /// Writes dx to `result`. Without `slopes`, the statistics count as constants.
  apply_gradient,
};

/// Whether a step adds up the data, rather than mapping it or leaving it alone.
constexpr bool adds_up(NormStep step) {
  return step == NormStep::means || step == NormStep::moments || step == NormStep::gradient_sums;
}

/// Whether a step works on the tables alone.
constexpr bool makes_tables(NormStep step) {
  return step == NormStep::scales || step == NormStep::frames || step == NormStep::slopes;
}

/// With this factor, no mean of finite values overflows.
inline constexpr double mean_headroom = 0.25;

/// The numbers in a record: a vector, and then a row-major matrix.
constexpr int record_size(int parts) { return parts + parts * parts; }

/// All views are dense and row-major. A step ignores those that it has no use for.
struct NormProblem {
  NormStep step{};
  NormLayout layout{};
  Spread spread{};
  /// f32, f64, cf32 or cf64.
  DType arithmetic = f32;
  /// The elements of a set, and the lines that it has in a sample: its channels, or for `features` its one row.
  int64_t set_size = 0;
  int64_t lines_per_set = 1;
  double eps = 0;
  double momentum = 0;

  // The data, not empty, in the arithmetic dtype or one that widens to it. Beside complex arithmetic, x and its
  // gradient may be real.
  View x{}, cotangent{}, result{};

  // Tables of real arithmetic numbers: [samples or 1, entries, numbers]. An entry is a record unless stated.

  /// For each set, the pivot and then the scale.
  View pivots{};
  /// For each set, the sums of d and of d d^T, where d = scale x - pivot.
  View moments{};
  /// For each set, the residual and the whitener.
  View frames{};
  /// For each channel, the bias and the gain.
  View affines{};
  /// For each line, the sums of g and of g u^T, where g is the cotangent. For `features`, h takes the place of g.
  View gradient_sums{};
  /// For each channel, the sums of g and of g u^T.
  View channel_sums{};
  /// For each set, mean h and T.
  View slopes{};

  // Each may be absent, and has an arithmetic element for each channel, but for what is stated.

  /// Or, if `has_matrix_weight`, a real 2x2 matrix.
  View weight{}, weight_gradient{};
  bool has_matrix_weight = false;
  View bias{}, bias_gradient{};
  View running_mean{};
  /// A real number or, for a covariance, a real 2x2 matrix.
  View running_var{};

  int parts() const { return detail::parts(arithmetic); }
  int64_t channels() const { return affines.shape[1]; }
  int64_t sets() const { return frames.shape[0] * frames.shape[1]; }
  /// What an element counts for in the step `means`.
  double share() const { return mean_headroom / static_cast<double>(set_size); }
  /// The table that a step adds the lines up into.
  const View& line_sums() const {
    return step == NormStep::means ? pivots : (step == NormStep::moments ? moments : gradient_sums);
  }
  /// Whether a step writes `channel_sums`.
  bool sums_channels_apart() const {
    return step == NormStep::gradient_sums && layout == NormLayout::features && static_cast<bool>(channel_sums);
  }
};

void norm(const NormProblem& problem);

}  // namespace argand::kernels
