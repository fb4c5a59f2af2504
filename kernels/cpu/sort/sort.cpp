#include <argand/kernels/cpu/backend.hpp>
#include <argand/kernels/sort.hpp>

namespace argand::kernels::cpu {

Family<SortProblem> sort_family() { return {}; }

}  // namespace argand::kernels::cpu
