#include <argand/kernels/cuda/families.hpp>
#include <argand/kernels/sort.hpp>

namespace argand::kernels::cuda {

Family<SortProblem> sort_family() { return {}; }

}  // namespace argand::kernels::cuda
