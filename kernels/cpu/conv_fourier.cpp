// Convolution by Fourier tiles, also known as overlap-save: transform small overlapping tiles, multiply over the
// channels at each frequency, and transform back. All transforms run forward, since with X = F(x) and W = F(conj w) the
// correlation of x with w is conj F(conj(X) W) / points. The weight gradient is the same correlation, of the input with
// the cotangent.
#include <argand/core/allocator.hpp>
#include <argand/kernels/copy.hpp>
#include <argand/kernels/cpu/backend.hpp>
#include <argand/kernels/cpu/conv_cost.hpp>
#include <argand/kernels/cpu/part_balance.hpp>
#include <argand/kernels/cpu/product.hpp>
#include <argand/kernels/cpu/tile_plan.hpp>

namespace argand::kernels::cpu {
namespace {

bool supports(const ConvProblem& problem) { return best_tile_plan(problem).has_value(); }

bool pays(const ConvProblem& problem) {
  if (!is_complex(problem.input.dtype) && !is_complex(problem.output.dtype)) return false;
  const double direct = ConvCost(problem).own();
  // Small problems are spared the planning.
  if (direct < 40'000) return false;
  const std::optional<TilePlan> plan = best_tile_plan(problem);
  return plan && plan->cycles < direct;
}

void run(const ConvProblem& problem) {
  const std::optional<TilePlan> plan = best_tile_plan(problem);
  if (plan && !has_lopsided_results(problem) && run_tile_plan(problem, *plan)) return;
  ConvProblem direct = problem;
  direct.accuracy = Accuracy::elementwise;
  conv(direct);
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

Implementation<ConvProblem> fourier_conv() { return {"fourier", run, supports, pays, Accuracy::checked}; }

}  // namespace argand::kernels::cpu
