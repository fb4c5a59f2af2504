#pragma once

#include <argand/kernels/gemm.hpp>
#include <argand/kernels/linalg.hpp>

namespace argand::kernels {
template <class Problem>
struct Implementation;
}  // namespace argand::kernels

// The GPU's ways to factorize, solve, and multiply tiny matrices. linalg.cpp gives their names and costs.
namespace argand::kernels::cuda::linalg {

/// The most rows that our own solves and factorizations take.
inline constexpr int most_tiny_order = 32;

/// Whether a system's matrix can be found singular.
inline bool has_pivots_to_check(const SolveProblem& problem) {
  return problem.form == MatrixForm::general || (problem.form != MatrixForm::lu_factors && !problem.unit_diagonal);
}

void solve_tiny(const SolveProblem& problem);
/// Takes LU and Cholesky factorizations.
void factor_tiny(const FactorProblem& problem);

void solve_with_vendor(const SolveProblem& problem);
void factor_with_vendor(const FactorProblem& problem);

bool is_tiny_product(const GemmProblem& problem);
void multiply_tiny(const GemmProblem& problem);
Implementation<GemmProblem> tiny_gemm();

}  // namespace argand::kernels::cuda::linalg
