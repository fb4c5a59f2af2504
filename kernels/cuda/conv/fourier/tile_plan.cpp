#include <argand/kernels/cuda/conv/fourier/tile_plan.hpp>
#include <argand/kernels/cuda/runtime/workspace.hpp>

#include <algorithm>
#include <optional>

namespace argand::kernels::cuda {
namespace {

using detail::ceil_div;

/// This limits the weight's spectra, or the sums of its gradient's. The check takes up to half as much again, a piece
/// takes `piece_bytes`, and the allocator rounds up.
constexpr int64_t most_weight_bytes = conv_workspace_limit / 16 * 5;

/// The kernels take cf32 or cf64 throughout, load whole elements, and count positions in 32 bits.
bool applies(const ConvProblem& problem) {
  const DType dtype = problem.weight.dtype;
  if (dtype != cf32 && dtype != cf64) return false;
  for (const View* view : {&problem.input, &problem.weight, &problem.output}) {
    if (view->dtype != dtype || !view->is_aligned(element_size(dtype))) return false;
    if (view->count() / view->shape[1] > 1 << 30) return false;
  }
  if (problem.bias && element_size(real_dtype(problem.bias.dtype)) > element_size(real_dtype(dtype))) return false;
  if (!has_overlapping_taps(problem)) return false;
  for (int axis = 0; axis < 3; ++axis) {
    const auto [stride, dilation, padding] = problem.axes[axis];
    const int64_t extent =
        std::max({problem.input.shape[2 + axis], problem.output.shape[2 + axis] * stride, std::abs(padding)});
    if (stride * dilation > 1 << 16 || extent > 1 << 28) return false;
  }
  return true;
}

/// Lists the tile lengths up to the first that covers the axis.
std::vector<int64_t> lengths_for(const GridAxis& axis, int64_t most_points) {
  if (axis.taps == 1) return {1};
  std::vector<int64_t> lengths;
  for (int64_t length = 4; length <= std::min(32 * axis.taps, most_points); length *= 2) {
    if (axis.is_worth_a_tile(length)) lengths.push_back(length);
    if (axis.fits_one_tile(length)) break;
  }
  return lengths;
}

/// These are the most tiles that one running sum of a weight gradient takes, and the most such sums that go side by
/// side.
constexpr int64_t longest_share = 128;
constexpr int64_t most_shares = 32;

std::optional<TilePlan> plan_with(const ConvProblem& problem, const TileGrid& grid, const Triple& lengths) {
  TilePlan plan{lengths, grid.samples, 1, 1};
  int64_t taps = grid.phases();
  for (int axis = 0; axis < 3; ++axis) {
    plan.tiles *= grid.axes[axis].tiles(lengths[axis]);
    taps *= grid.axes[axis].taps;
  }
  const int64_t size = element_size(problem.weight.dtype);
  const int64_t spectrum_bytes = plan.points() * size;
  if (plan.tiles > 1 << 30) return std::nullopt;
  const int64_t pairs = grid.groups * grid.signal_channels * grid.other_channels;
  const int64_t lanes = grid.groups * (grid.signal_channels + grid.other_channels);
  if (std::max(pairs, lanes) > most_weight_bytes / spectrum_bytes) return std::nullopt;

  const bool for_weight = problem.computed == ConvOperand::weight;
  const int64_t signal_phases = problem.computed == ConvOperand::input ? 1 : grid.phases();
  if (!for_weight && signal_phases * spectrum_bytes + taps * size / 2 > window_table_bytes) return std::nullopt;
  // Beside its spectra a tile has totals for each lane, levels for each chunk, and lists of its failed points.
  const int64_t least_chunk = std::min<int64_t>(8, block_spectra_bytes / 2 / spectrum_bytes);
  const int64_t levels = signal_phases * ceil_div(grid.signal_channels / signal_phases, least_chunk);
  const int64_t check_bytes = levels * spectrum_bytes + grid.phases() * (2 * plan.points() + 4);
  const int64_t tile_bytes = lanes * (spectrum_bytes + 2 * size) + (for_weight ? 0 : grid.groups * check_bytes);
  int64_t most_tiles = std::max<int64_t>(piece_bytes / tile_bytes, 1);
  if (!for_weight) {
    plan.piece_tiles = ceil_div(plan.tiles, ceil_div(plan.tiles, most_tiles));
    return plan;
  }

  const int64_t room = std::min(most_weight_bytes / (pairs * spectrum_bytes), most_shares);
  most_tiles = std::min(most_tiles, room * longest_share);
  const int64_t tiles = ceil_div(plan.tiles, ceil_div(plan.tiles, most_tiles));
  // A small weight needs more shares than that, to give a card enough sums to work on.
  constexpr int64_t wanted_sums = 1 << 19;
  const int64_t busy = std::min({wanted_sums / (pairs * plan.points()), tiles / (longest_share / 4), room});
  plan.shares = std::max(ceil_div(tiles, longest_share), busy);
  plan.piece_tiles = detail::round_up(tiles, plan.shares);
  return plan;
}

}  // namespace

std::vector<TilePlan> tile_plans(const ConvProblem& problem) {
  if (!applies(problem)) return {};
  const TileGrid grid(problem);
  const int64_t most_points = block_spectra_bytes / 2 / element_size(problem.weight.dtype);
  const std::vector<int64_t> heights = lengths_for(grid.axes[1], most_points);
  const std::vector<int64_t> widths = lengths_for(grid.axes[2], most_points);
  std::vector<TilePlan> plans;
  for (const int64_t depth : lengths_for(grid.axes[0], most_points)) {
    for (const int64_t height : heights) {
      for (const int64_t width : widths) {
        if (depth * height * width > most_points) break;
        if (const std::optional<TilePlan> plan = plan_with(problem, grid, {depth, height, width}))
          plans.push_back(*plan);
      }
    }
  }
  return plans;
}

}  // namespace argand::kernels::cuda
