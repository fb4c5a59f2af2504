#include <argand/kernels/cpu/elementwise/formula_kernels.hpp>
#include <argand/kernels/cpu/support/caches.hpp>

#include <utility>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "argand/kernels/cpu/elementwise/network_formula_kernels.cpp"
#include <hwy/foreach_target.h>

#include <argand/kernels/cpu/simd/lanes-inl.hpp>

// The loops here are not unrolled, and a call would pass its vectors through memory.
#undef ARGAND_CALLED
#define ARGAND_CALLED HWY_INLINE

HWY_BEFORE_NAMESPACE();
namespace argand::kernels::cpu::HWY_NAMESPACE {
namespace {

#include <argand/kernels/cpu/elementwise/formula_loop.inl>
#include <argand/kernels/math/network_formulas.inl>

FormulaKernel find_network_formula(const ElementwiseProblem& problem) {
  if (problem.arithmetic == f32) return find_network_kernel<KernelMaker, Lanes<float>>(problem);
  if (problem.arithmetic == f64) return find_network_kernel<KernelMaker, Lanes<double>>(problem);
  problem.fail_without_overload();
}

}  // namespace
}  // namespace argand::kernels::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace argand::kernels::cpu {

HWY_EXPORT(find_network_formula);

FormulaKernel find_network_formula_kernel(const ElementwiseProblem& problem) {
  return HWY_DYNAMIC_DISPATCH(find_network_formula)(problem);
}

}  // namespace argand::kernels::cpu
#endif
