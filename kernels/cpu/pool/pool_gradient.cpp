// This is the gradient of max pooling. A task clears a *tile*, which here is a cache block of the result with some
// channels of a band of positions, and adds to it in 32 bits or more. An element meets its terms in the order of the
// outputs, however the tiles are cut.
#include <argand/core/precision.hpp>
#include <argand/kernels/cpu/pool/pool_rows.hpp>
#include <argand/kernels/cpu/support/caches.hpp>
#include <argand/kernels/cpu/support/shared_work.hpp>
#include <argand/kernels/cpu/support/walk.hpp>

namespace argand::kernels::cpu {
namespace {

/// Returns the view as [sample][position][channel].
Matrix by_position(const View& view) { return {view, {0}, {2, 3, 4}, {1}}; }

/// Bands are cut across the first spatial axis that is longer than 1.
struct Tiling {
  Tiling(const PoolProblem& problem, bool channels_adjacent) {
    constexpr int64_t tile_elements = 4096;
    int axis = 0;
    while (axis < 2 && problem.input.shape[2 + axis] == 1 && problem.output.shape[2 + axis] == 1) ++axis;
    rule = problem.axes[axis];
    inputs = problem.input.shape[2 + axis];
    outputs = problem.output.shape[2 + axis];
    input_slice = detail::product(detail::part(problem.input.shape, 3 + axis, 5));
    output_slice = detail::product(detail::part(problem.output.shape, 3 + axis, 5));
    // A window that straddles two bands is visited by both, so there should be few such.
    const int64_t extent = rule.kernel == 0 ? inputs / outputs + 2 : (rule.kernel - 1) * rule.dilation + 1;
    const bool apart = rule.kernel != 0 && extent <= rule.stride && rule.padding == 0;
    const int64_t unit = std::min(inputs, apart ? rule.stride : 4 * std::min(inputs, extent));
    const int64_t all = problem.input.shape[1];
    channels =
        channels_adjacent ? std::min(all, std::clamp<int64_t>(16 * tile_elements / (unit * input_slice), 16, 256)) : 1;
    thickness = std::min(inputs, unit * std::max<int64_t>(1, tile_elements / (channels * unit * input_slice)));
    if (!channels_adjacent && thickness == inputs) {
      channels = std::clamp<int64_t>(tile_elements / (inputs * input_slice), 1, std::min<int64_t>(all, 256));
    }
  }

  int64_t bands() const { return detail::ceil_div(inputs, thickness); }
  /// Returns the flat positions of a band, and those of the outputs whose windows reach into it.
  std::pair<Range, Range> band(int64_t index) const {
    const Range own = Range{0, inputs}.piece(index, thickness);
    const PoolWindow last = rule.covering(own.end - 1, inputs, outputs);
    return {{own.begin * input_slice, own.end * input_slice},
            {rule.covering(own.begin, inputs, outputs).first * output_slice, (last.first + last.count) * output_slice}};
  }

  PoolAxis rule;
  /// These are the lengths of that axis, and the positions in one of its entries.
  int64_t inputs, outputs, input_slice, output_slice;
  /// These are a tile's extent along that axis, and its number of channels.
  int64_t thickness, channels;
};

template <class Number, class Index>
class WinnerSums {
 public:
  explicit WinnerSums(const PoolProblem& problem)
      : gradient_(by_position(problem.input)),
        cotangent_(by_position(problem.output)),
        indices_(by_position(problem.indices)),
        channels_adjacent_(gradient_.is_row_major()),
        tiling_(problem, channels_adjacent_),
        count_(problem.input.count()) {}

  void run() const {
    const Range channels{0, gradient_.columns.count()};
    const int64_t strips = channels.pieces(tiling_.channels);
    const int64_t bands = tiling_.bands();
    share_pieces({0, gradient_.batches.count() * strips * bands}, 1, threads_for(static_cast<double>(count_)),
                 tiling_.thickness * tiling_.input_slice * tiling_.channels * size,
                 [&](Range tasks, std::byte* workspace) {
                   for (int64_t task = tasks.begin; task < tasks.end; ++task) {
                     const auto [inputs, outputs] = tiling_.band(task % bands);
                     run_tile(task / bands / strips, channels.piece(task / bands % strips, tiling_.channels), inputs,
                              outputs, workspace);
                   }
                 });
  }

 private:
  static constexpr DType wide = detail::dtype_of<Number>();
  static constexpr int64_t size = sizeof(Number);
  static constexpr int64_t block_elements = 1024;

