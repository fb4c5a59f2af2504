// The CPU has two implementations of kernels/linalg.hpp, whose costs are in cycles.
//
//   lanes_solve.cpp, lanes_gemm.cpp       "lanes": solves, LU, Cholesky and products of tiny matrices
//   lane_batch.*, lane_kernels.*          their chunks of the batch, and their vector kernels
//   lapack_solve.cpp, lapack_factor.cpp   "lapack": all that the contract asks for, a matrix at a time
//   lapack_strips.*                       the work on one large matrix that threads can share
//   lapack.*, column_major.*              the library, which is opened on first use, and its layout
//   singularity.*                         whether factors show a singular or indefinite matrix, for both
#include <argand/kernels/cpu/backend.hpp>
#include <argand/kernels/cpu/linalg/lapack.hpp>
#include <argand/kernels/cpu/linalg/linalg.hpp>

namespace argand::kernels::cpu {
namespace {

/// Beyond this order, a vector of matrices outgrows the L2 cache.
constexpr int64_t most_rows_in_lanes = 64;

bool solves_in_lanes(const SolveProblem& problem) { return problem.a.shape[1] <= most_rows_in_lanes; }

bool factors_in_lanes(const FactorProblem& problem) {
  return (problem.kind == Factorization::lu || problem.kind == Factorization::cholesky) &&
         problem.a.shape[1] <= most_rows_in_lanes;
}

/// The library is opened only if it would win. If it is missing, a rival takes the problem, or else the run throws.
template <auto Run, auto Cycles, class Problem>
std::optional<Plan<Problem>> plan_with_lapack(const Problem& problem, double most_cost) {
  const double cost = Cycles(problem);
  if (cost > most_cost || (most_cost < unpriced && !Lapack::is_available())) return std::nullopt;
  return Plan<Problem>{cost, Run};
}

}  // namespace

Family<FactorProblem> factor_family() {
  return {{"lanes", plan_of<lanes_factor, lanes_factor_cycles, factors_in_lanes>},
          {"lapack", plan_with_lapack<lapack_factor, lapack_factor_cycles>}};
}

Family<SolveProblem> solve_family() {
  return {{"lanes", plan_of<lanes_solve, lanes_solve_cycles, solves_in_lanes>},
          {"lapack", plan_with_lapack<lapack_solve, lapack_solve_cycles>}};
}

}  // namespace argand::kernels::cpu
