#include <argand/kernels/cuda/families.hpp>
#include <argand/kernels/linalg.hpp>

namespace argand::kernels::cuda {

Family<FactorProblem> factor_family() { return {}; }
Family<SolveProblem> solve_family() { return {}; }

}  // namespace argand::kernels::cuda
