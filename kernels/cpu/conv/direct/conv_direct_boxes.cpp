#include <argand/kernels/cpu/conv/direct/conv_direct_boxes.hpp>

#include <cstring>

namespace argand::kernels::cpu {
namespace {

using detail::ceil_div;
using detail::parts;

constexpr int64_t most_prefetched_bytes = 256 << 10;

/// The dimension of an activation that each axis of a box runs along.
constexpr std::array dims = {0, 3, 4, 5};

/// Does what `convert` does for a sheet, along its channels or along its positions.
void convert_sheet(const Sheet& from, const Sheet& to, bool along_channels) {
  const auto [lines, positions, channels] = from.sizes;
  const auto is_even = [&](const Sheet& sheet) { return sheet.steps[0] == sheet.sizes[1] * sheet.steps[1]; };
  const int64_t together = is_even(from) && is_even(to) ? lines : 1;
  for (int64_t line = 0; line < lines; line += together) {
    const Strided source{from.data + line * from.steps[0], from.dtype, from.steps[2], from.steps[1]};
    const Strided target{to.data + line * to.steps[0], to.dtype, to.steps[2], to.steps[1]};
    along_channels ? convert(source, target, channels, together * positions)
                   : convert(source.transposed(), target.transposed(), together * positions, channels);
  }
}

bool is_channels_last(const Sheet& sheet) { return sheet.steps[2] <= sheet.steps[1]; }

}  // namespace

Boxes::Boxes(const Correlation& correlation, int64_t positions, int64_t numbers) {
  for (int i = 0; i < 4; ++i) {
    Axis& axis = axes[i];
    if (i > 0) axis = {{correlation.axes[i - 1], correlation.weight.shape[dims[i]]}};
    axis.size = correlation.result.shape[dims[i]];
    axis.side = std::min(axis.size, positions);
    if (axis.size == 1) axis.stride = 1;
    if (axis.taps == 1) axis.dilation = 1;
  }
  // Cuts where that copies least twice. The start of a line costs about as much as a margin.
  const auto room = [&](const Axis& axis) {
    if (axis.side == 1) return 0.0;
    const double overhead = &axis == &axes[3] ? 12 : 0.01;
    return static_cast<double>(axis.side) / (static_cast<double>(axis.margin()) + overhead);
  };
  for (lay_out();; lay_out()) {
    const int64_t volume = axes[0].side * axes[1].side * axes[2].side * axes[3].side;
    if (volume == 1 || (volume <= positions && signal_step <= numbers)) break;
    Axis& widest = *std::ranges::max_element(axes, {}, room);
    widest.side = ceil_div(widest.side, 2);
  }
}

void Boxes::lay_out() {
  int64_t volume = 1;
  int64_t runs = 1;
  for (int i = 3; i >= 0; --i) {
    Axis& axis = axes[i];
    axis.choose_runs(axis.side);
    axis.pitch = volume;
    volume *= axis.side + axis.margin();
    runs *= axis.runs;
  }
  // An odd number of cache lines keeps the planes from evicting each other.
  result_step = detail::round_up(volume, widest_vector) | widest_vector;
  signal_step = runs * result_step | widest_vector;
}

int64_t Boxes::count() const {
  int64_t boxes = 1;
  for (const Axis& axis : axes) boxes *= ceil_div(axis.size, axis.side);
  return boxes;
}

Box Boxes::operator[](int64_t index) const {
  Box box;
  for (int i = 3; i >= 0; --i) {
    const Range all{0, axes[i].size};
    box[i] = all.piece(index % all.pieces(axes[i].side), axes[i].side);
    index /= all.pieces(axes[i].side);
  }
  return box;
}

detail::RecycledVector<int64_t> Boxes::offsets(int64_t planes, int64_t step) const {
  detail::RecycledVector<int64_t> all(planes * axes[1].taps * axes[2].taps * axes[3].taps);
  int64_t known = 1;
  int64_t run_step = result_step;
  const auto repeat = [&](int64_t copy, int64_t offset) {
    for (int64_t k = 0; k < known; ++k) all[copy * known + k] = all[k] + offset;
  };
  for (int i = 3; i > 0; --i) {
    const Axis& axis = axes[i];
    for (int64_t tap = 1; tap < axis.taps; ++tap) repeat(tap, axis.offset(tap, run_step, axis.pitch));
    known *= axis.taps;
    run_step *= axis.runs;
  }
  for (int64_t plane = 1; plane < planes; ++plane) repeat(plane, plane * step);
  return all;
}

void Boxes::cover(const Box& box, int64_t lanes, detail::RecycledVector<int64_t>& starts) const {
  starts.clear();
  int64_t next = 0;
  for (int64_t n = 0; n < box[0].size(); ++n) {
    for (int64_t z = 0; z < box[1].size(); ++z) {
      for (int64_t y = 0; y < box[2].size(); ++y) {
        const int64_t line = n * axes[0].pitch + z * axes[1].pitch + y * axes[2].pitch;
        for (next = std::max(next, line & -lanes); next < line + box[3].size(); next += lanes) starts.push_back(next);
      }
    }
  }
}

BoxPlanes::BoxPlanes(const Boxes& boxes, const View& activations, Role role, int64_t channels, DType arithmetic)
    : axes_(boxes.axes),
      activations_(activations),
      arithmetic_(arithmetic),
      kernels_(direct_kernels(arithmetic)),
      run_step_(boxes.result_step),
      step_(role == Role::signal ? boxes.signal_step : boxes.result_step),
      bytes_(bytes(channels * parts(activations.dtype), step_, arithmetic)) {
  const bool widens = real_dtype(activations.dtype) != arithmetic;
  buffer_ =
      detail::Buffer(bytes_ + (widens ? bytes(channels * parts(activations.dtype), axes_[1].pitch, arithmetic) : 0));
  if (role == Role::signal) return;
  for (Boxes::Axis& axis : axes_) axis = {{}, axis.size, axis.side, axis.pitch};
}

int64_t BoxPlanes::bytes(int64_t planes, int64_t step, DType arithmetic) {
  return (planes * step + widest_vector) * element_size(arithmetic);  // the last vector may run over
}

/// Calls `visit(sheet, its place in the planes)` for what lies inside the tensor.
template <class Visit>
void BoxPlanes::for_each_sheet(const Box& box, Range channels, const Visit& visit) const {
  const int64_t size = element_size(activations_.dtype);
  const int64_t channel_step = activations_.strides[2] * size;
  for (int64_t run = 0; run < axes_[1].runs * axes_[2].runs * axes_[3].runs; ++run) {
    std::byte* source = activations_.data + channels.begin * channel_step;
    int64_t target = run * run_step_;
    std::array<int64_t, 4> counts{};
    std::array<int64_t, 4> steps{};
    int64_t rest = run;
    for (int i = 3; i >= 0; rest /= axes_[i--].runs) {
      const Boxes::Axis& axis = axes_[i];
      const int64_t tap = rest % axis.runs;
      const int64_t origin = axis.origin(box[i].begin, tap);
      const Range inside = axis.inside(origin, box[i].size() + axis.margin(tap), activations_.shape[dims[i]]);
      counts[i] = inside.size();
      if (counts[i] == 0) break;
      const int64_t step = activations_.strides[dims[i]] * size;
      steps[i] = counts[i] > 1 ? axis.stride * step : step;  // a stride that is never taken may be huge
      source += (origin + inside.begin * axis.stride) * step;
      target += inside.begin * axis.pitch;
    }
    for (int64_t n = 0; n < counts[0]; ++n) {
      for (int64_t z = 0; z < counts[1]; ++z) {
        const int64_t offset = target + n * axes_[0].pitch + z * axes_[1].pitch;
        visit(Sheet{source + n * steps[0] + z * steps[1],
                    activations_.dtype,
                    {counts[2], counts[3], channels.size()},
                    {steps[2], steps[3], channel_step}},
              Planes{buffer_.data() + offset * element_size(arithmetic_), step_});
      }
    }
  }
}

Sheet BoxPlanes::widened(const Sheet& sheet) const {
  const DType dtype = detail::with_domain(arithmetic_, is_complex(sheet.dtype));
  const int64_t size = element_size(dtype);
  const auto [lines, positions, channels] = sheet.sizes;
  Sheet wide{buffer_.data() + bytes_, dtype, sheet.sizes, {positions * size, size, lines * positions * size}};
  if (is_channels_last(sheet)) wide.steps = {positions * channels * size, channels * size, size};
  return wide;
}

void BoxPlanes::read(const Box& box, Range channels) {
  // Boxes with the same outline leave the same zeros standing.
  auto outline = outline_;
  for (int i = 0; i < 4; ++i) {
    const Range reach = axes_[i].reach(box[i]);
    outline[i] = {box[i].size(), std::min<int64_t>(reach.begin, 0), std::max(reach.end, activations_.shape[dims[i]])};
  }
  if (std::exchange(outline_, outline) != outline) std::memset(buffer_.data(), 0, bytes_);
  for_each_sheet(box, channels, [&](const Sheet& sheet, const Planes& planes) {
    if (real_dtype(sheet.dtype) == arithmetic_) return kernels_.split(sheet, planes, axes_[2].pitch);
    const Sheet wide = widened(sheet);
    convert_sheet(sheet, wide, is_channels_last(sheet));
    kernels_.split(wide, planes, axes_[2].pitch);
  });
}

std::span<const std::byte> BoxPlanes::memory(const Box& box) const {
  int64_t elements = activations_.shape[1] * activations_.shape[2];
  int64_t first = 0;
  int64_t last = (elements - 1) * activations_.strides[2];
  for (int i = 0; i < 4; ++i) {
    const Range reach = axes_[i].reach(box[i]);
    const Range inside{std::max<int64_t>(reach.begin, 0), std::min(reach.end, activations_.shape[dims[i]])};
    if (inside.size() <= 0) return {};
    first += inside.begin * activations_.strides[dims[i]];
    last += (inside.end - 1) * activations_.strides[dims[i]];
    elements *= inside.size();
  }
  const int64_t size = element_size(activations_.dtype);
  if (last - first + 1 != elements || elements * size > most_prefetched_bytes) return {};
  return {activations_.data + first * size, static_cast<std::size_t>(elements * size)};
}

void BoxPlanes::write(const Box& box, Range channels) const {
  for_each_sheet(box, channels, [&](const Sheet& sheet, const Planes& planes) {
    if (real_dtype(sheet.dtype) == arithmetic_) return kernels_.merge(sheet, planes, axes_[2].pitch);
    const Sheet wide = widened(sheet);
    kernels_.merge(wide, planes, axes_[2].pitch);
    convert_sheet(wide, sheet, is_channels_last(sheet));
  });
}

}  // namespace argand::kernels::cpu
