#include <argand/kernels/cuda/families.hpp>
#include <argand/kernels/recurrence.hpp>

namespace argand::kernels::cuda {

Family<RecurrenceProblem> recurrence_family() { return {}; }

}  // namespace argand::kernels::cuda
