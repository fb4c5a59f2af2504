#include <argand/kernels/cpu/pool/pool_rows.hpp>

namespace argand::kernels::cpu {
namespace {

bool is_gradient(const PoolProblem& problem) { return problem.pooling == Pooling::average_gradient; }

}  // namespace

PoolRows::PoolRows(const PoolProblem& pooling)
    : problem(pooling),
      source(is_gradient(pooling) ? pooling.output : pooling.input),
      result(is_gradient(pooling) ? pooling.input : pooling.output),
      channels_in_rows(source.shape[4] == 1 || source.strides[1] < source.strides[4]) {
  for (int axis = 0; axis < 2; ++axis) {
    windows[axis].reserve(result.shape[2 + axis]);
    for (int64_t i = 0; i < result.shape[2 + axis]; ++i) windows[axis].push_back(window(axis, i));
    for (int64_t i = 0; is_gradient(problem) && i < source.shape[2 + axis]; ++i) {
      source_divisors[axis].push_back(static_cast<double>(forward_window(axis, i).divisor));
    }
  }
}

PoolWindow PoolRows::forward_window(int axis, int64_t position) const {
  return problem.axes[axis].window(position, problem.input.shape[2 + axis], problem.output.shape[2 + axis]);
}

PoolWindow PoolRows::window(int axis, int64_t position) const {
  if (!is_gradient(problem)) return forward_window(axis, position);
  return problem.axes[axis].covering(position, problem.input.shape[2 + axis], problem.output.shape[2 + axis]);
}

double PoolRows::window_extent() const {
  double extent = 1;
  for (int axis = 0; axis < 3; ++axis) {
    const PoolAxis& rule = problem.axes[axis];
    const int64_t length = source.shape[2 + axis];
    const int64_t adaptive = length / result.shape[2 + axis] + 2;
    extent *=
        static_cast<double>(std::min(length, rule.kernel == 0 ? adaptive : (rule.kernel - 1) * rule.dilation + 1));
  }
  return extent;
}

PoolStrip PoolRows::make_strip(Range channels, Range positions) const {
  PoolStrip strip{channels, positions, {source.shape[4], 0}, {}, problem.axes[2].dilation};
  strip.windows.reserve(positions.size());
  for (int64_t i = positions.begin; i < positions.end; ++i) {
    const PoolWindow& added = strip.windows.emplace_back(window(2, i));
    if (added.count == 0) continue;
    strip.source.begin = std::min(strip.source.begin, added.first);
    strip.source.end = std::max(strip.source.end, added.first + (added.count - 1) * strip.dilation + 1);
  }
  if (strip.source.size() < 0) strip.source = {};
  return strip;
}

void PoolRows::run(Kernel kernel) const {
  const Range channels{0, channels_in_rows ? source.shape[1] : 1};
  const Range positions{0, result.shape[4]};
  const Range rows{0, result.count() / (channels.size() * positions.size())};
  // Both the source's and the result's part of a strip should stay in the L1 cache.
  constexpr int64_t strip_elements = 1024;
  const int64_t strip_channels = std::min<int64_t>(channels.size(), 256);
  const int64_t spread = detail::ceil_div(source.shape[4], positions.size());
  // A strip shorter than a window would mostly repeat its neighbours' work.
  const PoolAxis& last = problem.axes[2];
  const int64_t overlap = std::min(positions.size(), (last.kernel - 1) * last.dilation / last.stride);
  const int64_t strip_positions = std::max({int64_t{1}, overlap, strip_elements / (strip_channels * spread)});
  const int64_t position_strips = positions.pieces(strip_positions);
  const int64_t strips = channels.pieces(strip_channels) * position_strips;
  const int threads = threads_for(static_cast<double>(source.count() + result.count()));
  const int64_t task_rows = detail::ceil_div(rows.size(), threads);
  parallel_for(strips * rows.pieces(task_rows), threads, [&](int64_t task) {
    const int64_t strip = task % strips;
    kernel(*this,
           make_strip(channels.piece(strip / position_strips, strip_channels),
                      positions.piece(strip % position_strips, strip_positions)),
           rows.piece(task / strips, task_rows));
  });
}

PoolRow::PoolRow(const PoolRows& rows, Range range)
    : sizes{rows.result.shape[0], rows.channels_in_rows ? 1 : rows.result.shape[1], rows.result.shape[2],
            rows.result.shape[3]},
      left(range.size()) {
  int64_t index = range.begin;
  for (int i = 3; i >= 0; index /= sizes[i--]) at[i] = index % sizes[i];
}

StripRows::StripRows(const View& view, Range channel_range, Range position_range, DType as, int64_t lanes)
    : first{view.data, view.dtype, view.strides[1] * element_size(view.dtype),
            view.strides[4] * element_size(view.dtype)},
      channels(channel_range.size()),
      positions(position_range.size()),
      dtype(as),
      bytes(channels * positions * element_size(as)),
      padded_bytes(detail::round_up(bytes, lanes * element_size(real_dtype(as)))),
      is_packed(view.dtype == as && (channels == 1 || view.strides[1] == 1) &&
                (positions == 1 || view.strides[4] == channels)) {
  first = first.at(position_range.begin, channel_range.begin);
  for (int i = 0; i < 4; ++i) steps[i] = view.strides[i] * element_size(view.dtype);
}

RowWriter::RowWriter(const PoolRows& rows, const View& view, const PoolStrip& strip, DType dtype, int64_t lanes)
    : strip_(view, strip.channels, strip.result, dtype, lanes), buffer_(strip_.padded_bytes) {
  if (!strip_.is_packed) return;
  const bool whole = strip_.positions == view.shape[4] && (!rows.channels_in_rows || strip_.channels == view.shape[1]);
  const bool abut = whole && view.is_dense(rows.channels_in_rows ? Shape{0, 2, 3, 4, 1} : Shape{0, 1, 2, 3, 4});
  if (abut || strip_.padded_bytes == strip_.bytes) rows_needed_ = detail::ceil_div(strip_.padded_bytes, strip_.bytes);
}

LineReader::LineReader(const PoolRows& rows, const PoolStrip& strip, DType dtype, int64_t lanes)
    : rows_(rows),
      strip_(rows.source, strip.channels, strip.source, dtype, lanes),
      height_(rows.source.shape[3]),
      width_(rows.source.shape[4]),
      divides_(is_gradient(rows.problem)),
      end_(detail::Extent(rows.source).end),
      pitch_(height_ * rows.source.shape[2] > 1 ? detail::round_up(strip_.padded_bytes, 64) : 0),
      copies_((group - 1) * pitch_ + strip_.padded_bytes) {
  // Whatever a last vector takes in beyond its line should be an ordinary number.
  for (int slot = 0; slot < group; ++slot) {
    std::fill_n(copies_.data() + slot * pitch_ + strip_.bytes, strip_.padded_bytes - strip_.bytes, std::byte{});
  }
}

int64_t LineReader::lead() const {
  constexpr int64_t least = 2048;
  const int64_t rows_apart = std::max<int64_t>(1, height_ / rows_.result.shape[3]);
  const int64_t step = height_ > 1 ? rows_apart * strip_.steps[3] : strip_.steps[rows_.channels_in_rows ? 0 : 1];
  return step > 0 ? detail::round_up(least, step) : least;
}

}  // namespace argand::kernels::cpu
