#include <argand/kernels/cpu/elementwise/formula_kernels.hpp>
#include <argand/kernels/cpu/support/caches.hpp>

#include <array>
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

#if HWY_ARCH_X86 && HWY_TARGET <= HWY_AVX2
/// This replaces the form of gates.inl, which would be half of the work of GELU. A fused multiply-add reduces a^2
/// without rounding it first, and the narrow range of `a` needs none of the special cases of `exp`.
HWY_INLINE Lanes<float> bell_curve(Lanes<float> a) {
  using L = Lanes<float>;
  // With a^2 = r - n ln 4, the result is 2^n exp(-r / 2). This sum rounds n, and has the exponent field of 2^(n + 64)
  // in its last bits. That power is never subnormal, and the series is smaller to make up for it.
  const L rounder(0x1.8p23 + 127 + 64);
  constexpr double scale = 0x1p-64;
  const L biased = fma(a * a, L(-std::numbers::log2e / 2), rounder);
  const L n = biased - rounder;
  // The head is so short that n times it is exact.
  constexpr double ln4_head = 0x1.63p0;
  const L r = fma(n, L(2 * std::numbers::ln2 - ln4_head), fma(a, a, n * L(ln4_head)));
  // The polynomial is the Chebyshev interpolant of exp(-r / 2) over [-ln 2, ln 2].
  constexpr std::array coefficients = {1.0,           -0.500000019,  0.125000001,  -0.0208330194,
                                       0.00260414706, -0.0002617227, 2.1782982e-05};
  L series(scale * coefficients.back());
  HWY_UNROLL(6)
  for (int power = 5; power >= 0; --power) series = fma(series, r, L(scale * coefficients[power]));
  const auto bits = hn::BitCast(hn::RebindToUnsigned<L::Tag>(), biased.vector);
  return series * L(hn::BitCast(L::Tag(), hn::ShiftLeft<23>(bits)));
}
#endif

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
