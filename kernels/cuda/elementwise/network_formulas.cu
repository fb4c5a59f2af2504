#include <argand/kernels/cuda/elementwise/formula_kernel.cuh>

namespace argand::kernels::cuda {

#include <argand/kernels/math/network_formulas.inl>

void find_network_formula(const ElementwiseProblem& problem, FormulaKernel<float>& kernel) {
  kernel = find_network_kernel<KernelMaker<float>, float>(problem);
}

void find_network_formula(const ElementwiseProblem& problem, FormulaKernel<double>& kernel) {
  kernel = find_network_kernel<KernelMaker<double>, double>(problem);
}

}  // namespace argand::kernels::cuda
