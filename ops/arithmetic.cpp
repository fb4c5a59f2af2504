#include <argand/ops/arithmetic.hpp>
#include <argand/ops/compare.hpp>
#include <argand/ops/detail/chain_rule.hpp>
#include <argand/ops/detail/table.hpp>

namespace argand {

using namespace detail;

namespace {

constexpr Pointwise add_op{.name = "add",
                           .formula = Formula::Add,
                           .keeps_integers = true,
                           .gradient = [](const Terms& x) { return Gradients{x.grad(), x.grad()}; },
                           .save = save_nothing};

Gradients sub_gradient(const Terms& x) { return {x.grad(), x.needs(1) ? -x.grad() : Tensor()}; }
constexpr Pointwise sub_op{.name = "sub",
                           .formula = Formula::Subtract,
                           .keeps_integers = true,
                           .gradient = sub_gradient,
                           .save = save_nothing};

constexpr Pointwise neg_op{.name = "neg",
                           .formula = Formula::Negate,
                           .keeps_integers = true,
                           .gradient = [](const Terms& x) { return Gradients{-x.grad()}; },
                           .save = save_nothing};

Gradients mul_gradient(const Terms& x) {
  Gradients gradients(2);
  for (std::size_t i = 0; i < 2; ++i) {
    if (!x.needs(i)) continue;
    const bool is_broadcast = x.context().input_shape(i) != x.grad().shape();
    gradients[i] = (is_broadcast ? chain_unrounded : chain)(x.grad(), x.operand(1 - i));
  }
  return gradients;
}
constexpr Pointwise mul_op{.name = "mul",
                           .formula = Formula::Multiply,
                           .keeps_integers = true,
                           .gradient = mul_gradient,
                           .save = save_factors};

Gradients div_gradient(const Terms& x) {
  const Tensor for_numerator = chain_reciprocal(x.grad(), x[1]);
  return {for_numerator, x.needs(1) ? -chain(for_numerator, x[0] / x[1]) : Tensor()};
}
constexpr Pointwise div_op{.name = "div", .formula = Formula::Divide, .gradient = div_gradient};

Gradients exp_gradient(const Terms& x) { return {chain(x.grad(), exp(x[0]))}; }
constexpr Pointwise exp_op{.name = "exp", .formula = Formula::Exp, .yields = Yields::wide, .gradient = exp_gradient};

Gradients log_gradient(const Terms& x) { return {chain_reciprocal(x.grad(), x[0])}; }
constexpr Pointwise log_op{.name = "log", .formula = Formula::Log, .yields = Yields::wide, .gradient = log_gradient};

Gradients sqrt_gradient(const Terms& x) { return {chain_reciprocal(x.grad(), 2 * sqrt(x[0]))}; }
constexpr Pointwise sqrt_op{.name = "sqrt", .formula = Formula::Sqrt, .gradient = sqrt_gradient};
/// It differs from sqrt only in its dtype under Autocast.
constexpr Pointwise pow_half_op{
    .name = "pow_half", .formula = Formula::Sqrt, .yields = Yields::wide, .gradient = sqrt_gradient};

Gradients square_gradient(const Terms& x) { return {chain(x.grad(), x[0] + x[0])}; }
constexpr Pointwise square_op{
    .name = "square", .formula = Formula::Square, .yields = Yields::wide, .gradient = square_gradient};

Gradients pow_gradient(const Terms& x) {
  // A negative base has a logarithm if the power is complex.
  const Tensor base = x[0].to(x.grad().dtype());
  const Tensor& exponent = x[1];
  Gradients gradients(2);
  if (x.needs(0)) gradients[0] = chain(x.grad(), chain_times(exponent, pow(base, exponent - 1)));
  if (x.needs(1)) {
    const Tensor is_constant = logical_and(base == 0, exponent.real() >= 0);
    gradients[1] = chain(x.grad(), pow(base, exponent) * log(where(is_constant, 1, base)));
  }
  return gradients;
}
constexpr Pointwise pow_op{.name = "pow", .formula = Formula::Pow, .yields = Yields::wide, .gradient = pow_gradient};

Tensor refusing_booleans(std::string_view op, Tensor result) {
  if (result.dtype() == boolean) fail<TypeError>(op, "not defined for booleans; use logical_not or !=");
  return result;
}

}  // namespace

Tensor add(const Operand& a, const Operand& b) { return pointwise<add_op>("add", {a, b}); }
Tensor sub(const Operand& a, const Operand& b) { return refusing_booleans("sub", pointwise<sub_op>("sub", {a, b})); }
Tensor neg(const Tensor& x) { return refusing_booleans("neg", pointwise<neg_op>("neg", {x})); }
Tensor mul(const Operand& a, const Operand& b) { return pointwise<mul_op>("mul", {a, b}); }
Tensor div(const Operand& a, const Operand& b) { return pointwise<div_op>("div", {a, b}); }
Tensor exp(const Tensor& x) { return pointwise<exp_op>("exp", {x}); }
Tensor log(const Tensor& x) { return pointwise<log_op>("log", {x}); }
Tensor sqrt(const Tensor& x) { return pointwise<sqrt_op>("sqrt", {x}); }

Tensor pow(const Operand& base, const Operand& exponent) {
  if (base.tensor().defined() && !exponent.is_tensor() && exponent.number().dtype() != cf64) {
    // These two are exact where exp(b log a) is not, and far faster.
    const double power = exponent.number().value().real();
    if (power == 2) return pointwise<square_op>("pow", {base});
    if (power == 0.5) return pointwise<pow_half_op>("pow", {base});
  }
  return pointwise<pow_op>("pow", {base, exponent});
}

}  // namespace argand

namespace argand::table {

void list_arithmetic(Table& table) {
  table.add("add", add, {"input", "other"});
  table.add("sub", sub, {"input", "other"});
  table.add("mul", mul, {"input", "other"});
  table.add("div", div, {"input", "other"});
  table.add("neg", neg, {"input"});
  table.add("exp", exp, {"input"});
  table.add("log", log, {"input"});
  table.add("sqrt", sqrt, {"input"});
  table.add("pow", pow, {"input", "exponent"});
}

}  // namespace argand::table
