#include <argand/kernels/cpu/conv/fourier/tile_grid.hpp>
#include <argand/kernels/cpu/support/caches.hpp>

namespace argand::kernels::cpu {

using detail::ceil_div;

Range points_inside(const LatticeAxis& axis, int64_t position, int64_t count) {
  const int64_t begin = position >= 0 ? 0 : std::min(count, ceil_div(-position, axis.point_step));
  if (position + (count - 1) * axis.point_step < axis.size) return {begin, count};
  return {begin, std::max(begin, ceil_div(axis.size - position, axis.point_step))};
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
    box.points[i] = points_inside(axes[i], position, counts[i]);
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
    : TileGeometry(problem, grid, tile_lengths),
      problem_(problem),
      grid_(grid),
      reversed_(problem.computed == ConvOperand::input) {
  const int64_t inputs = problem.weight.shape[1];
  const int64_t outputs = problem.weight.shape[0] / problem.groups;
  signal = {problem.input.dtype, inputs, bytes_along(problem.input, 1), {}};
  other = {problem.output.dtype, outputs, bytes_along(problem.output, 1), {}};
  weight = {problem.weight.dtype, reversed_ ? inputs : outputs, bytes_along(problem.weight, reversed_ ? 1 : 0),
            weight_axes};
  if (reversed_) std::swap(signal, other);
  signal.axes = signal_axes;
  other.axes = other_axes;
  // Unless they are the result's, the phases belong to the signal's lanes, and so to the weight's rows.
  for (LatticeAxis& axis : weight.axes) axis.phases = reversed_ ? axis.phases : 1;
  for (Lattice* lattice : {&signal, &other}) {
    lattice->tile_step = grid.axes[2].classes > 1 ? lattice->axes[2].byte_step : kept[2] * lattice->step(2);
  }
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
    if (counts[axis] > 1) place = index % counts[axis];
    if (counts[axis] > 1) index /= counts[axis];
    if (along.classes > 1) residue = place % along.classes;
    if (along.classes > 1) place /= along.classes;
    input.position[axis] = inputs.axes[axis].corner(residue, place);
    output.position[axis] = outputs.axes[axis].corner(residue, place);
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
  return {base + weight_start + signal_channel * bytes_along(view, 0),
          {weight.axes[0].origin, weight.axes[1].origin, weight.axes[2].origin}};
}

Range Tiling::taps_of(int axis, int64_t phase) const {
  const LatticeAxis& along = weight.axes[axis];
  return points_inside(along, along.origin + phase * along.phase_step, taps[axis]);
}

}  // namespace argand::kernels::cpu
