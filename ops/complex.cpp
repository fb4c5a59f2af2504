#include <argand/ops/complex.hpp>
#include <argand/ops/pointwise.hpp>

namespace argand {

using namespace detail;

namespace {

constexpr std::string_view needs_real_parts = "both operands must be real";

}  // namespace

Tensor conj(const Tensor& z) {
  if (!is_complex(view_of("conj", z).dtype)) return z.clone();
  Tensor result = evaluate({"conj", Formula::Conjugate}, {z});
  if (!needs_record(z)) return result;
  return record_op("conj", std::move(result), {z}, {},
                   [](const Backward& back) { return Gradients{conj(back.grad())}; });
}

Tensor abs(const Tensor& z) {
  return differentiable({.name = "abs", .formula = Formula::Abs, .yields = Yields::real, .keeps_integers = true}, {z});
}

Tensor angle(const Tensor& z) { return differentiable({"angle", Formula::Angle, Yields::real}, {z}); }

Tensor sgn(const Tensor& z) {
  return differentiable({.name = "sgn", .formula = Formula::Sgn, .keeps_integers = true}, {z});
}

Tensor complex(const Operand& real, const Operand& imag) {
  Tensor result = evaluate(
      {.name = "complex", .formula = Formula::MakeComplex, .yields = Yields::complex, .real_only = needs_real_parts},
      {real, imag});
  if (!needs_record(real.tensor(), imag.tensor())) return result;
  return record_op("complex", std::move(result), {real.tensor(), imag.tensor()}, {},
                   [](const Backward& back) { return Gradients{back.grad().real(), back.grad().imag()}; });
}

Tensor polar(const Operand& abs, const Operand& angle) {
  return differentiable(
      {.name = "polar", .formula = Formula::Polar, .yields = Yields::complex, .real_only = needs_real_parts},
      {abs, angle});
}

}  // namespace argand
