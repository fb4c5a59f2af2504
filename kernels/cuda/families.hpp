#pragma once

#include <argand/kernels/backend.hpp>

// The families that list their own implementations, each in the folder of its contract's name.
namespace argand::kernels::cuda {

Family<FactorProblem> factor_family();
Family<SolveProblem> solve_family();
Family<ScanProblem> scan_family();
Family<SortProblem> sort_family();
Family<RecurrenceProblem> recurrence_family();
Family<AttentionProblem> attention_family();

}  // namespace argand::kernels::cuda
