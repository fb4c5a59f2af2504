#pragma once

#include <argand/kernels/elementwise.hpp>

namespace argand::kernels::cpu {

/// A FormulaKernel runs one overload of a formula on packed arrays of its arithmetic type.
struct FormulaKernel {
  /// `count` is a multiple of `widest_vector`. Output i is written past the caches if bit i of `streamed` is set.
  /// It prefetches `lead` bytes ahead in each array.
  void (*run)(void* const* inputs, void* const* outputs, const Coefficients& coefficients, int64_t count,
              unsigned streamed, int64_t lead) = nullptr;
  /// Bit i is set if operand i is complex.
  unsigned complex_inputs = 0;
  unsigned complex_outputs = 0;
  int outputs = 0;
};

/// Returns the overload that makes the fewest real inputs complex.
FormulaKernel find_formula_kernel(const ElementwiseProblem& problem);
// These do the same for the other lists of formulas, which are compiled in files of their own.
FormulaKernel find_network_formula_kernel(const ElementwiseProblem& problem);
FormulaKernel find_math_formula_kernel(const ElementwiseProblem& problem);

}  // namespace argand::kernels::cpu
