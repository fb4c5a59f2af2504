#include <argand/kernels/cpu/pool_rows.hpp>

namespace argand::kernels::cpu {
namespace {

bool is_gradient(const PoolProblem& problem) { return problem.pooling == Pooling::average_gradient; }

/// The channels and the last axis of a view, from one element on.
Strided row_at(const View& view, const std::array<int64_t, 5>& position) {
  int64_t offset = 0;
  for (int dim = 0; dim < 5; ++dim) offset += position[dim] * view.strides[dim];
  const int64_t size = element_size(view.dtype);
  return {view.data + offset * size, view.dtype, view.strides[1] * size, view.strides[4] * size};
}

}  // namespace

PoolRows::PoolRows(const PoolProblem& pooling)
    : problem(pooling),
      source(is_gradient(pooling) ? pooling.output : pooling.input),
      result(is_gradient(pooling) ? pooling.input : pooling.output),
      source_steps(row_at(source, {})),
      channels_in_rows_(source.shape[4] == 1 || source.strides[1] < source.strides[4]) {
  for (int64_t i = 0; i < result.shape[2]; ++i) depth_windows_.push_back(window(0, i));
  for (int64_t i = 0; i < result.shape[3]; ++i) height_windows_.push_back(window(1, i));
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
  const Range channels{0, channels_in_rows_ ? source.shape[1] : 1};
  const Range positions{0, result.shape[4]};
  const Range rows{0, result.count() / (channels.size() * positions.size())};
  // Both the source's and the result's part of a strip should stay in the L1 cache.
  constexpr int64_t strip_elements = 1024;
  const int64_t strip_channels = std::min<int64_t>(channels.size(), 128);
  const int64_t spread = detail::ceil_div(source.shape[4], positions.size());
  // A strip shorter than a window would mostly repeat its neighbours' work.
  const PoolAxis& last = problem.axes[2];
  const int64_t overlap = std::min(positions.size(), (last.kernel - 1) * last.dilation / last.stride);
  const int64_t strip_positions = std::max({int64_t{1}, overlap, strip_elements / (strip_channels * spread)});
  const int64_t position_strips = positions.pieces(strip_positions);
  const int64_t strips = channels.pieces(strip_channels) * position_strips;
  const int threads = threads_for(2 * static_cast<double>(source.count() + result.count()));
  const int64_t task_rows = detail::ceil_div(rows.size(), threads);
  parallel_for(strips * rows.pieces(task_rows), threads, [&](int64_t task) {
    const int64_t strip = task % strips;
    kernel(*this,
           make_strip(channels.piece(strip / position_strips, strip_channels),
                      positions.piece(strip % position_strips, strip_positions)),
           rows.piece(task / strips, task_rows));
  });
}

void PoolRows::locate(int64_t index, const PoolStrip& strip, PoolRow& row) const {
  const int64_t h = index % result.shape[3];
  const int64_t d = index / result.shape[3] % result.shape[2];
  const int64_t plane = index / (result.shape[3] * result.shape[2]);
  const int64_t n = channels_in_rows_ ? plane : plane / result.shape[1];
  const int64_t c = channels_in_rows_ ? strip.channels.begin : plane % result.shape[1];
  row.result = row_at(result, {n, c, d, h, strip.result.begin});
  if (problem.indices) row.indices = row_at(problem.indices, {n, c, d, h, strip.result.begin});

  const PoolWindow& depth = depth_windows_[d];
  const PoolWindow& height = height_windows_[h];
  row.divisor = static_cast<double>(depth.divisor) * static_cast<double>(height.divisor);
  row.lines.clear();
  for (int64_t i = 0; i < depth.count; ++i) {
    const int64_t z = depth.first + i * problem.axes[0].dilation;
    for (int64_t j = 0; j < height.count; ++j) {
      const int64_t y = height.first + j * problem.axes[1].dilation;
      double divisor = 1;
      if (is_gradient(problem)) {
        divisor = static_cast<double>(forward_window(0, z).divisor) * static_cast<double>(forward_window(1, y).divisor);
      }
      row.lines.push_back({row_at(source, {n, c, z, y, strip.source.begin}).data,
                           (z * source.shape[3] + y) * source.shape[4], divisor});
    }
  }
}

const void* PoolRows::read(const PoolLine& line, const PoolStrip& strip, void* buffer, DType dtype,
                           int64_t lanes) const {
  const int64_t channels = strip.channels.size();
  const Strided wanted = packed(buffer, dtype, channels);
  const bool is_packed = dtype == source.dtype && (channels == 1 || source_steps.step == wanted.step) &&
                         source_steps.row_step == wanted.row_step;
  if (is_packed && channels * strip.source.size() % lanes == 0) return line.data;
  convert({line.data, source.dtype, source_steps.step, source_steps.row_step}, wanted, channels, strip.source.size());
  return buffer;
}

}  // namespace argand::kernels::cpu
