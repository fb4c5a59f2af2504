#include <argand/kernels/cuda/elementwise/formula_kernel.cuh>

namespace argand::kernels::cuda {

void find_formula(const ElementwiseProblem& problem, FormulaKernel<double>& kernel) {
  kernel = find_kernel<KernelMaker<double>, double>(problem);
}

}  // namespace argand::kernels::cuda
