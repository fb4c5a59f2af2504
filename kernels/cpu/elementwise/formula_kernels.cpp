#include <argand/kernels/cpu/elementwise/formula_kernels.hpp>
#include <argand/kernels/cpu/support/caches.hpp>

#include <utility>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "argand/kernels/cpu/elementwise/formula_kernels.cpp"
#include <hwy/foreach_target.h>

#include <argand/kernels/cpu/simd/lanes-inl.hpp>

HWY_BEFORE_NAMESPACE();
namespace argand::kernels::cpu::HWY_NAMESPACE {
namespace {

#include <argand/kernels/cpu/elementwise/formula_loop.inl>

FormulaKernel find_formula(const ElementwiseProblem& problem) {
  if (problem.arithmetic == f32) return find_kernel<KernelMaker, Lanes<float>>(problem);
  if (problem.arithmetic == f64) return find_kernel<KernelMaker, Lanes<double>>(problem);
  return find_kernel<KernelMaker, Lanes<int64_t>>(problem);
}

}  // namespace
}  // namespace argand::kernels::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace argand::kernels::cpu {

HWY_EXPORT(find_formula);

FormulaKernel find_formula_kernel(const ElementwiseProblem& problem) {
  if (is_network_formula(problem.formula)) return find_network_formula_kernel(problem);
  if (is_math_formula(problem.formula)) return find_math_formula_kernel(problem);
  return HWY_DYNAMIC_DISPATCH(find_formula)(problem);
}

}  // namespace argand::kernels::cpu
#endif
