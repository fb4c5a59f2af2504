#pragma once

#include <argand/core/scalar.hpp>
#include <argand/core/view.hpp>
#include <argand/kernels/math/formula_list.hpp>

#include <array>
#include <cstdint>
#include <initializer_list>
#include <span>

namespace argand::kernels {

using detail::View;

/// Names one of the element-wise formulas in kernels/math/.
enum class Formula : std::uint8_t {
#define ARGAND_ENUMERATOR(name) name,
  ARGAND_FOR_EACH_FORMULA(ARGAND_ENUMERATOR)
#undef ARGAND_ENUMERATOR
};

// These say whether a formula is in the second or the third list of math/formula_list.hpp.
#define ARGAND_IS(name) formula == Formula::name ||
constexpr bool is_network_formula(Formula formula) { return ARGAND_FOR_EACH_NETWORK_FORMULA(ARGAND_IS) false; }
constexpr bool is_math_formula(Formula formula) { return ARGAND_FOR_EACH_MATH_FORMULA(ARGAND_IS) false; }
#undef ARGAND_IS

/// An operand is a view, or a constant that travels with the call and so needs no device memory.
struct Input {
  Input() = default;
  Input(const View& elements) : view(&elements) {}
  Input(const Scalar& value) : constant(value) {}
  DType dtype() const { return view != nullptr ? view->dtype : constant.dtype(); }

  const View* view = nullptr;
  Scalar constant;
};

inline constexpr int max_inputs = 4;
inline constexpr int max_outputs = 4;
using Coefficients = std::array<double, 6>;

/// Computes outputs = formula(inputs), element by element.
///
/// Inputs broadcast to the outputs' common shape and are widened to `arithmetic` (f32, f64 or i64). A real input is
/// made complex only if the formula has no overload that takes it as it is. Results are converted as by `copy`. An
/// output may be null if it is not wanted, or be the very same view as an input.
struct ElementwiseProblem {
  Formula formula{};
  /// Whether to run the formula's gradient. The cotangent is then the first input, and each operand has an output.
  bool gradient = false;
  DType arithmetic = f32;
  std::span<const Input> inputs{};
  std::span<const View* const> outputs{};
  /// The values of the formula's data members, in order.
  Coefficients coefficients{};

  const View& first_output() const;
  /// Returns a mask in which bit i is set if input i is complex.
  unsigned complex_inputs() const;
  [[noreturn]] void fail_without_overload() const;
};

void elementwise(const ElementwiseProblem& problem);

/// Runs the common case of one output, which is computed in its own widened precision.
void elementwise(Formula formula, std::initializer_list<Input> inputs, const View& output);

}  // namespace argand::kernels
