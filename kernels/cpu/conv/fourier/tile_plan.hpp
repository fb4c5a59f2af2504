#pragma once

#include <argand/kernels/cpu/conv/fourier/tile_grid.hpp>

#include <optional>
#include <vector>

namespace argand::kernels::cpu {

/// Says how a convolution is cut into overlap-save tiles, and in which order they are worked on.
struct TilePlan {
  Triple lengths{1, 1, 1};
  /// The number of tiles that go from transform to product together, and share one reading of the weight's spectra.
  int64_t block = 1;
  /// Whether all threads work on one block at a time, rather than each on blocks of its own.
  bool shared = false;
  /// If not 0, the weight's spectra are stored with their first axis still in taps, and that axis is transformed
  /// beside the products, this many rows of `slab_vectors` at a time. It keeps large weights out of main memory.
  /// A weight gradient then has a single block.
  int64_t slab_rows = 0;
  int threads = 1;
  /// The estimated time of the busiest thread.
  double cycles = 0;
  /// The most temporary memory, with that of the accuracy check.
  int64_t workspace_bytes = 0;

  static constexpr int64_t slab_vectors = 2;
  int first_axis() const { return lengths[0] > 1 ? 0 : (lengths[1] > 1 ? 1 : 2); }
};

/// Lists the plans that fit the workspace. There are none if overlap-save does not apply.
std::vector<TilePlan> tile_plans(const ConvProblem& problem);

/// The plan with the lowest estimate, or for 16-bit activations one that is nearly as fast and needs less workspace.
/// Recent answers are remembered.
std::optional<TilePlan> best_tile_plan(const ConvProblem& problem);
/// Drops the remembered answers, which a change of the prices outdates.
void forget_tile_plans();

/// Computes the problem by tiles, and by direct sums those parts of it that fail the accuracy check or lie in a tile
/// with a NaN. Returns false, with the result undefined, if direct sums would have to do most of it.
bool run_tile_plan(const ConvProblem& problem, const TilePlan& plan);

/// The two cases of `run_tile_plan`: an output or an input, and a weight in the arithmetic type.
bool run_tiled_correlation(const ConvProblem& problem, const TilePlan& plan);
bool run_tiled_weight_gradient(const ConvProblem& problem, const TilePlan& plan);

}  // namespace argand::kernels::cpu
