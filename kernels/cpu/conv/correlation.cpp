#include <argand/kernels/copy.hpp>
#include <argand/kernels/cpu/conv/correlation.hpp>

#include <numeric>

namespace argand::kernels::cpu {
namespace {

using detail::ceil_div;

constexpr int first_axis = 3;

View broadcast_bias(const View& bias, const View& result) {
  if (!bias) return {};
  const int64_t stride = bias.strides[0];
  return {bias.data, bias.dtype, bias.device, result.shape, {0, result.shape[2] * stride, stride, 0, 0, 0}};
}

/// Splits `axis` and the later ones of a transposed correlation into the phases of their strides.
void split_phases(const Correlation& whole, int axis, const std::function<void(const Correlation&)>& run) {
  if (axis == 3) return run(whole);
  const int dim = first_axis + axis;
  const auto [stride, dilation, padding] = whole.axes[axis];
  const int64_t size = whole.result.shape[dim];
  const int64_t taps = whole.weight.shape[dim];
  const int64_t common = std::gcd(stride, dilation);
  const int64_t tap_step = stride / common;
  for (int64_t phase = 0; phase < std::min(stride, size); ++phase) {
    Correlation part = whole;
    const int64_t length = ceil_div(size - phase, stride);
    part.result = whole.result.slice(dim, phase, length, stride);
    if (whole.bias) part.bias = whole.bias.slice(dim, phase, length, stride);
    int64_t last = taps - 1;
    while (last >= 0 && (phase + padding - last * dilation) % stride != 0) --last;
    if (last < 0) {
      whole.bias ? copy(part.bias, part.result) : fill(part.result, 0);
      continue;
    }
    part.weight = whole.weight.slice(dim, last, last / tap_step + 1, -tap_step);
    part.phase[axis] = phase;
    part.axes[axis] = {1, dilation / common, (last * dilation - phase - padding) / stride};
    split_phases(part, axis + 1, run);
  }
}

}  // namespace

Correlation grouped(const ConvProblem& problem) {
  return {problem.input.split(1, problem.groups),
          problem.weight.split(0, problem.groups),
          problem.output.split(1, problem.groups),
          {},
          problem.axes};
}

void for_each_correlation(const ConvProblem& problem, const std::function<void(const Correlation&)>& run) {
  Correlation correlation = grouped(problem);
  const bool transposed = problem.computed == ConvOperand::input;
  if (transposed) {
    std::swap(correlation.signal, correlation.result);
    correlation.weight = correlation.weight.transpose(1, 2);
  }
  correlation.bias = broadcast_bias(problem.bias, correlation.result);
  transposed ? split_phases(correlation, 0, run) : run(correlation);
}

Patches::Patches(const Correlation& correlation, bool conjugate)
    : Factor(correlation.signal.dtype, conjugate),
      data_(correlation.signal.data),
      axes_(correlation.axes),
      channels_(correlation.signal.shape[2]),
      sample_step_(correlation.signal.strides[0] * element_size(dtype)),
      group_step_(correlation.signal.strides[1] * element_size(dtype)),
      channel_step_(correlation.signal.strides[2] * element_size(dtype)) {
  for (int axis = 0; axis < 3; ++axis) {
    signal_size_[axis] = correlation.signal.shape[first_axis + axis];
    result_size_[axis] = correlation.result.shape[first_axis + axis];
    taps_[axis] = correlation.weight.shape[first_axis + axis];
    steps_[axis] = correlation.signal.strides[first_axis + axis] * element_size(dtype);
    // Steps that are never taken inside the signal must not overflow a byte offset.
    if (result_size_[axis] == 1) axes_[axis].stride = 1;
    if (taps_[axis] == 1) axes_[axis].dilation = 1;
  }
  const int64_t tap_step = axes_[2].dilation * steps_[2];
  if (channels_ == 1) channel_step_ = tap_step;
  lines_are_even_ = taps_[2] == 1 || tap_step == channels_ * channel_step_;
}

bool Patches::runs_along_depth() const {
  const int64_t run = channel_step_ != element_size(dtype) ? 1 : channels_ * (lines_are_even_ ? taps_[2] : 1);
  return run * element_size(dtype) >= 32 || result_size_[2] < 4;
}

Patches::Segment Patches::segment_at(int64_t group, int64_t row, int64_t end) const {
  Segment segment{nullptr, {}, std::min(end - row, result_size_[2] - row % result_size_[2])};
  for (int axis = 2; axis >= 0; --axis) {
    segment.origin[axis] = row % result_size_[axis] * axes_[axis].stride - axes_[axis].padding;
    row /= result_size_[axis];
  }
  segment.sample = data_ + row * sample_step_ + group * group_step_;
  return segment;
}

std::byte* Patches::line_start(const Segment& segment, int64_t line) const {
  const int64_t z = segment.origin[0] + line / taps_[1] * axes_[0].dilation;
  const int64_t y = segment.origin[1] + line % taps_[1] * axes_[1].dilation;
  if (z < 0 || z >= signal_size_[0] || y < 0 || y >= signal_size_[1]) return nullptr;
  return segment.sample + z * steps_[0] + y * steps_[1];
}

Range Patches::inside(const Segment& segment, int64_t tap) const {
  const int64_t x = segment.origin[2] + tap * axes_[2].dilation;
  const int64_t stride = axes_[2].stride;
  const int64_t begin = std::clamp<int64_t>(stride == 1 ? -x : ceil_div(-x, stride), 0, segment.length);
  const int64_t room = signal_size_[2] - x;
  return {begin, std::clamp(stride == 1 ? room : ceil_div(room, stride), begin, segment.length)};
}

Strided Patches::source(std::byte* line, const Segment& segment, int64_t position, int64_t tap, int64_t channel) const {
  const int64_t x = segment.origin[2] + position * axes_[2].stride + tap * axes_[2].dilation;
  return {line + x * steps_[2] + channel * channel_step_, dtype, channel_step_, axes_[2].stride * steps_[2]};
}

std::optional<Strided> Patches::in_place(int64_t group, Range rows, Range depth) const {
  const int64_t line_length = taps_[2] * channels_;
  const int64_t line = depth.begin / line_length;
  if (!lines_are_even_ || depth.end > (line + 1) * line_length) return std::nullopt;
  const Segment segment = segment_at(group, rows.begin, rows.end);
  const int64_t first_tap = depth.begin % line_length / channels_;
  const int64_t last_tap = (depth.end - 1) % line_length / channels_;
  std::byte* start = line_start(segment, line);
  if (start == nullptr || inside(segment, first_tap).size() < rows.size() ||
      inside(segment, last_tap).size() < rows.size()) {
    return std::nullopt;
  }
  return source(start, segment, 0, first_tap, depth.begin % channels_);
}

void Patches::read_taps(const Segment& segment, std::byte* line, Range positions, Range columns,
                        const Strided& buffer) const {
  if (positions.size() <= 0) return;
  for (int64_t tap = columns.begin / channels_; tap * channels_ < columns.end; ++tap) {
    const int64_t first = std::max(columns.begin, tap * channels_);
    const int64_t count = std::min(columns.end, (tap + 1) * channels_) - first;
    const Range valid = inside(segment, tap);
    const int64_t begin = std::clamp(valid.begin, positions.begin, positions.end);
    const int64_t end = std::clamp(valid.end, begin, positions.end);
    const Strided target = buffer.at(0, first - columns.begin);
    if (begin > positions.begin) set_to_zero(target.at(positions.begin, 0), count, begin - positions.begin);
    if (end > begin) {
      convert(source(line, segment, begin, tap, first - tap * channels_), target.at(begin, 0), count, end - begin);
    }
    if (end < positions.end) set_to_zero(target.at(end, 0), count, positions.end - end);
  }
}

/// `columns` count from the start of the line.
void Patches::read_line(const Segment& segment, std::byte* line, Range columns, const Strided& buffer) const {
  if (line == nullptr) return set_to_zero(buffer, columns.size(), segment.length);
  const int64_t first_tap = columns.begin / channels_;
  const Range interior{inside(segment, first_tap).begin, inside(segment, (columns.end - 1) / channels_).end};
  if (!lines_are_even_ || interior.size() <= 0) return read_taps(segment, line, {0, segment.length}, columns, buffer);
  // Away from the edges, all taps move as one run.
  read_taps(segment, line, {0, interior.begin}, columns, buffer);
  convert(source(line, segment, interior.begin, first_tap, columns.begin % channels_), buffer.at(interior.begin, 0),
          columns.size(), interior.size());
  read_taps(segment, line, {interior.end, segment.length}, columns, buffer);
}

void Patches::read(int64_t group, Range rows, Range depth, const Strided& buffer) const {
  const int64_t line_length = taps_[2] * channels_;
  for (int64_t row = rows.begin; row < rows.end;) {
    const Segment segment = segment_at(group, row, rows.end);
    for (int64_t line = depth.begin / line_length; line * line_length < depth.end; ++line) {
      const int64_t start = line * line_length;
      const Range columns{std::max<int64_t>(depth.begin - start, 0), std::min(depth.end - start, line_length)};
      read_line(segment, line_start(segment, line), columns,
                buffer.at(row - rows.begin, start + columns.begin - depth.begin));
    }
    row += segment.length;
  }
}

}  // namespace argand::kernels::cpu
