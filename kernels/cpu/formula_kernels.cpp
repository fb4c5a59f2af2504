#include <argand/core/check.hpp>
#include <argand/kernels/cpu/formula_kernels.hpp>

#include <utility>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "argand/kernels/cpu/formula_kernels.cpp"
#include <hwy/foreach_target.h>

#include <argand/kernels/cpu/lanes-inl.hpp>

HWY_BEFORE_NAMESPACE();
namespace argand::kernels::cpu::HWY_NAMESPACE {
namespace {

template <class Z>
struct OutputsOf {
  static constexpr int count = 1;
  static constexpr unsigned complex = requires(Z z) { z.im; } ? 1 : 0;
};
template <class First, class... Rest>
struct OutputsOf<Results<First, Rest...>> {
  static constexpr int count = 1 + sizeof...(Rest);
  static constexpr unsigned complex = OutputsOf<First>::complex | OutputsOf<Results<Rest...>>::complex << 1;
};
template <class Last>
struct OutputsOf<Results<Last>> : OutputsOf<Last> {};

template <class Z>
HWY_INLINE void store_results(Z result, void* const* outputs, int64_t i) {
  store_elements(result, outputs[0], i);
}
template <class First, class... Rest>
HWY_INLINE void store_results(Results<First, Rest...> all, void* const* outputs, int64_t i) {
  store_elements(all.first, outputs[0], i);
  if constexpr (sizeof...(Rest) > 0) store_results(all.rest, outputs + 1, i);
}

template <bool Gradient, class F, class... Operands>
HWY_INLINE auto evaluate(const F& formula, Operands... operands) -> decltype(formula.gradient(operands...))
  requires Gradient
{
  return formula.gradient(operands...);
}
template <bool Gradient, class F, class... Operands>
HWY_INLINE auto evaluate(const F& formula, Operands... operands) -> decltype(formula.value(operands...))
  requires(!Gradient)
{
  return formula.value(operands...);
}

template <class F, class T, std::size_t... I>
HWY_INLINE F with_coefficients([[maybe_unused]] const Coefficients& values, std::index_sequence<I...> /*indices*/) {
  return F{{}, Lanes<T>(values[I])...};
}

template <class F, class T, bool Gradient, unsigned Complexes, std::size_t... I>
void run_formula(void* const* inputs, void* const* outputs, const Coefficients& coefficients, int64_t count) {
  const F formula = with_coefficients<F, T>(coefficients, std::make_index_sequence<F::coefficients>());
  // Local copies, or the compiler would reload the pointers after every store.
  const void* const from[] = {inputs[I]...};
  void* const to[] = {outputs[0], outputs[1], outputs[2], outputs[3]};
  for (int64_t i = 0; i < count; i += Lanes<T>::width) {
    store_results(evaluate<Gradient>(formula, load_elements < T, (Complexes >> I & 1) != 0 > (from[I], i)...), to, i);
  }
}

/// The first overload, from the mask `Complexes` on, that is complex wherever `needed` is.
template <class F, class T, bool Gradient, unsigned Complexes, std::size_t... I>
FormulaKernel find_overload(unsigned needed, std::index_sequence<I...> operands) {
  using L = Lanes<T>;
  if constexpr (requires(F f) {
                  evaluate<Gradient>(f, std::conditional_t<(Complexes >> I & 1) != 0, Complex<L>, L>()...);
                }) {
    using Outputs = OutputsOf<decltype(evaluate<Gradient>(
        std::declval<F>(), std::conditional_t<(Complexes >> I & 1) != 0, Complex<L>, L>()...))>;
    if ((needed & ~Complexes) == 0) {
      return {run_formula<F, T, Gradient, Complexes, I...>, Complexes, Outputs::complex, Outputs::count};
    }
  }
  if constexpr (std::is_floating_point_v<T> && Complexes + 1 < 1U << sizeof...(I)) {
    return find_overload<F, T, Gradient, Complexes + 1>(needed, operands);
  } else {
    return {};
  }
}

template <template <class> class F, class T>
FormulaKernel find_pass(bool gradient, unsigned needed) {
  using Typed = F<Lanes<T>>;
  if (!gradient) return find_overload<Typed, T, false, 0>(needed, std::make_index_sequence<Typed::operands>());
  if constexpr (std::is_floating_point_v<T> && Typed::operands < max_inputs) {
    return find_overload<Typed, T, true, 0>(needed, std::make_index_sequence<Typed::operands + 1>());
  } else {
    return {};
  }
}

template <template <class> class F>
FormulaKernel find_arithmetic(const ElementwiseProblem& problem, unsigned needed) {
  if (problem.arithmetic == f32) return find_pass<F, float>(problem.gradient, needed);
  if (problem.arithmetic == f64) return find_pass<F, double>(problem.gradient, needed);
  if constexpr (F<Lanes<float>>::integers) {
    return find_pass<F, int64_t>(problem.gradient, needed);
  } else {
    return {};
  }
}

FormulaKernel find_formula(const ElementwiseProblem& problem, unsigned needed) {
  switch (problem.formula) {
#define ARGAND_CASE(name) \
  case Formula::name: return find_arithmetic<name>(problem, needed);
    ARGAND_FOR_EACH_FORMULA(ARGAND_CASE)
#undef ARGAND_CASE
  }
  return {};
}

}  // namespace
}  // namespace argand::kernels::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace argand::kernels::cpu {

HWY_EXPORT(find_formula);

FormulaKernel find_formula_kernel(const ElementwiseProblem& problem) {
  unsigned needed = 0;
  for (std::size_t i = 0; i < problem.inputs.size(); ++i) needed |= is_complex(problem.inputs[i].dtype()) ? 1U << i : 0;
  const FormulaKernel kernel = HWY_DYNAMIC_DISPATCH(find_formula)(problem, needed);
  if (kernel.run == nullptr) {
    detail::fail<TypeError>("elementwise", "formula {} has no overload in {} for the complex operands {:#b}",
                            static_cast<int>(problem.formula), problem.arithmetic, needed);
  }
  return kernel;
}

}  // namespace argand::kernels::cpu
#endif
