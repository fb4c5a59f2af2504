#include <argand/kernels/cpu/backend.hpp>
#include <argand/kernels/linalg.hpp>

namespace argand::kernels::cpu {

Family<FactorProblem> factor_family() { return {}; }
Family<SolveProblem> solve_family() { return {}; }

}  // namespace argand::kernels::cpu
