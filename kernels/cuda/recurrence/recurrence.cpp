#include <argand/kernels/cuda/families.hpp>
#include <argand/kernels/recurrence/steps.hpp>

namespace argand::kernels::cuda {

Family<RecurrenceProblem> recurrence_family() { return {{"steps", plan_of<recur_in_steps>}}; }

}  // namespace argand::kernels::cuda
