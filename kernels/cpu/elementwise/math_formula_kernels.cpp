#include <argand/kernels/cpu/elementwise/formula_kernels.hpp>
#include <argand/kernels/cpu/support/caches.hpp>

#include <utility>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "argand/kernels/cpu/elementwise/math_formula_kernels.cpp"
#include <hwy/foreach_target.h>

#include <argand/kernels/cpu/simd/lanes-inl.hpp>

// The loops here are not unrolled, and a call would pass its vectors through memory.
#undef ARGAND_CALLED
#define ARGAND_CALLED HWY_INLINE

HWY_BEFORE_NAMESPACE();
namespace argand::kernels::cpu::HWY_NAMESPACE {
namespace {

/// A fused multiply-add takes the nearest multiple of b off exactly, as long as the quotient has a fractional digit.
template <class T>
HWY_INLINE Lanes<T> fmod(Lanes<T> a, Lanes<T> b) {
  using L = Lanes<T>;
  const L quotient = abs(a) / abs(b);
  const L centred = fma(-L(hn::Round(quotient.vector)), abs(b), abs(a));
  const L limit(HWY_NATIVE_FMA ? 0.5 / std::numeric_limits<T>::epsilon() : 0.5);
  return patched(
      quotient < limit && abs(b) < infinity<L>(), copysign(select(centred < L(0), centred + abs(b), centred), a),
      +[](T dividend, T divisor) { return std::fmod(dividend, divisor); }, a, b);
}

/// No instruction set divides integer lanes. Dividing by 0, or the least integer by -1, would trap.
HWY_INLINE Lanes<int64_t> fmod(Lanes<int64_t> a, Lanes<int64_t> b) {
  using L = Lanes<int64_t>;
  int64_t rests[L::width];
  int64_t divisors[L::width];
  a.store(rests);
  b.store(divisors);
  for (int i = 0; i < L::width; ++i) rests[i] = divisors[i] == 0 || divisors[i] == -1 ? 0 : rests[i] % divisors[i];
  return L::load(rests);
}

template <class T>
HWY_INLINE Lanes<T> frexp(Lanes<T> x, Lanes<T>& exponent) {
  using L = Lanes<T>;
  using Limits = std::numeric_limits<T>;
  constexpr int stored_digits = Limits::digits - 1;
  const typename L::Tag numbers;
  const hn::RebindToUnsigned<typename L::Tag> bits;
  const L whole(1 / Limits::epsilon());
  const auto subnormal = x < L(Limits::min());
  const L normal = select(subnormal, x * whole, x);
  // In the last digits of `whole`, the biased exponent reads as a number.
  const auto biased = hn::BitCast(numbers, hn::ShiftRight<stored_digits>(hn::BitCast(bits, normal.vector)));
  exponent =
      L(hn::Or(biased, whole.vector)) - whole - L(Limits::max_exponent - 2) - select(subnormal, L(stored_digits), L(0));
  return hn::Or(hn::AndNot(infinity<L>().vector, normal.vector), L(0.5).vector);
}

// Instruction sets with a fused multiply-add also round in one step, so these replace the forms of math_formulas.inl.
#if HWY_NATIVE_FMA
template <class T>
HWY_INLINE Lanes<T> nearest_integer(Lanes<T> x) {
  return hn::Round(x.vector);
}
template <class T>
HWY_INLINE Lanes<T> integer_below(Lanes<T> x) {
  return hn::Floor(x.vector);
}
#endif

#include <argand/kernels/cpu/elementwise/formula_loop.inl>
#include <argand/kernels/math/math_formulas.inl>

FormulaKernel find_math_formula(const ElementwiseProblem& problem) {
  if (problem.arithmetic == f32) return find_math_kernel<KernelMaker, Lanes<float>>(problem);
  if (problem.arithmetic == f64) return find_math_kernel<KernelMaker, Lanes<double>>(problem);
  return find_math_kernel<KernelMaker, Lanes<int64_t>>(problem);
}

}  // namespace
}  // namespace argand::kernels::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace argand::kernels::cpu {

HWY_EXPORT(find_math_formula);

FormulaKernel find_math_formula_kernel(const ElementwiseProblem& problem) {
  return HWY_DYNAMIC_DISPATCH(find_math_formula)(problem);
}

}  // namespace argand::kernels::cpu
#endif
