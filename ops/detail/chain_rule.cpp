#include <argand/ops/activation.hpp>
#include <argand/ops/arithmetic.hpp>
#include <argand/ops/compare.hpp>
#include <argand/ops/complex.hpp>
#include <argand/ops/detail/chain_rule.hpp>

namespace argand::detail {
namespace {

constexpr std::string_view op_name = "backward";

/// Unlike `conj`, it does not copy a real tensor.
Operand conjugated(const Operand& x) {
  if (x.is_tensor()) return is_complex(x.tensor().dtype()) ? conj(x.tensor()) : x;
  return is_complex(x.number().dtype()) ? Operand(std::conj(x.number().value())) : x;
}

/// Where either factor is 0, so is the product. The cotangent is often infinite there: that is the derivative which
/// the product's own zero kept out of the first pass.
Gradients product_gradient(const Terms& x) {
  return {x.needs(0) ? chain_strong(x.grad(), conjugated(x.operand(1))) : Tensor(),
          x.needs(1) ? chain_strong(x.operand(0), x.grad()) : Tensor()};
}

/// Runs the product, and then clears it where the second factor is 0.
void run_strong_product(const kernels::ElementwiseProblem& problem) {
  kernels::elementwise(problem);
  const View& product = *problem.outputs[0];
  kernels::Input factor = problem.inputs[1];
  if (factor.view == nullptr && factor.constant.value() != 0.0) return;
  Tensor nonzero;
  if (is_complex(factor.dtype())) {
    nonzero = allocate_like(product, boolean);
    const std::array<kernels::Input, 2> inputs = {factor, Scalar(0)};
    const std::array outputs = {&view_of(nonzero)};
    kernels::elementwise(
        {.formula = Formula::NotEqual, .arithmetic = problem.arithmetic, .inputs = inputs, .outputs = outputs});
    factor = view_of(nonzero);
  }
  kernels::elementwise(Formula::Where, {factor, product, Scalar(0)}, product);
}

constexpr Pointwise chain_op{
    .name = "chain", .formula = Formula::MultiplyConjugate, .gradient = product_gradient, .save = save_factors};

constexpr Pointwise chain_unrounded_op{.name = "chain_unrounded",
                                       .formula = Formula::MultiplyConjugate,
                                       .yields = Yields::unrounded,
                                       .gradient = product_gradient,
                                       .save = save_factors};

constexpr Pointwise chain_strong_op{.name = "chain_strong",
                                    .formula = Formula::MultiplyConjugate,
                                    .gradient = product_gradient,
                                    .save = save_factors,
                                    .run = run_strong_product};

Gradients quotient_gradient(const Terms& x) {
  const Tensor& divisor = x[1];
  return {x.needs(0) ? chain_reciprocal(x.grad(), conjugated(divisor).tensor()) : Tensor(),
          x.needs(1) ? -chain_reciprocal(chain_strong(x.context().result(), x.grad()), divisor) : Tensor()};
}

void save_argument_and_result(const Saver& save) {
  save.input(1);
  if (save.needs(1)) save.result();
}

// The gradient kernel of the logarithm is this very quotient.
constexpr Pointwise chain_reciprocal_op{.name = "chain_reciprocal",
                                        .formula = Formula::Log,
                                        .gradient = quotient_gradient,
                                        .save = save_argument_and_result,
                                        .run = run_gradient_kernel};

/// The gradients of grad conj(f'(z)) for a function f that is real on the real axis. `chain_f` gives that product, and
/// `curvature` gives f'' / f'. As multiples of f', the higher derivatives keep their digits near 0 and in both tails.
Gradients slope_gradient(const Terms& x, Tensor (*chain_f)(const Tensor&, const Tensor&),
                         Tensor (*curvature)(const Tensor&)) {
  const Tensor& z = x[1];
  return {x.needs(0) ? chain_f(x.grad(), conjugated(z).tensor()) : Tensor(),
          x.needs(1) ? chain(chain_strong(x.context().result(), x.grad()), curvature(z)) : Tensor()};
}

Gradients sigmoid_slope_gradient(const Terms& x) {
  return slope_gradient(x, chain_sigmoid, [](const Tensor& z) { return tanh(-0.5 * z); });
}
constexpr Pointwise chain_sigmoid_op{.name = "chain_sigmoid",
                                     .formula = Formula::Sigmoid,
                                     .gradient = sigmoid_slope_gradient,
                                     .save = save_argument_and_result,
                                     .run = run_gradient_kernel};

Gradients tanh_slope_gradient(const Terms& x) {
  return slope_gradient(x, chain_tanh, [](const Tensor& z) { return -2 * tanh(z); });
}
constexpr Pointwise chain_tanh_op{.name = "chain_tanh",
                                  .formula = Formula::Tanh,
                                  .gradient = tanh_slope_gradient,
                                  .save = save_argument_and_result,
                                  .run = run_gradient_kernel};

}  // namespace

Tensor chain(const OperandRef& grad, const OperandRef& derivative) {
  return pointwise<chain_op>(op_name, {grad, derivative});
}

Tensor chain_unrounded(const OperandRef& grad, const OperandRef& derivative) {
  return pointwise<chain_unrounded_op>(op_name, {grad, derivative});
}

Tensor chain_strong(const OperandRef& grad, const OperandRef& derivative) {
  return pointwise<chain_strong_op>(op_name, {grad, derivative});
}

Tensor chain_reciprocal(const Tensor& grad, const Tensor& divisor) {
  return pointwise<chain_reciprocal_op>(op_name, {grad, divisor});
}

Tensor chain_sigmoid(const Tensor& grad, const Tensor& z) { return pointwise<chain_sigmoid_op>(op_name, {grad, z}); }

Tensor chain_tanh(const Tensor& grad, const Tensor& z) { return pointwise<chain_tanh_op>(op_name, {grad, z}); }

Tensor chain_times(const Tensor& grad, const Tensor& factor) { return chain(grad, conjugated(factor)); }

Tensor abs_gradient(const Tensor& grad, const Tensor& z) { return chain_strong(sgn(z), grad); }

Tensor fused_abs_gradient(const Tensor& grad, const Tensor& z) {
  Tensor gradient = allocate_like(view_of(z), z.dtype());
  const std::array<kernels::Input, 2> inputs = {view_of(grad), view_of(z)};
  const std::array outputs = {&view_of(gradient)};
  run_gradient_kernel({.formula = Formula::Abs, .arithmetic = grad.dtype(), .inputs = inputs, .outputs = outputs});
  return gradient;
}

Tensor angle_gradient(const Tensor& grad, const Tensor& z) {
  return chain_reciprocal(complex(0, where(z == 0, 0, grad)), z);
}

}  // namespace argand::detail
