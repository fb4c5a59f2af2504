// This kernel runs a formula. Each overload is compiled once for any strides and dtypes, and once for each size of
// number that it can load in packs.
#pragma once

#include <argand/kernels/cuda/support/power.cuh>
#include <argand/kernels/cuda/support/walk.cuh>
#include <argand/kernels/cuda/support/words.cuh>
#include <argand/kernels/elementwise.hpp>

#include <tuple>
#include <utility>

namespace argand::kernels::cuda {

#include <argand/kernels/math/overloads.inl>

inline constexpr int most_operands = max_inputs + max_outputs;

template <class T>
struct FormulaCall {
  /// The inputs come first, and then the outputs. Constants and unwanted outputs have no data.
  Elements operands[most_operands];
  Complex<T> constants[max_inputs];
  T coefficients[std::tuple_size_v<Coefficients>];
  /// An operand's bit is set if its elements are aligned words, so that both parts move at once.
  unsigned whole_elements;
  Walk<most_operands> walk;
};

/// A thread moves single elements, or a run of each operand in one instruction. The runs of the widest operands then
/// fill a pack: with the lanes' own type, or with 16-bit numbers.
enum class Access : std::uint8_t { single, packs, packs_of_16_bit };

/// Returns how many elements a thread takes.
constexpr int pack_width(Access access, int number_bytes, bool any_complex) {
  if (access == Access::single) return 1;
  return pack_bytes / (access == Access::packs ? number_bytes : 2) / (any_complex ? 2 : 1);
}

template <class T>
struct FormulaKernel {
  /// There is a kernel for each Access; only floats have the last.
  void (*run[3])(FormulaCall<T>);
  /// There is a bit for each input, and then for each output.
  unsigned complex_operands;
  int outputs;
  bool any_complex;
  bool masks;
};

template <Access How, int Width, bool IsComplex, bool Masks, class T>
ARGAND_LANE Run<T, IsComplex, Width> read_input(const FormulaCall<T>& call, int input, int64_t offset) {
  const Elements& from = call.operands[input];
  Run<T, IsComplex, Width> run;
  if constexpr (How == Access::single && IsComplex) {
    if ((call.whole_elements >> input & 1) != 0) {
      load_word(from, offset, run.numbers);
      return run;
    }
  } else if constexpr (How != Access::single) {
    if (call.walk.strides[0][input] != 0) {
      if (Masks && !IsComplex && from.part == boolean) {
        load_mask(from.data + offset, run.numbers);
      } else {
        load_word(from, offset, run.numbers);
      }
      return run;
    }
  }
  InDomain<T, IsComplex> value;
  if (from.data != nullptr) {
    load(from, offset, value);
  } else if constexpr (IsComplex) {
    value = call.constants[input];
  } else {
    value = call.constants[input].re;
  }
#pragma unroll
  for (int i = 0; i < Width; ++i) run.set(i, value);
  return run;
}

template <int I, class Z>
ARGAND_LANE Z result_at(Z only) {
  return only;
}
template <int I, class First, class... Rest>
ARGAND_LANE std::tuple_element_t<I, std::tuple<First, Rest...>> result_at(Results<First, Rest...> all) {
  if constexpr (I == 0) {
    return all.first;
  } else {
    return result_at<I - 1>(all.rest);
  }
}

template <class O, Access How, int Output, int Width>
ARGAND_LANE void write_outputs(const FormulaCall<typename O::Lane>& call, const Offsets<most_operands>& offsets,
                               const typename O::Result (&all)[Width]) {
  const Elements& to = call.operands[max_inputs + Output];
  if (to.data != nullptr) {
    constexpr bool is_complex = (O::complex_outputs >> Output & 1) != 0;
    const int64_t offset = offsets.of[max_inputs + Output];
    Run<typename O::Lane, is_complex, Width> run;
#pragma unroll
    for (int i = 0; i < Width; ++i) run.set(i, result_at<Output>(all[i]));
    if (How == Access::single && !(is_complex && (call.whole_elements >> (max_inputs + Output) & 1) != 0)) {
      store(to, offset, run.get(0));
    } else if (O::masks && O::complex_outputs == 0 && to.part == boolean) {
      store_mask(to.data + offset, run.numbers);
    } else {
      store_word(to, offset, run.numbers);
    }
  }
  if constexpr (Output + 1 < O::outputs) write_outputs<O, How, Output + 1>(call, offsets, all);
}

template <class O>
inline constexpr bool has_complex = (O::complex_inputs | O::complex_outputs) != 0;

template <class O, Access How, int Width, class... Runs>
ARGAND_LANE void apply_to_runs(const FormulaCall<typename O::Lane>& call, const Offsets<most_operands>& offsets,
                               const Runs&... inputs) {
  const auto formula = O::with_coefficients(call.coefficients);
  typename O::Result all[Width];
#pragma unroll
  for (int i = 0; i < Width; ++i) all[i] = O::apply(formula, inputs.get(i)...);
  write_outputs<O, How, 0>(call, offsets, all);
}

template <class O, Access How, std::size_t... I>
ARGAND_KERNEL formula_kernel(const __grid_constant__ FormulaCall<typename O::Lane> call) {
  constexpr int width = pack_width(How, sizeof(typename O::Lane), has_complex<O>);
#pragma unroll 1
  for (int64_t item = first_item(); item < call.walk.count; item += item_step()) {
    const Offsets<most_operands> offsets = call.walk.offsets(item);
    apply_to_runs<O, How, width>(call, offsets,
                                 read_input<How, width, O::takes_complex(I), O::masks>(call, I, offsets.of[I])...);
  }
}

template <class T>
struct KernelMaker {
  using Kernel = FormulaKernel<T>;

  template <class O>
  static Kernel make() {
    return with_inputs<O>(std::make_index_sequence<O::inputs>());
  }

  template <class O, std::size_t... I>
  static Kernel with_inputs(std::index_sequence<I...> /*inputs*/) {
    Kernel kernel{{formula_kernel<O, Access::single, I...>, formula_kernel<O, Access::packs, I...>, nullptr},
                  O::complex_inputs | O::complex_outputs << max_inputs,
                  O::outputs,
                  has_complex<O>,
                  O::masks};
    if constexpr (std::is_same_v<T, float>) kernel.run[2] = formula_kernel<O, Access::packs_of_16_bit, I...>;
    return kernel;
  }
};

/// Each lane type has a file of its own, so that they compile side by side.
void find_formula(const ElementwiseProblem& problem, FormulaKernel<float>& kernel);
void find_formula(const ElementwiseProblem& problem, FormulaKernel<double>& kernel);
void find_formula(const ElementwiseProblem& problem, FormulaKernel<int64_t>& kernel);
// The other lists of formulas have their own files too.
void find_math_formula(const ElementwiseProblem& problem, FormulaKernel<float>& kernel);
void find_math_formula(const ElementwiseProblem& problem, FormulaKernel<double>& kernel);
void find_math_formula(const ElementwiseProblem& problem, FormulaKernel<int64_t>& kernel);
void find_network_formula(const ElementwiseProblem& problem, FormulaKernel<float>& kernel);
void find_network_formula(const ElementwiseProblem& problem, FormulaKernel<double>& kernel);

}  // namespace argand::kernels::cuda
