#pragma once

#include <argand/kernels/sort.hpp>

namespace argand::kernels::cuda {

void sort_lines(const SortProblem& problem);
/// Takes only the problems for which `is_partition` holds.
void partition_line(const SortProblem& problem);

}  // namespace argand::kernels::cuda
