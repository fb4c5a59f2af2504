#include <argand/kernels/cuda/elementwise/formula_kernel.cuh>

namespace argand::kernels::cuda {

void find_formula(const ElementwiseProblem& problem, FormulaKernel<int64_t>& kernel) {
  kernel = find_kernel<KernelMaker<int64_t>, int64_t>(problem);
}

}  // namespace argand::kernels::cuda