  /// Describes [position][channel], packed in the gradient's order.
  Strided in_order(void* data, DType dtype, int64_t positions, int64_t channels) const {
    return channels_adjacent_ ? packed(data, dtype, channels) : packed(data, dtype, positions).transposed();
  }

  void run_tile(int64_t sample, Range channels, Range inputs, Range outputs, std::byte* workspace) const {
    const int64_t width = channels.size();
    const Strided target = gradient_.at(sample, inputs.begin, channels.begin);
    Strided sums = in_order(workspace, wide, inputs.size(), width);
    const bool is_packed = gradient_.rows.is_even() && lie_as(target, sums, width);
    const bool streamed = is_packed && outgrows_caches(count_ * size);
    if (is_packed && !streamed) sums.data = target.data;
    const int64_t bytes = inputs.size() * width * size;
    std::memset(sums.data, 0, bytes);
    // The next tile usually follows this one. Fetching it meanwhile hides the wait for memory behind the additions.
    const int64_t pace =
        sums.data == target.data ? std::min<int64_t>(bytes / std::max<int64_t>(outputs.size() * width, 1), 64) : 0;
    for (int64_t block = 0; block < outputs.pieces(block_elements / width); ++block) {
      const Range piece = outputs.piece(block, block_elements / width);
      add_block(sample, channels, inputs, piece, sums, bytes + (piece.begin - outputs.begin) * width * pace, pace);
    }
    if (streamed) stream_bytes(target.data, sums.data, bytes);
    if (!is_packed) gradient_.write(sample, inputs, channels, sums);
  }

  static bool lie_as(const Strided& elements, const Strided& wanted, int64_t channels) {
    return elements.dtype == wanted.dtype && elements.row_step == wanted.row_step &&
           (channels == 1 || elements.step == wanted.step);
  }

  /// Returns a block in the gradient's order: in place if it has that order, and else in `buffer`.
  template <class T>
  const T* read(const Matrix& matrix, int64_t sample, Range positions, Range channels, DType dtype,
                void* buffer) const {
    const Strided elements = matrix.at(sample, positions.begin, channels.begin);
    const Strided wanted = in_order(buffer, dtype, positions.size(), channels.size());
    if (matrix.rows.is_even() && lie_as(elements, wanted, channels.size()))
      return reinterpret_cast<const T*>(elements.data);
    matrix.read(sample, positions, channels, wanted);
    return static_cast<const T*>(buffer);
  }

  /// Prefetches from `lead` bytes after the sums' start on, `pace` bytes further for each term.
  void add_block(int64_t sample, Range channels, Range inputs, Range outputs, const Strided sums, int64_t lead,
                 int64_t pace) const {
    alignas(64) std::byte term_buffer[block_elements * size];
    Index winner_buffer[block_elements];
    const auto* terms = read<Number>(cotangent_, sample, outputs, channels, wide, term_buffer);
    const auto* winners = read<Index>(indices_, sample, outputs, channels, indices_.dtype, winner_buffer);
    const int64_t lines = channels_adjacent_ ? outputs.size() : channels.size();
    const int64_t length = channels_adjacent_ ? channels.size() : outputs.size();
    const int64_t line_step = channels_adjacent_ ? 0 : sums.step;
    const int64_t step = channels_adjacent_ ? sums.step : 0;
    for (int64_t line = 0; line < lines; ++line) {
      std::byte* channel = sums.data + line * line_step;
      for (const Index* end = winners + length; winners != end; ++winners, ++terms, channel += step, lead += pace) {
        prefetch_ahead<1, Cache::second>(sums.data, lead);
        const int64_t position = *winners - inputs.begin;
        if (static_cast<std::uint64_t>(position) >= static_cast<std::uint64_t>(inputs.size())) continue;
        *reinterpret_cast<Number*>(channel + position * sums.row_step) += *terms;
      }
    }
  }

  Matrix gradient_, cotangent_, indices_;
  bool channels_adjacent_;
  Tiling tiling_;
  int64_t count_;
};

template <class Number>
void add_to_winners(const PoolProblem& problem) {
  if (problem.indices.dtype == i32) return WinnerSums<Number, std::int32_t>(problem).run();
  WinnerSums<Number, int64_t>(problem).run();
}

}  // namespace

void max_pool_gradient(const PoolProblem& problem) {
  switch (detail::widened(problem.input.dtype)) {
    case f32: return add_to_winners<float>(problem);
    case f64: return add_to_winners<double>(problem);
    case cf32: return add_to_winners<std::complex<float>>(problem);
    default: return add_to_winners<std::complex<double>>(problem);
  }
}

}  // namespace argand::kernels::cpu
