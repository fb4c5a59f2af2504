#include <argand/kernels/cuda/families.hpp>
#include <argand/kernels/cuda/sort/sort.hpp>

namespace argand::kernels::cuda {

Family<SortProblem> sort_family() {
  return {{"merge", plan_of<sort_lines, 2>}, {"partition", plan_of<partition_line, 1, is_partition>}};
}

}  // namespace argand::kernels::cuda
