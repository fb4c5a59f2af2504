#pragma once

#include <argand/core/precision.hpp>
#include <argand/core/view.hpp>

#include <cstdint>

// This is the contract of batch, instance, group, layer and RMS norm. The elements that share their statistics are
// called a set. If an element is seen as a vector of one or two parts, all five norms and their gradients are
//
//   u = whitener (scale x - pivot - residual)        y = gain u + bias
//   h = gain^T cotangent                             dx = scale whitener^T (h - mean h - T u)
//
// The statistics come from the corrected two-pass algorithm. The scale is a power of two that keeps the set's squares
// from overflowing or underflowing, and is 1 for ordinary values. The pivot is the scaled set's mean from the first
// pass, and the residual is its error, which the second pass finds. Moments are taken about the pivot, so a large mean
// cancels nothing.
namespace argand::kernels {

using detail::View;

/// Says what the three dimensions of the data stand for.
enum class NormLayout : std::uint8_t {
  /// The data is [sample, channel, position]. A set is a group of consecutive channels, of one sample or of all.
  planes,
  /// The data is channels-last, [sample, position, channel], with the same sets.
  interleaved,
  /// The data is [1, set, channel], so each row is a set, as in layer norm.
  features,
};

/// Names the second moment by which a set is normalised.
enum class Spread : std::uint8_t { mean_square, variance, covariance };

/// A norm runs as a sequence of these steps. Sums are steps of their own, so that those of several devices can be
/// merged before they are used.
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

/// Returns whether a step is a reduction over the data.
constexpr bool adds_up(NormStep step) {
  return step == NormStep::means || step == NormStep::moments || step == NormStep::gradient_sums;
}

/// Returns whether a step works on the tables alone, without reading the data.
constexpr bool makes_tables(NormStep step) {
  return step == NormStep::scales || step == NormStep::frames || step == NormStep::slopes;
}

/// With this factor, no mean of finite values overflows.
inline constexpr double mean_headroom = 0.25;

/// Returns how many numbers a record has. A record is a vector followed by a row-major matrix.
constexpr int record_size(int parts) { return parts + parts * parts; }

/// One step of a norm. All views are dense and row-major, and a step ignores those that it has no use for.
struct NormProblem {
  NormStep step{};
  NormLayout layout{};
  Spread spread{};
  /// The dtype of the arithmetic is f32, f64, cf32 or cf64.
  DType arithmetic = f32;
  /// The number of elements in a set, and of lines that it has in one sample. A line is a channel, or for `features`
  /// the set's one row.
  int64_t set_size = 0;
  int64_t lines_per_set = 1;
  double eps = 0;
  double momentum = 0;

  // The data is not empty, and has the arithmetic dtype or one that widens to it. Under complex arithmetic, x and its
  // gradient may be real.
  View x{}, cotangent{}, result{};

  // The tables hold real numbers in the arithmetic precision, and are [samples or 1, entries, numbers]. An entry is a
  // record unless stated otherwise.

  /// Holds each set's pivot, followed by its scale.
  View pivots{};
  /// Holds each set's sums of d and of d d^T, where d = scale x - pivot.
  View moments{};
  /// Holds each set's residual and whitener.
  View frames{};
  /// Holds each channel's bias and gain.
  View affines{};
  /// Holds each line's sums of g and of g u^T, where g is the cotangent. For `features`, h takes the place of g.
  View gradient_sums{};
  /// Holds each channel's sums of g and of g u^T.
  View channel_sums{};
  /// Holds each set's mean h and T.
  View slopes{};

  // Each of the following may be absent. It has one element of the arithmetic dtype for each channel, unless stated
  // otherwise.

  /// If `has_matrix_weight` is set, these have a real 2x2 matrix for each channel.
  View weight{}, weight_gradient{};
  bool has_matrix_weight = false;
  View bias{}, bias_gradient{};
  View running_mean{};
  /// This has a real number for each channel or, for a covariance, a real 2x2 matrix.
  View running_var{};

  int parts() const { return detail::parts(arithmetic); }
  int64_t channels() const { return affines.shape[1]; }
  int64_t sets() const { return frames.shape[0] * frames.shape[1]; }
  /// Returns the weight of one element in the step `means`.
  double share() const { return mean_headroom / static_cast<double>(set_size); }
  /// Returns the table into which the step sums the lines.
  const View& line_sums() const {
    return step == NormStep::means ? pivots : (step == NormStep::moments ? moments : gradient_sums);
  }
  /// Returns whether the step writes `channel_sums`.
  bool sums_channels_apart() const {
    return step == NormStep::gradient_sums && layout == NormLayout::features && static_cast<bool>(channel_sums);
  }
};

void norm(const NormProblem& problem);

}  // namespace argand::kernels
