#include <argand/kernels/cpu/conv/direct/conv_implicit_boxes.hpp>
#include <argand/kernels/cpu/conv/direct/conv_implicit_kernels.hpp>
#include <argand/kernels/cpu/simd/targets.hpp>

#include <limits>

namespace argand::kernels::cpu {
namespace {

using detail::ceil_div;

constexpr int first_axis = 3;
constexpr int64_t most_positions = 4096;
constexpr double most_bytes = 2 << 20;
/// With many channels a box may outgrow the L2 cache to have this many positions, since each box reads all weights.
constexpr int64_t ample_positions = 512;
/// A box with fewer positions is not cut for the sake of more threads.
constexpr int64_t few_positions = 192;

/// Returns those i below `count` for which first + i * step lies in [0, length).
Range steps_inside(int64_t first, int64_t step, int64_t count, int64_t length) {
  const auto steps_to = [&](int64_t end) { return end <= first ? 0 : std::min(count, ceil_div(end - first, step)); };
  return {steps_to(0), steps_to(length)};
}

/// Returns the next smaller size that cuts `total` evenly.
int64_t smaller(int64_t size, int64_t total) {
  return ceil_div(total, ceil_div(total, size - std::max<int64_t>(1, size / 8)));
}

/// Activations have 16 bits to save memory, which the threads' 32-bit copies of them should not take back. A large
/// weight still gets boxes that repay reading it.
double workspace_budget(const Correlation& operands, DType dtype) {
  if (element_size(real_dtype(operands.signal.dtype)) > 2) return std::numeric_limits<double>::infinity();
  const auto bytes = [](const View& view, DType as) { return static_cast<double>(view.count() * element_size(as)); };
  constexpr double least = 1 << 20;
  const double saving = bytes(operands.signal, operands.signal.dtype) + bytes(operands.result, operands.result.dtype);
  return std::max({least, saving, 2 * bytes(operands.weight, dtype)});
}

}  // namespace

PaddedBoxes::PaddedBoxes(const Correlation& operands, DType dtype, bool channels_last, int threads)
    : operands_(operands), dtype_(dtype), channels_(operands.signal.shape[2]), samples_(operands.result.shape[0]) {
  for (int i = 0; i < 3; ++i) {
    const int dim = first_axis + i;
    const int64_t size = operands.result.shape[dim];
    axes_[i] = {operands.axes[i], operands.signal.shape[dim], size, operands.weight.shape[dim], size};
    // Steps that are never taken must not overflow an offset.
    if (size == 1) axes_[i].stride = 1;
    if (axes_[i].taps == 1) axes_[i].dilation = 1;
  }
  const double budget = workspace_budget(operands, dtype);
  const auto is_too_large = [&] {
    if (positions() > most_positions || (samples_ > 1 && threads * bytes() > budget)) return true;
    if (bytes() > (positions() > ample_positions ? static_cast<double>(l2_cache_bytes()) / 2 : most_bytes)) return true;
    const int64_t tasks = count() * operands.weight.shape[0];
    return tasks % threads != 0 && tasks < int64_t{8} * threads && positions() >= few_positions;
  };
  while (is_too_large()) {
    if (!shrink()) break;
  }
  in_place_ = channels_last && is_faster_in_place();
  lay_out(channels_last);
}

void PaddedBoxes::lay_out(bool channels_last) {
  if (in_place_) {
    sample_step_ = operands_.signal.strides[0];
    for (int i = 0; i < 3; ++i) axes_[i].step = operands_.signal.strides[first_axis + i];
    return;
  }
  int64_t step = channels_last ? channels_ : 1;
  for (int i = 2; i >= 0; --i) {
    axes_[i].step = step;
    step *= axes_[i].entries(axes_[i].size);
  }
  sample_step_ = step;
  elements_ = samples_ * step;
  if (channels_last) return;
  // Planes lie an odd number of cache lines apart, which spreads them over all sets.
  channel_step_ = (detail::round_up(elements_ * element_size(dtype_), 64) | 64) / element_size(dtype_);
  elements_ = channels_ * channel_step_;
}

/// Returns the size of the signal's copy and of a box's results together.
double PaddedBoxes::bytes() const {
  auto signal = static_cast<double>(samples_ * channels_);
  for (const Axis& axis : axes_) signal *= static_cast<double>(axis.entries(axis.size));
  const auto results = static_cast<double>(positions() * operands_.result.shape[2]);
  return (signal + results) * static_cast<double>(element_size(dtype_));
}

/// Samples go first, since they share no margins. The last axis stays the longest, since lines are copied whole.
bool PaddedBoxes::shrink() {
  if (samples_ > 1) {
    samples_ = smaller(samples_, operands_.result.shape[0]);
    return true;
  }
  Axis& outer = axes_[0].size > axes_[1].size ? axes_[0] : axes_[1];
  Axis& axis = outer.size == 1 || axes_[2].size > 16 * outer.size ? axes_[2] : outer;
  if (axis.size == 1) return false;
  axis.size = smaller(axis.size, axis.result);
  return true;
}

/// In place, each set of positions that meet the padding alike leaves its last group of rows half empty.
bool PaddedBoxes::is_faster_in_place() const {
  const View& signal = operands_.signal;
  if (signal.dtype != dtype_ || (signal.strides[2] != 1 && channels_ > 1)) return false;
  double sets = 1;
  for (const Axis& axis : axes_) {
    // Such steps could overflow an offset.
    if (std::max({axis.stride, axis.dilation, std::abs(axis.padding)}) > axis.signal) return false;
    sets *= 1 + static_cast<double>(axis.taps - 1) / static_cast<double>(ceil_div(axis.result, axis.size));
  }
  const int64_t row_products =
      operands_.weight.count() / operands_.weight.shape[0] * detail::parts(dtype_) * detail::parts(dtype_);
  const double row_cycles = static_cast<double>(row_products) / static_cast<double>(2 * implicit_kernels(dtype_).lanes);
  constexpr double bytes_per_cycle = 3;
  return (sets - 1) * RowGroup::rows / 2 * row_cycles <
         static_cast<double>(positions() * channels_ * element_size(dtype_)) / bytes_per_cycle;
}

int64_t PaddedBoxes::count() const {
  int64_t boxes = ceil_div(operands_.result.shape[0], samples_);
  for (const Axis& axis : axes_) boxes *= ceil_div(axis.result, axis.size);
  return boxes;
}

PaddedBoxes::Box PaddedBoxes::operator[](int64_t index) const {
  Box box;
  for (int i = 2; i >= 0; --i) {
    const Range all{0, axes_[i].result};
    box.axes[i] = all.piece(index % all.pieces(axes_[i].size), axes_[i].size);
    index /= all.pieces(axes_[i].size);
  }
  box.samples = Range{0, operands_.result.shape[0]}.piece(index, samples_);
  return box;
}

int64_t PaddedBoxes::corner(const Box& box) const {
  int64_t offset = 0;
  for (int i = 0; i < 3 && in_place_; ++i) offset += axes_[i].source(box.axes[i].begin, 0) * axes_[i].step;
  return offset;
}

int64_t PaddedBoxes::position_step(int axis) const {
  const Axis& along = axes_[axis];
  return along.step * ((!in_place_ && along.is_unfolded()) || along.size == 1 ? 1 : along.stride);
}

int64_t PaddedBoxes::tap_step(int axis) const {
  const Axis& along = axes_[axis];
  return along.step * (!in_place_ && along.is_unfolded() ? along.size : along.dilation);
}

Range PaddedBoxes::taps_inside(int axis, int64_t position) const {
  const Axis& along = axes_[axis];
  return steps_inside(position * along.stride - along.padding, along.dilation, along.taps, along.signal);
}

Range PaddedBoxes::positions_inside(int axis, int64_t tap, Range positions) const {
  const Axis& along = axes_[axis];
  const int64_t first = positions.begin * along.stride + tap * along.dilation - along.padding;
  return steps_inside(first, along.stride, positions.size(), along.signal);
}

Strided PaddedBoxes::result_line(const Box& box, int64_t group, int64_t sample, int64_t z, int64_t y) const {
  const View& result = operands_.result;
  const Shape& strides = result.strides;
  const int64_t size = element_size(result.dtype);
  const int64_t offset = (box.samples.begin + sample) * strides[0] + group * strides[1] +
                         (box.axes[0].begin + z) * strides[3] + (box.axes[1].begin + y) * strides[4] +
                         box.axes[2].begin * strides[5];
  return {result.data + offset * size, result.dtype, strides[2] * size, strides[5] * size};
}

int64_t PaddedBoxes::Axis::source(int64_t first, int64_t entry) const {
  return first * stride - padding + (is_unfolded() ? entry % size * stride + entry / size * dilation : entry);
}

/// `line` is null in the padding.
void PaddedBoxes::copy_line(std::byte* line, Range positions, const Strided& target) const {
  const Axis& axis = axes_[2];
  const View& signal = operands_.signal;
  const int64_t size = element_size(signal.dtype);
  const int64_t entries = axis.entries(positions.size());
  const int64_t length = axis.is_unfolded() ? axis.size : entries;
  const int64_t step = axis.is_unfolded() ? axis.stride : 1;
  for (int64_t entry = 0; entry < entries; entry += length) {
    const int64_t first = axis.source(positions.begin, entry);
    const Range inside = line == nullptr ? Range() : steps_inside(first, step, length, axis.signal);
    if (inside.begin > 0) set_to_zero(target.at(entry, 0), channels_, inside.begin);
    if (inside.size() > 0) {
      const Strided source{line + (first + inside.begin * step) * signal.strides[5] * size, signal.dtype,
                           signal.strides[2] * size, (inside.size() > 1 ? step : 1) * signal.strides[5] * size};
      convert(source, target.at(entry + inside.begin, 0), channels_, inside.size());
    }
    if (inside.end < length) set_to_zero(target.at(entry + inside.end, 0), channels_, length - inside.end);
  }
}

const std::byte* PaddedBoxes::read_signal(const Box& box, int64_t group, std::byte* buffer) const {
  const View& signal = operands_.signal;
  const Shape& strides = signal.strides;
  const int64_t size = element_size(dtype_);
  if (in_place_) return signal.data + (box.samples.begin * strides[0] + group * strides[1]) * size;
  for (int64_t n = 0; n < box.samples.size(); ++n) {
    const int64_t sample = (box.samples.begin + n) * strides[0] + group * strides[1];
    for (int64_t i = 0; i < axes_[0].entries(box.axes[0].size()); ++i) {
      const int64_t z = axes_[0].source(box.axes[0].begin, i);
      for (int64_t j = 0; j < axes_[1].entries(box.axes[1].size()); ++j) {
        const int64_t y = axes_[1].source(box.axes[1].begin, j);
        const bool inside = z >= 0 && z < axes_[0].signal && y >= 0 && y < axes_[1].signal;
        std::byte* line =
            inside ? signal.data + (sample + z * strides[3] + y * strides[4]) * element_size(signal.dtype) : nullptr;
        std::byte* target = buffer + (n * sample_step_ + i * axes_[0].step + j * axes_[1].step) * size;
        copy_line(line, box.axes[2], {target, dtype_, channel_step_ * size, axes_[2].step * size});
      }
    }
  }
  return buffer;
}

}  // namespace argand::kernels::cpu
