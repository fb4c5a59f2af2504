#pragma once

#include <argand/core/allocator.hpp>
#include <argand/core/recycler.hpp>
#include <argand/kernels/cpu/conv/correlation.hpp>
#include <argand/kernels/cpu/conv/direct/conv_direct_kernels.hpp>
#include <argand/kernels/cpu/conv/direct/tap_axis.hpp>

// The depthwise convolution works on one line of result positions at a time. An indirection table points to the
// channels that each tap meets at each position: in the signal itself, in a few widened lines, or in a row of zeros.
namespace argand::kernels::cpu {

/// A Strip is a range of a correlation's channels, whose result is cut into lines along its last axis.
struct Strip {
  /// Describes a line of the result, and the signal positions under it.
  struct Line {
    int64_t sample;
    int64_t z;
    int64_t y;
    Range positions;
    Range under;
  };

  /// Only the margins of a widened line make it longer.
  static constexpr int64_t longest_line = 256;

  Strip(const Correlation& whole, Range channel_range, DType arithmetic_dtype);

  bool in_place(const View& view) const { return view.dtype == wide && view.strides[1] == 1; }
  int64_t lines() const {
    return result.shape[0] * result.shape[3] * result.shape[4] * detail::ceil_div(result.shape[5], length);
  }
  /// Lines are counted down before across, so that each signal line is soon used again.
  Line line(int64_t index) const;
  /// Returns the memory to prefetch for a line: the last signal line that it meets, which is new to the caches, and the
  /// line itself.
  Upcoming memory(int64_t index, bool with_result) const;

  /// These describe rows of channels in a buffer, for `convert` and for the kernel.
  Strided rows_at(std::byte* data) const { return {data, wide, element_size(wide), row_bytes}; }
  static Planes planes(const Strided& rows) {
    return {rows.data, rows.row_step / element_size(real_dtype(rows.dtype))};
  }

  View signal;
  View result;
  /// The weight is taps x channels.
  Matrix weight;
  std::array<TapAxis, 3> axes;
  DType arithmetic;
  DType wide;
  int64_t channels;
  int64_t taps;
  int64_t row_bytes;
  /// These are the most result positions in a line, the most signal positions under it, and the most signal lines that
  /// the taps of one depth stretch across. The last is 0 if the signal is read in place.
  int64_t length = 0;
  int64_t span = 0;
  int64_t ring = 0;
  /// The table has a row of this many entries for each run of each line of taps.
  int64_t table_step = 0;
  /// A tap meets a position at the sum of their offsets in the table.
  detail::RecycledVector<int64_t> tap_offsets;
  detail::RecycledVector<int64_t> position_offsets;
};

/// A StripReader takes one thread through the lines of a strip.
class StripReader {
 public:
  explicit StripReader(const Strip& strip);

  static int64_t bytes(const Strip& strip);

  /// Fills in the table, and gives the line's place in the result.
  Strided go_to(int64_t index);

  const std::byte* const* table() const { return table_.data(); }
  int64_t positions() const { return positions_; }
  /// Returns a buffer for a line of the result.
  Strided scratch() const { return strip_.rows_at(buffer_.data() + strip_.row_bytes); }

 private:
  Strided widened(const Strided& line, int64_t count, int64_t slot);
  void point(const std::byte** entries, const Strided& line, int64_t first, int64_t count, int64_t size) const;

  const Strip& strip_;
  detail::RecycledVector<const std::byte*> table_;
  /// The start and the length of the signal line in each slot for widened ones.
  detail::RecycledVector<std::pair<const std::byte*, int64_t>> held_;
  /// The buffer holds the zeros, the scratch line and the slots.
  detail::Buffer buffer_;
  int64_t positions_ = 0;
};

}  // namespace argand::kernels::cpu
