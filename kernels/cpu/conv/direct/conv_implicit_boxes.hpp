#pragma once

#include <argand/kernels/cpu/conv/correlation.hpp>

namespace argand::kernels::cpu {

/// Cuts a correlation's result into boxes, and copies the signal under a box, with its padding, into a cache-sized
/// buffer. There each tap lies at the same offset from every position, whatever the signal's dtype and layout.
class PaddedBoxes {
 public:
  /// A Box has a range of result positions on each of the three axes, and a range of samples.
  struct Box {
    std::array<Range, 3> axes;
    Range samples;
  };

  /// The copy has `dtype`. It is channels-last, or else has a plane for each channel.
  PaddedBoxes(const Correlation& operands, DType dtype, bool channels_last, int threads);

  int64_t count() const;
  Box operator[](int64_t index) const;
  /// Returns the number of result positions in the largest box.
  int64_t positions() const { return samples_ * axes_[0].size * axes_[1].size * axes_[2].size; }
  int64_t signal_bytes() const { return elements_ * element_size(dtype_); }

  /// Returns whether the signal is read in place. A sum must then skip the taps in the padding.
  bool is_in_place() const { return in_place_; }
  /// Returns where the box's first sample begins: in `buffer`, unless it is read in place.
  const std::byte* read_signal(const Box& box, int64_t group, std::byte* buffer) const;

  // These are distances in that memory, in elements. The first tap at the box's first position is at `corner`.
  int64_t corner(const Box& box) const;
  int64_t sample_step() const { return sample_step_; }
  int64_t channel_step() const { return channel_step_; }
  int64_t position_step(int axis) const;
  int64_t tap_step(int axis) const;

  /// Returns the taps that meet the signal, not its padding, at a result position.
  Range taps_inside(int axis, int64_t position) const;
  /// Returns the positions at which a tap meets the signal, counted from the first of `positions`.
  Range positions_inside(int axis, int64_t tap, Range positions) const;

  /// Returns a line of the box's results, with a row for each position. The indices count from the box's corner.
  Strided result_line(const Box& box, int64_t group, int64_t sample, int64_t z, int64_t y) const;

  /// Calls `visit(line, how many of the box's positions precede it)` for each such line.
  template <class Visit>
  void for_each_line(const Box& box, int64_t group, const Visit& visit) const {
    int64_t before = 0;
    for (int64_t n = 0; n < box.samples.size(); ++n) {
      for (int64_t z = 0; z < box.axes[0].size(); ++z) {
        for (int64_t y = 0; y < box.axes[1].size(); ++y, before += box.axes[2].size()) {
          visit(result_line(box, group, n, z, y), before);
        }
      }
    }
  }

 private:
  struct Axis : ConvAxis {
    int64_t signal = 1;
    int64_t result = 1;
    int64_t taps = 1;
    /// The number of result positions in a box.
    int64_t size = 1;
    /// The distance from one entry of the copy to the next, in elements.
    int64_t step = 1;

    /// The length of the signal from the first tap at the first position to the last at the last.
    int64_t span(int64_t positions) const { return covered(positions, taps); }
    /// Whether each tap gets a copy of what it meets, since the span is mostly gaps.
    bool is_unfolded() const { return taps * size < span(size); }
    int64_t entries(int64_t positions) const { return is_unfolded() ? taps * size : span(positions); }
    /// Returns the place in the signal of an entry of the copy, in a box that starts at `first`.
    int64_t source(int64_t first, int64_t entry) const;
  };

  double bytes() const;
  bool shrink();
  bool is_faster_in_place() const;
  void lay_out(bool channels_last);
  void copy_line(std::byte* line, Range positions, const Strided& target) const;

  const Correlation& operands_;
  DType dtype_;
  int64_t channels_;
  int64_t samples_;
  std::array<Axis, 3> axes_;
  bool in_place_ = false;
  int64_t sample_step_ = 0;
  int64_t channel_step_ = 1;
  int64_t elements_ = 0;
};

}  // namespace argand::kernels::cpu
