#include <argand/kernels/cpu/caches.hpp>
#include <argand/kernels/cpu/tile_grid.hpp>

#include <numeric>

namespace argand::kernels::cpu {
namespace {

using detail::ceil_div;

int64_t bytes_along(const View& view, int dim) { return view.strides[dim] * element_size(view.dtype); }

}  // namespace

TileGrid::TileGrid(const ConvProblem& problem)
    : samples(problem.input.shape[0]),
      groups(problem.groups),
      signal_channels(problem.weight.shape[1]),
      other_channels(problem.weight.shape[0] / groups) {
  const bool computes_input = problem.computed == ConvOperand::input;
  for (int axis = 0; axis < 3; ++axis) {
    const auto [stride, dilation, padding] = problem.axes[axis];
    const int64_t common = std::gcd(stride, dilation);
    const int64_t outputs = problem.output.shape[2 + axis];
    const int64_t taps = problem.weight.shape[2 + axis];
    GridAxis& grid = axes[axis] = {std::min(dilation / common, outputs),
                                   std::min(stride / common, taps),
                                   ceil_div(taps, stride / common),
                                   {0, ceil_div(outputs, dilation / common)}};
    signal_channels *= grid.phases;
    if (!computes_input) continue;
    const int64_t step = stride / common * dilation;
    const int64_t furthest = (grid.classes - 1) * stride + (grid.phases - 1) * dilation;
    grid.points = {ceil_div(padding - furthest, step), ceil_div(problem.input.shape[2 + axis] + padding, step)};
    grid.points.end = std::max(grid.points.end, grid.points.begin + 1);
    covers_result = covers_result && grid.classes * grid.phases == step;
  }
  if (computes_input) std::swap(signal_channels, other_channels);
}

Range Lattice::Axis::inside(int64_t position, int64_t count) const {
  const int64_t begin = position >= 0 ? 0 : std::min(count, ceil_div(-position, point_step));
  if (position + (count - 1) * point_step < size) return {begin, count};
  return {begin, std::max(begin, ceil_div(size - position, point_step))};
}

Triple Lattice::phase_of(int64_t index) const {
  if (index == 0) return {};
  return {index / axes[2].phases / axes[1].phases, index / axes[2].phases % axes[1].phases, index % axes[2].phases};
}

Lattice::Box Lattice::box(const Corner& corner, int64_t phase, const Triple& counts) const {
  const Triple shifts = phase_of(phase);
  Box box{corner.base, {}};
  for (int i = 0; i < 3; ++i) {
    const int64_t position = corner.position[i] + shifts[i] * axes[i].phase_step;
    box.origin[i] = position;
    box.points[i] = axes[i].inside(position, counts[i]);
    if (box.points[i].size() > 0) box.data += (position + box.points[i].begin * axes[i].point_step) * axes[i].byte_step;
  }
  return box;
}

std::byte* Lattice::element(const Box& box, const Triple& point) const {
  std::byte* address = box.data;
  for (int axis = 0; axis < 3; ++axis) address += (point[axis] - box.points[axis].begin) * step(axis);
  return address;
}

Tiling::Tiling(const ConvProblem& problem, const TileGrid& grid, const Triple& tile_lengths)
    : lengths(tile_lengths), problem_(problem), grid_(grid), reversed_(problem.computed == ConvOperand::input) {
  const int64_t inputs = problem.weight.shape[1];
  const int64_t outputs = problem.weight.shape[0] / problem.groups;
  signal = {problem.input.dtype, inputs, bytes_along(problem.input, 1), {}};
  other = {problem.output.dtype, outputs, bytes_along(problem.output, 1), {}};
  weight = {problem.weight.dtype, reversed_ ? inputs : outputs, bytes_along(problem.weight, reversed_ ? 1 : 0), {}};
  for (int axis = 0; axis < 3; ++axis) {
    const int dim = 2 + axis;
    const auto [stride, dilation, padding] = problem.axes[axis];
    const int64_t common = std::gcd(stride, dilation);
    const GridAxis& along = grid.axes[axis];
    taps[axis] = along.taps;
    kept[axis] = lengths[axis] - along.taps + 1;
    counts_[axis] = along.classes * along.points.pieces(kept[axis]);
    signal.axes[axis] = {problem.input.shape[dim], bytes_along(problem.input, dim), stride / common * dilation,
                         along.phases, dilation};
    other.axes[axis] = {problem.output.shape[dim], bytes_along(problem.output, dim), dilation / common, 1, 0};
    weight.axes[axis] = {problem.weight.shape[dim], bytes_along(problem.weight, dim), stride / common, 1, 1};
    // What no result depends on must not add to the noise.
    int64_t& read = (reversed_ ? other : signal).axes[axis].size;
    const int64_t reach =
        reversed_ ? ceil_div(problem.input.shape[dim] + padding, stride)
                  : (problem.output.shape[dim] - 1) * stride + (problem.weight.shape[dim] - 1) * dilation + 1 - padding;
    read = std::clamp<int64_t>(reach, 0, read);
    if (!reversed_) continue;
    // The data gradient is a correlation with the taps reversed, and has the phases in its result.
    Lattice::Axis& taps_axis = weight.axes[axis];
    taps_axis = {taps_axis.size, -taps_axis.byte_step, taps_axis.point_step, along.phases, -1};
    first_tap_[axis] = taps_axis.size - 1 - (along.taps - 1) * taps_axis.point_step;
  }
  for (Lattice* lattice : {&signal, &other}) {
    lattice->tile_step = grid.axes[2].classes > 1 ? lattice->axes[2].byte_step : kept[2] * lattice->step(2);
  }
  if (reversed_) std::swap(signal, other);
  const View& result = problem.result();
  const auto bytes = [](const View& view) { return view.count() * element_size(view.dtype); };
  other.streamed =
      problem.computed != ConvOperand::weight && result.is_aligned(64) &&
      outgrows_caches(bytes(problem.input) + bytes(problem.output)) && other.channels * other.channel_step % 64 == 0 &&
      std::ranges::all_of(std::array{0, 2, 3, 4},
                          [&](int dim) { return result.shape[dim] == 1 || bytes_along(result, dim) % 64 == 0; });
}

Tiling::Corners Tiling::tile(int64_t group, int64_t index) const {
  const Lattice& inputs = reversed_ ? other : signal;
  const Lattice& outputs = reversed_ ? signal : other;
  Corner input{problem_.input.data + group * inputs.channels * inputs.channel_step, {}};
  Corner output{problem_.output.data + group * outputs.channels * outputs.channel_step, {}};
  for (int axis = 2; axis >= 0; --axis) {
    const GridAxis& along = grid_.axes[axis];
    int64_t place = 0;
    int64_t residue = 0;
    if (counts_[axis] > 1) place = index % counts_[axis];
    if (counts_[axis] > 1) index /= counts_[axis];
    if (along.classes > 1) residue = place % along.classes;
    if (along.classes > 1) place /= along.classes;
    const int64_t point = along.points.begin + place * kept[axis];
    input.position[axis] =
        residue * problem_.axes[axis].stride - problem_.axes[axis].padding + point * inputs.axes[axis].point_step;
    output.position[axis] = residue + (reversed_ ? point - along.taps + 1 : point) * outputs.axes[axis].point_step;
  }
  input.base += index * bytes_along(problem_.input, 0);
  output.base += index * bytes_along(problem_.output, 0);
  return reversed_ ? Corners{output, input, index} : Corners{input, output, index};
}

Corner Tiling::weight_row(int64_t group, int64_t signal_channel) const {
  const View& view = problem_.weight;
  std::byte* base = view.data + group * (view.shape[0] / problem_.groups) * bytes_along(view, 0);
  if (!reversed_) {
    return {base + signal_channel % signal.channels * bytes_along(view, 1),
            signal.phase_of(signal_channel / signal.channels)};
  }
  for (const Lattice::Axis& axis : weight.axes) base -= (axis.size - 1) * axis.byte_step;
  return {base + signal_channel * bytes_along(view, 0), first_tap_};
}

Range Tiling::taps_of(int axis, int64_t phase) const {
  return weight.axes[axis].inside(first_tap_[axis] + phase * weight.axes[axis].phase_step, taps[axis]);
}

}  // namespace argand::kernels::cpu
