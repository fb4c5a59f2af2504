#pragma once

#include <argand/kernels/gemm.hpp>

namespace argand::kernels::cpu {

/// The cost of the "packed" GEMM, whose register tile comes close to two multiply-adds in a cycle. A rival scales it by
/// the ratio of their times.
inline constexpr double packed_gemm_cost = 0.55;

/// Estimates the cycles that the "packed" GEMM takes for each product of a batch of small ones.
double packed_cycles_for_each(const GemmProblem& problem);

}  // namespace argand::kernels::cpu
