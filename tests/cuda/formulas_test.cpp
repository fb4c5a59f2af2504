// A GPU has a kernel for each overload of each formula and each way to load its operands. The conformance table holds
// the formulas to their definitions, and this holds every one of those kernels to the CPU's.
#include <argand/kernels/elementwise.hpp>
#include <argand/tensor/impl.hpp>
#include <argand/tests/cuda/comparison.hpp>
#include <argand/tests/support/guarded_memory.hpp>

#include <cmath>
#include <numbers>

// The formulas are included for their signatures alone.
namespace argand::kernels::signatures {

#define ARGAND_LANE inline
#define ARGAND_CALLED inline
template <class L>
using Real = L;
template <class L>
  requires std::is_arithmetic_v<L>
L select(bool condition, L a, L b) {
  return condition ? a : b;
}
using std::abs, std::atan2, std::copysign, std::cos, std::exp, std::expm1, std::fma, std::log, std::log1p, std::pow,
    std::sin, std::sqrt;

#include <argand/kernels/math/formulas.inl>
#include <argand/kernels/math/math_formulas.inl>
#include <argand/kernels/math/network_formulas.inl>
#include <argand/kernels/math/overloads.inl>

struct Signature {
  int inputs;
  int outputs;
  unsigned complex_inputs;
  unsigned complex_outputs;
};

struct SignatureMaker {
  using Kernel = Signature;

  template <class O>
  static Signature make() {
    return {O::inputs, O::outputs, O::complex_inputs, O::complex_outputs};
  }
};

/// One for each overload of the value, or of the gradient.
template <template <class> class Generic, class L>
std::vector<Signature> signatures_of(bool gradient) {
  std::vector<Signature> found;
  for (unsigned complexes = 0; complexes < 1U << max_inputs; ++complexes) {
    std::array<Input, max_inputs> inputs;
    for (int i = 0; i < max_inputs; ++i) {
      inputs[i] = (complexes >> i & 1) != 0 ? Scalar(std::complex<double>()) : Scalar(0.0);
    }
    try {
      const Signature signature = find_pass<SignatureMaker, Generic, L>({.gradient = gradient, .inputs = inputs});
      if (signature.complex_inputs == complexes) found.push_back(signature);
    } catch (const TypeError&) {  // NOLINT(bugprone-empty-catch): no overload takes these operands
    }
  }
  return found;
}

}  // namespace argand::kernels::signatures

namespace argand::testing {
namespace {

using kernels::Formula;
using kernels::signatures::Signature;

constexpr int64_t count = 48;

/// Floating operands stay near 1 in modulus, where the allowance for smooth functions holds.
Tensor operand(DType dtype, bool is_complex) {
  if (dtype == i64) return randint(9, {count}) - 4;
  const Tensor direction = sgn(randn({count}, is_complex ? cf64 : f64));
  return (direction * (0.5 + rand({count}, f64))).to(is_complex ? complex_dtype(dtype) : dtype);
}

/// With a `step` of 2 the operands have gaps, so they cannot be loaded in packs.
Tensors results_on(Device where, kernels::ElementwiseProblem problem, Signature signature, const Tensors& inputs,
                   DType dtype, int64_t step) {
  const auto make = [&](DType of) { return zeros({count, step}, of, where).select(1, 0); };
  Tensors operands;
  for (const Tensor& input : inputs) operands.push_back(make(input.dtype()).copy_(input));
  Tensors results;
  for (int i = 0; i < signature.outputs; ++i) {
    results.push_back(make((signature.complex_outputs >> i & 1) != 0 ? complex_dtype(dtype) : dtype));
  }
  std::vector<kernels::Input> input_views;
  for (const Tensor& input : operands) input_views.emplace_back(detail::view_of(input));
  std::vector<const detail::View*> output_views;
  for (const Tensor& result : results) output_views.push_back(&detail::view_of(result));
  problem.inputs = input_views;
  problem.outputs = output_views;
  kernels::elementwise(problem);
  return results;
}

/// Each device may be off by one rounding of the result and by 8 ε (|result| + 1), as in the conformance table.
void expect_close(const Tensor& result, const Tensor& expected, DType dtype) {
  const double rounding = dtype == f16 ? 0x1p-11 : (dtype == bf16 ? 0x1p-8 : 0);
  const double epsilon = dtype == i64 ? 0 : (dtype == f64 ? 0x1p-52 : 0x1p-23);
  const Numbers values = result.to(Device::cpu()).to(cf64).to_vector<Number>();
  const Numbers wanted = expected.to(cf64).to_vector<Number>();
  for (int64_t i = 0; i < count; ++i) {
    const double size = std::abs(wanted[i]);
    if (std::isnan(size) && std::isnan(std::abs(values[i]))) continue;
    ASSERT_LE(std::abs(values[i] - wanted[i]), 2 * (rounding * size + 8 * epsilon * (size + 1))) << "element " << i;
  }
}

void check_overload(Formula formula, bool gradient, Signature signature, DType dtype) {
  SCOPED_TRACE(::testing::Message() << (gradient ? "the gradient in " : "the value in ") << dtype
                                    << ", with the complex inputs " << signature.complex_inputs);
  const kernels::ElementwiseProblem problem = {.formula = formula,
                                               .gradient = gradient,
                                               .arithmetic = dtype == f16 || dtype == bf16 ? f32 : dtype,
                                               .coefficients = {0.75, 0.125}};
  Tensors inputs;
  for (int i = 0; i < signature.inputs; ++i) inputs.push_back(operand(dtype, (signature.complex_inputs >> i & 1) != 0));
  const Tensors expected = results_on(Device::cpu(), problem, signature, inputs, dtype, 1);
  for (const int64_t step : {1, 2}) {
    const Tensors results = results_on(device(), problem, signature, inputs, dtype, step);
    for (int i = 0; i < signature.outputs; ++i) expect_close(results[i], expected[i], dtype);
  }
}

template <template <class> class Generic>
void check_formula(Formula formula) {
  using kernels::signatures::signatures_of;
  const GuardedMemory guarded;
  ASSERT_FALSE((signatures_of<Generic, double>(false).empty()));
  for (const bool gradient : {false, true}) {
    for (const Signature signature : signatures_of<Generic, double>(gradient)) {
      for (const DType dtype : {f16, bf16, f32, f64}) check_overload(formula, gradient, signature, dtype);
    }
  }
  if constexpr (Generic<double>::integers) {
    for (const Signature signature : signatures_of<Generic, int64_t>(false))
      check_overload(formula, false, signature, i64);
  }
}

#define ARGAND_TEST_FORMULA(name) \
  TEST(GpuFormulas, name) { check_formula<kernels::signatures::name>(Formula::name); }
ARGAND_FOR_EACH_FORMULA(ARGAND_TEST_FORMULA)

}  // namespace
}  // namespace argand::testing
