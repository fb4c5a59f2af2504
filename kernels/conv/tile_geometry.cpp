#include <argand/kernels/conv/tile_geometry.hpp>

#include <algorithm>
#include <numeric>

namespace argand::kernels {

using detail::ceil_div;

bool has_overlapping_taps(const ConvProblem& problem) {
  bool overlaps = false;
  for (int axis = 0; axis < 3; ++axis) {
    const auto [stride, dilation, padding] = problem.axes[axis];
    if (stride > 1 << 10 || dilation > 1 << 16 || std::abs(padding) > 1 << 30) return false;
    overlaps = overlaps || problem.weight.shape[2 + axis] > stride / std::gcd(stride, dilation);
  }
  return overlaps;
}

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
    GridAxis& grid = axes[axis] = {std::min(dilation / common, outputs), std::min(stride / common, taps),
                                   ceil_div(taps, stride / common), 0, ceil_div(outputs, dilation / common)};
    signal_channels *= grid.phases;
    if (!computes_input) continue;
    const int64_t step = stride / common * dilation;
    const int64_t furthest = (grid.classes - 1) * stride + (grid.phases - 1) * dilation;
    grid.first_point = ceil_div(padding - furthest, step);
    grid.points = std::max<int64_t>(ceil_div(problem.input.shape[2 + axis] + padding, step) - grid.first_point, 1);
    covers_result = covers_result && grid.classes * grid.phases == step;
  }
  if (computes_input) std::swap(signal_channels, other_channels);
}

TileGeometry::TileGeometry(const ConvProblem& problem, const TileGrid& grid, const Triple& tile_lengths)
    : lengths(tile_lengths) {
  const bool reversed = problem.computed == ConvOperand::input;
  for (int axis = 0; axis < 3; ++axis) {
    const int dim = 2 + axis;
    const auto [stride, dilation, padding] = problem.axes[axis];
    const int64_t tap_step = stride / std::gcd(stride, dilation);
    const int64_t input_step = tap_step * dilation;
    const int64_t output_step = input_step / stride;
    const GridAxis& along = grid.axes[axis];
    taps[axis] = along.taps;
    kept[axis] = lengths[axis] - along.taps + 1;
    counts[axis] = along.tiles(lengths[axis]);
    const LatticeAxis input{.size = problem.input.shape[dim],
                            .byte_step = bytes_along(problem.input, dim),
                            .point_step = input_step,
                            .phases = along.phases,
                            .phase_step = dilation,
                            .origin = along.first_point * input_step - padding,
                            .class_step = stride,
                            .place_step = kept[axis] * input_step};
    const LatticeAxis output{.size = problem.output.shape[dim],
                             .byte_step = bytes_along(problem.output, dim),
                             .point_step = output_step,
                             .origin = (along.first_point - (reversed ? along.taps - 1 : 0)) * output_step,
                             .class_step = 1,
                             .place_step = kept[axis] * output_step};
    signal_axes[axis] = reversed ? output : input;
    other_axes[axis] = reversed ? input : output;
    // What no result depends on must not add to the noise.
    const int64_t size = problem.weight.shape[dim];
    const int64_t reach =
        reversed ? ceil_div(input.size + padding, stride) : problem.axes[axis].covered(output.size, size) - padding;
    signal_axes[axis].size = std::clamp<int64_t>(reach, 0, signal_axes[axis].size);

    // The data gradient is a correlation with the taps reversed, and has the phases in its result.
    const int64_t sign = reversed ? -1 : 1;
    weight_axes[axis] = {.size = size,
                         .byte_step = sign * bytes_along(problem.weight, dim),
                         .point_step = tap_step,
                         .phases = along.phases,
                         .phase_step = sign,
                         .origin = reversed ? size - 1 - (along.taps - 1) * tap_step : 0};
    if (reversed) weight_start += (size - 1) * bytes_along(problem.weight, dim);
  }
}

}  // namespace argand::kernels
