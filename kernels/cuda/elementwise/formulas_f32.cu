#include <argand/kernels/cuda/elementwise/formula_kernel.cuh>

namespace argand::kernels::cuda {

void find_formula(const ElementwiseProblem& problem, FormulaKernel<float>& kernel) {
  kernel = find_kernel<KernelMaker<float>, float>(problem);
}

}  // namespace argand::kernels::cuda
