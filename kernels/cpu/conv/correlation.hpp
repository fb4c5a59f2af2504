#pragma once

#include <argand/kernels/conv.hpp>
#include <argand/kernels/cpu/gemm/product.hpp>

#include <functional>

namespace argand::kernels::cpu {

/// A Correlation computes `result` as the cross-correlation of `signal` with `weight`. The groups G have a dimension of
/// their own.
struct Correlation {
  View signal;  ///< [N, G, C, D, H, W]
  View weight;  ///< [G, O, C, d, h, w]
  View result;  ///< [N, G, O, D', H', W']
  /// The bias, if there is one, is broadcast to the result's shape.
  View bias;
  std::array<ConvAxis, 3> axes;
  /// In a data gradient, this is the first position of the whole result that this correlation holds. The others follow
  /// by the stride.
  std::array<int64_t, 3> phase{};
};

/// Returns the problem's operands with their groups split off, whichever of them it computes.
Correlation grouped(const ConvProblem& problem);

/// Returns a correlation's signal, result or bias as a matrix of positions x channels for each group.
inline Matrix by_position(const View& activations) { return {activations, {1}, {0, 3, 4, 5}, {2}}; }

/// Expresses a problem that computes its output or its input as correlations. A data gradient becomes one for each
/// phase of the stride, with the taps that reach that phase reversed (a polyphase decomposition). So every result is
/// gathered, and no zeros are multiplied.
void for_each_correlation(const ConvProblem& problem, const std::function<void(const Correlation&)>& run);

/// Presents the im2col matrix of each group, with a row for each result position (n, d, h, w) and a column for each
/// (tap, channel).
class Patches final : public Factor {
 public:
  Patches(const Correlation& correlation, bool conjugate);

  int64_t depth() const { return taps_[0] * taps_[1] * taps_[2] * channels_; }
  bool runs_along_depth() const override;
  std::optional<Strided> in_place(int64_t group, Range rows, Range depth) const override;
  void read(int64_t group, Range rows, Range depth, const Strided& buffer) const override;

 private:
  using Triple = std::array<int64_t, 3>;

  /// A Segment is a run of result positions along the last axis.
  struct Segment {
    std::byte* sample;
    /// The signal position that tap 0 meets at the first of them.
    Triple origin;
    int64_t length;
  };

  Segment segment_at(int64_t group, int64_t row, int64_t end) const;
  /// Returns the signal's row under one line of taps, or null in the padding.
  std::byte* line_start(const Segment& segment, int64_t line) const;
  /// Returns the segment's positions at which a tap along the last axis lies inside the signal.
  Range inside(const Segment& segment, int64_t tap) const;
  Strided source(std::byte* line, const Segment& segment, int64_t position, int64_t tap, int64_t channel) const;
  void read_line(const Segment& segment, std::byte* line, Range columns, const Strided& buffer) const;
  void read_taps(const Segment& segment, std::byte* line, Range positions, Range columns, const Strided& buffer) const;

  std::byte* data_;
  std::array<ConvAxis, 3> axes_;
  int64_t channels_;
  Triple signal_size_{};
  Triple result_size_{};
  Triple taps_{};
  // These steps count bytes.
  int64_t sample_step_;
  int64_t group_step_;
  int64_t channel_step_;
  Triple steps_{};
  /// Whether a whole line of taps and channels is evenly spaced, as in a channels-last signal without dilation.
  bool lines_are_even_;
};

}  // namespace argand::kernels::cpu
