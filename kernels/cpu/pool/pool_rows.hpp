#pragma once

#include <argand/core/allocator.hpp>
#include <argand/core/recycler.hpp>
#include <argand/kernels/cpu/support/convert.hpp>
#include <argand/kernels/cpu/support/parallel.hpp>
#include <argand/kernels/pool.hpp>

#include <limits>
#include <utility>

namespace argand::kernels::cpu {

/// A PoolStrip is the part of every row that one task makes: some channels, and some positions along the last axis.
struct PoolStrip {
  Range channels;
  Range result;
  /// The source positions that the windows span.
  Range source;
  detail::RecycledVector<PoolWindow> windows;
  int64_t dilation = 1;
};

/// Cuts a pooling problem into strips of rows. For a gradient, the source is the cotangent.
class PoolRows {
 public:
  using Kernel = void (*)(const PoolRows& rows, const PoolStrip& strip, Range row_range);

  explicit PoolRows(const PoolProblem& pooling);

  /// Returns an upper bound on the elements that one window spans.
  double window_extent() const;
  void run(Kernel kernel) const;

  PoolWindow forward_window(int axis, int64_t position) const;

  const PoolProblem& problem;
  const View& source;
  const View& result;
  /// Whether a row holds several channels, or each channel has rows of its own.
  const bool channels_in_rows;
  /// These hold, along the depth and the height, each result's window and, for a gradient, the divisor of each source
  /// position.
  std::array<detail::RecycledVector<PoolWindow>, 2> windows;
  std::array<detail::RecycledVector<double>, 2> source_divisors;

 private:
  PoolWindow window(int axis, int64_t position) const;
  PoolStrip make_strip(Range channels, Range positions) const;
};

/// Counts through a range of result rows.
struct PoolRow {
  PoolRow(const PoolRows& rows, Range range);

  void advance() {
    --left;
    for (int i = 3; ++at[i] == sizes[i] && i > 0; --i) at[i] = 0;
  }

  /// The sample, the channel if it has rows of its own, the depth and the height.
  std::array<int64_t, 4> at{};
  std::array<int64_t, 4> sizes;
  /// The number of rows from this one to the end of the range.
  int64_t left;
};

/// Describes one strip of a view's rows, which a kernel sees packed in `dtype` and in whole vectors.
struct StripRows {
  StripRows(const View& view, Range channel_range, Range position_range, DType as, int64_t lanes);

  std::byte* row(int64_t n, int64_t c, int64_t d, int64_t h) const {
    return first.data + n * steps[0] + c * steps[1] + d * steps[2] + h * steps[3];
  }
  Strided from(std::byte* data) const { return {data, first.dtype, first.step, first.row_step}; }

  /// The first row, with its steps from channel to channel and from position to position.
  Strided first;
  std::array<int64_t, 4> steps{};
  int64_t channels;
  int64_t positions;
  DType dtype;
  /// These are the sizes of a packed row, and of the vectors that cover it.
  int64_t bytes;
  int64_t padded_bytes;
  bool is_packed;
};

/// Gives a kernel the place for a row of results: the row itself where that is safe, else a buffer.
class RowWriter {
 public:
  RowWriter(const PoolRows& rows, const View& view, const PoolStrip& strip, DType dtype, int64_t lanes);

  void* open(const PoolRow& row) {
    target_ = strip_.row(row.at[0], row.at[1], row.at[2], row.at[3]);
    in_place_ = row.left >= rows_needed_;
    return in_place_ ? target_ : buffer_.data();
  }
  void close() {
    if (in_place_) return;
    convert(packed(buffer_.data(), strip_.dtype, strip_.channels), strip_.from(target_), strip_.channels,
            strip_.positions);
  }

 private:
  StripRows strip_;
  detail::RecycledVector<std::byte> buffer_;
  /// A last vector may spill into rows that the same task writes later. This many must be left, the open one included.
  int64_t rows_needed_ = std::numeric_limits<int64_t>::max();
  std::byte* target_ = nullptr;
  bool in_place_ = false;
};

/// Gives a kernel the source rows of a window, a group at a time. Those that must be converted first, or divided for a
/// gradient, are kept for the windows that overlap this one.
class LineReader {
 public:
  static constexpr int group = 8;

  LineReader(const PoolRows& rows, const PoolStrip& strip, DType dtype, int64_t lanes);

  /// Calls `use(count, is_first)` each time that `lines` and `indices` hold a group, in row-major order.
  /// `prepare(elements, copy, divisor)` makes the copy of a gradient's line.
  template <class Prepare, class Use>
  [[gnu::always_inline]] void for_each_group(const PoolRow& row, const Prepare& prepare, const Use& use) {
    const PoolWindow& depth = rows_.windows[0][row.at[2]];
    const PoolWindow& height = rows_.windows[1][row.at[3]];
    bool is_first = true;
    int count = 0;
    for (int64_t i = 0; i < depth.count; ++i) {
      const int64_t z = depth.first + i * rows_.problem.axes[0].dilation;
      for (int64_t j = 0; j < height.count; ++j) {
        if (count == group) use(std::exchange(count, 0), std::exchange(is_first, false));
        const int64_t y = height.first + j * rows_.problem.axes[1].dilation;
        std::byte* line = strip_.row(row.at[0], row.at[1], z, y);
        indices[count] = (z * height_ + y) * width_;
        lines[count++] = line;
        const bool readable = strip_.is_packed && end_ - line >= strip_.padded_bytes;
        if (readable && !divides_) continue;
        const auto slot = static_cast<std::size_t>(height.first + i * height.count + j) % group;
        std::byte* copy = copies_.data() + slot * pitch_;
        lines[count - 1] = copy;
        const double divisor = divides_ ? rows_.source_divisors[0][z] * rows_.source_divisors[1][y] : 1;
        const std::pair<const std::byte*, double> wanted(line, divisor);
        if (std::exchange(copied_[slot], wanted) == wanted) continue;
        if (!readable) {
          convert(strip_.from(line), packed(copy, strip_.dtype, strip_.channels), strip_.channels, strip_.positions);
        }
        if (divides_) prepare(readable ? line : copy, copy, divisor);
      }
    }
    use(count, is_first);
  }

  /// Returns how far ahead of a line to prefetch, which is some rows of results later.
  int64_t lead() const;

  std::array<const void*, group> lines{};
  /// The flat spatial index of each line's position 0.
  std::array<int64_t, group> indices{};

 private:
  const PoolRows& rows_;
  StripRows strip_;
  int64_t height_;
  int64_t width_;
  bool divides_;
  /// Up to here, a last vector may read past its line.
  const std::byte* end_;
  int64_t pitch_;
  detail::Buffer copies_;
  /// Records which line each copy holds. A broadcast cotangent has lines of one address but different divisors.
  std::array<std::pair<const std::byte*, double>, group> copied_{};
};

void max_pool_gradient(const PoolProblem& problem);

}  // namespace argand::kernels::cpu
