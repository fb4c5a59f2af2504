// This loop runs a formula over packed arrays. Include it after lanes-inl.hpp, in an unnamed namespace within that of
// the instruction set.

#include <argand/kernels/math/overloads.inl>

/// Prefetches `lead` bytes after element `i`, in an array of T whose vectors are of type Z.
template <class Z, class T>
HWY_INLINE void prefetch_elements(const void* array, int64_t i, int64_t lead) {
  prefetch_ahead<sizeof(Z)>(static_cast<const T*>(array) + i * (std::is_same_v<Z, Lanes<T>> ? 1 : 2), lead);
}

template <class T, class Z>
HWY_INLINE void store_results(Z result, void* const* outputs, int64_t i, unsigned streamed, int64_t lead) {
  if ((streamed & 1) == 0) prefetch_elements<Z, T>(outputs[0], i, lead);
  store_elements(result, outputs[0], i, (streamed & 1) != 0);
}
template <class T, class First, class... Rest>
HWY_INLINE void store_results(Results<First, Rest...> all, void* const* outputs, int64_t i, unsigned streamed,
                              int64_t lead) {
  store_results<T>(all.first, outputs, i, streamed, lead);
  if constexpr (sizeof...(Rest) > 0) store_results<T>(all.rest, outputs + 1, i, streamed >> 1, lead);
}

template <class O, std::size_t... I>
HWY_INLINE void run_lanes(void* const* inputs, void* const* outputs, const Coefficients& coefficients, int64_t count,
                          unsigned streamed, int64_t lead, std::index_sequence<I...> /*inputs*/) {
  using T = Real<typename O::Lane>;
  const auto formula = O::with_coefficients(coefficients.data());
  // Local copies, or the compiler would reload the pointers after every store.
  const void* const from[] = {inputs[I]...};
  void* const to[] = {outputs[0], outputs[1], outputs[2], outputs[3]};
  for (int64_t i = 0; i < count; i += Lanes<T>::width) {
    (prefetch_elements<InDomain<Lanes<T>, O::takes_complex(I)>, T>(from[I], i, lead), ...);
    store_results<T>(O::apply(formula, load_elements<T, O::takes_complex(I)>(from[I], i)...), to, i, streamed, lead);
  }
}

template <class O>
void run_formula(void* const* inputs, void* const* outputs, const Coefficients& coefficients, int64_t count,
                 unsigned streamed, int64_t lead) {
  run_lanes<O>(inputs, outputs, coefficients, count, streamed, lead, std::make_index_sequence<O::inputs>());
}

struct KernelMaker {
  using Kernel = FormulaKernel;
  template <class O>
  static Kernel make() {
    return {run_formula<O>, O::complex_inputs, O::complex_outputs, O::outputs};
  }
};
