// Factorizations and solves have two implementations, whose costs count passes over the matrices:
//
//   "tiny"      is one kernel of ours, which keeps its matrices in shared memory
//   "cusolver"  copies them into column-major order, calls cuSOLVER or cuBLAS, and copies the results back
#include <argand/core/precision.hpp>
#include <argand/kernels/cuda/conv/conv_prices.hpp>
#include <argand/kernels/cuda/families.hpp>
#include <argand/kernels/cuda/linalg/linalg.hpp>

namespace argand::kernels::cuda {
namespace linalg {
namespace {

bool is_tiny_system(const SolveProblem& problem) { return problem.a.shape[1] <= most_tiny_order; }

bool is_tiny_factorization(const FactorProblem& problem) {
  return (problem.kind == Factorization::lu || problem.kind == Factorization::cholesky) &&
         problem.a.shape[1] <= most_tiny_order;
}

/// The estimated time in the unit of the other products, which is one call of cuBLAS. That call computes a whole tile
/// for each result, however small, while ours loads both factors of each term from shared memory.
double cost_of_tiny_product(const GemmProblem& problem) {
  const auto m = static_cast<double>(problem.c.shape[-2]);
  const auto n = static_cast<double>(problem.c.shape[-1]);
  const auto k = static_cast<double>(problem.a.shape[-1]);
  const double batch = static_cast<double>(problem.c.count()) / (m * n);
  // So few products take no longer than their launch in any kernel, and are left to cuBLAS like larger ones.
  constexpr double few = 256;
  constexpr double above_all_others = 4;
  if (batch < few) return above_all_others;

  const double bytes = m * k * element_size(problem.a.dtype) + k * n * element_size(problem.b.dtype) +
                       m * n * element_size(problem.c.dtype);
  const double flops = 2 * k * detail::parts(problem.a.dtype) * detail::parts(problem.b.dtype);
  const auto seconds = [&](double results, double price) {
    return conv_prices.launch + batch * std::max(bytes * conv_prices.byte, results * flops * price);
  };
  return seconds(m * n, conv_prices.own_flop * small_term_flops / 8) /
         seconds(product_side * product_side, conv_prices.f32_flop);
}

}  // namespace

Implementation<GemmProblem> tiny_gemm() {
  return {"tiny", plan_of<multiply_tiny, cost_of_tiny_product, is_tiny_product>};
}

}  // namespace linalg

Family<FactorProblem> factor_family() {
  return {{"tiny", plan_of<linalg::factor_tiny, 1, linalg::is_tiny_factorization>},
          {"cusolver", plan_of<linalg::factor_with_vendor, 3>}};
}

Family<SolveProblem> solve_family() {
  return {{"tiny", plan_of<linalg::solve_tiny, 1, linalg::is_tiny_system>},
          {"cusolver", plan_of<linalg::solve_with_vendor, 3>}};
}

}  // namespace argand::kernels::cuda
