// This is the CPU's FFT convolution, by overlap-save. It transforms small overlapping tiles of the signal, multiplies
// over the channels at each frequency with Gauss's 3M method, and transforms back. Each lane of a vector is a channel.
// In this folder a *tile* is always such a block of the signal, unless it is called a register tile.
//
// All transforms run forward, since with X = F(x) and W = F(conj w) the correlation of x with w is
//   conj F(conj(X) W) / points.
// The weight gradient is the same correlation, of the input with the cotangent.
//
// A transform's rounding error is small only against the loudest value in its tile. So under Accuracy::checked each
// result is compared with a model of that noise, and those that fail are computed again by direct sums.
//
//   tile_plan.*, tile_cost.*          choose the tiles' lengths and the order of the work
//   tile_grid.*                       finds the tiles in the operands (see kernels/conv/tile_geometry.hpp)
//   tile_correlation.cpp              runs the forward pass and the data gradient
//   tile_weight_gradient.cpp          runs the weight gradient
//   tile_workers.*, tile_transform.*  hold each thread's buffers, and move tiles to and from their spectra
//   tile_kernels.*                    has the vector loops, from tile_passes-inl.hpp and tile_products-inl.hpp
//   tile_check.*, gradient_check.*    check the accuracy, with weight_profile.*, tile_window.* and check_kernels.*
//   conv_repair.*                     computes the results that failed again
#include <argand/core/allocator.hpp>
#include <argand/kernels/copy.hpp>
#include <argand/kernels/cpu/backend.hpp>
#include <argand/kernels/cpu/conv/direct/conv_sparse.hpp>
#include <argand/kernels/cpu/conv/fourier/tile_plan.hpp>
#include <argand/kernels/cpu/gemm/part_balance.hpp>
#include <argand/kernels/cpu/gemm/product.hpp>

namespace argand::kernels::cpu {
namespace {

void run(const ConvProblem& problem, const TilePlan& tiles) {
  // The check's bounds are weak where a gradient is mostly zeros, so many results of the tiles would need repairs.
  const double with_repairs = problem.accuracy == Accuracy::checked ? 1.5 : 1;
  if (run_sparse_gradient(problem, with_repairs * tiles.cycles)) return;
  if (!has_lopsided_results(problem) && run_tile_plan(problem, tiles)) return;
  ConvProblem direct = problem;
  direct.accuracy = Accuracy::elementwise;
  conv(direct);
}

std::optional<Plan<ConvProblem>> plan(const ConvProblem& problem, double most_cost) {
  // No call takes less than this, which spares small problems the search for a plan.
  constexpr double least_cycles = 40'000;
  if (least_cycles > most_cost) return std::nullopt;
  const std::optional<TilePlan> tiles = best_tile_plan(problem);
  if (!tiles || tiles->cycles > most_cost) return std::nullopt;
  return Plan<ConvProblem>{std::max(tiles->cycles, least_cycles),
                           [chosen = *tiles](const ConvProblem& given) { run(given, chosen); }, tiles->workspace_bytes};
}

}  // namespace

bool run_tile_plan(const ConvProblem& problem, const TilePlan& plan) {
  if (problem.computed != ConvOperand::weight) return run_tiled_correlation(problem, plan);
  const DType dtype =
      detail::with_domain(product_arithmetic({problem.input.dtype, problem.weight.dtype, problem.output.dtype}),
                          is_complex(problem.weight.dtype));
  if (dtype == problem.weight.dtype) return run_tiled_weight_gradient(problem, plan);
  // Direct sums may be added to the gradient, which must be rounded only once.
  const detail::Buffer memory(problem.weight.count() * element_size(dtype));
  ConvProblem wide = problem;
  wide.weight = detail::dense_view(memory.data(), dtype, {}, problem.weight.shape, problem.weight.order());
  if (!run_tiled_weight_gradient(wide, plan)) return false;
  copy(wide.weight, problem.weight);
  return true;
}

Implementation<ConvProblem> fourier_conv() { return {"fourier", plan, Accuracy::checked}; }

}  // namespace argand::kernels::cpu
