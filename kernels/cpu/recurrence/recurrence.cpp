#include <argand/kernels/cpu/backend.hpp>
#include <argand/kernels/recurrence.hpp>

namespace argand::kernels::cpu {

Family<RecurrenceProblem> recurrence_family() { return {}; }

}  // namespace argand::kernels::cpu
