#include <argand/kernels/cuda/elementwise/formula_kernel.cuh>

namespace argand::kernels::cuda {

ARGAND_CALLED float fmod(float a, float b) { return ::fmodf(a, b); }
ARGAND_CALLED double fmod(double a, double b) { return ::fmod(a, b); }
/// The least integer divided by -1 would overflow.
ARGAND_CALLED int64_t fmod(int64_t a, int64_t b) { return b == 0 || b == -1 ? 0 : a % b; }

template <class T>
ARGAND_LANE T frexp(T x, T& exponent) {
  int power = 0;
  const T fraction = std::frexp(x, &power);
  exponent = static_cast<T>(power);
  return fraction;
}

#include <argand/kernels/math/math_formulas.inl>

void find_math_formula(const ElementwiseProblem& problem, FormulaKernel<float>& kernel) {
  kernel = find_math_kernel<KernelMaker<float>, float>(problem);
}

void find_math_formula(const ElementwiseProblem& problem, FormulaKernel<double>& kernel) {
  kernel = find_math_kernel<KernelMaker<double>, double>(problem);
}

void find_math_formula(const ElementwiseProblem& problem, FormulaKernel<int64_t>& kernel) {
  kernel = find_math_kernel<KernelMaker<int64_t>, int64_t>(problem);
}

}  // namespace argand::kernels::cuda
