#include <argand/kernels/cpu/backend.hpp>
#include <argand/kernels/cpu/linalg/linalg.hpp>

namespace argand::kernels::cpu {

Family<FactorProblem> factor_family() { return {{"lapack", plan_of<lapack_factor>}}; }
Family<SolveProblem> solve_family() { return {{"lapack", plan_of<lapack_solve>}}; }

}  // namespace argand::kernels::cpu
