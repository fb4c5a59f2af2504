#include <argand/core/dry_run.hpp>
#include <argand/core/precision.hpp>
#include <argand/ops/activation.hpp>
#include <argand/ops/arithmetic.hpp>
#include <argand/ops/compare.hpp>
#include <argand/ops/complex.hpp>
#include <argand/ops/detail/chain_rule.hpp>
#include <argand/ops/detail/finite.hpp>
#include <argand/ops/detail/gather.hpp>
#include <argand/ops/detail/table.hpp>
#include <argand/ops/math/elementary.hpp>
#include <argand/ops/reduction.hpp>
#include <argand/tensor/creation.hpp>

#include <limits>
#include <numbers>

namespace argand {

using namespace detail;

namespace {

constexpr std::string_view needs_order = "they have no order, so take abs() or real() first";

/// An operand in the precision of the arithmetic, so that a composed gradient rounds once.
Operand wide_term(const Terms& x, std::size_t index) {
  Operand operand = x.operand(index);
  if (!operand.is_tensor()) return operand;
  return operand.tensor().to(with_domain(widened(x.grad().dtype()), is_complex(operand.tensor().dtype())));
}

Gradients log10_gradient(const Terms& x) {
  return {chain_reciprocal(chain_unrounded(x.grad(), std::numbers::log10e), x[0])};
}
constexpr Pointwise log10_op{.name = "log10",
                             .formula = Formula::Log10,
                             .yields = Yields::wide,
                             .gradient = log10_gradient,
                             .save = save_operands};

Gradients log1p_gradient(const Terms& x) { return {chain_reciprocal(x.grad(), add(wide_term(x, 0), 1))}; }
constexpr Pointwise log1p_op{.name = "log1p",
                             .formula = Formula::Log1p,
                             .yields = Yields::wide,
                             .gradient = log1p_gradient,
                             .save = save_operands};

Gradients expm1_gradient(const Terms& x) { return {chain(x.grad(), exp(wide_term(x, 0).tensor()))}; }
constexpr Pointwise expm1_op{.name = "expm1",
                             .formula = Formula::Expm1,
                             .yields = Yields::wide,
                             .gradient = expm1_gradient,
                             .save = save_operands};

/// As in kernels/math/sinc.inl, the derivative is a Taylor series near 0, where the closed form cancels. Each form gets
/// a harmless argument where the other is taken.
Gradients sinc_gradient(const Terms& terms) {
  using std::numbers::pi;
  const Tensor& z = terms[0];
  const Tensor is_near = abs(z.detach()) < 0.5;
  const Tensor near = where(is_near, z, 0);
  const Tensor t_squared = pi * pi * square(near);
  Operand brackets = 1;
  for (int k = real_dtype(z.dtype()) == f64 ? 11 : 7; k > 0; --k) {
    brackets = 1 - t_squared / (2 * k * (2 * k + 3)) * brackets;
  }
  const Tensor far = where(is_near, 1, z);
  // Whole turns come off exactly, before the product with pi rounds.
  const Tensor cosine = cos(pi * (far - 2 * round(far.detach().real() / 2)));
  return {chain(terms.grad(), where(is_near, -pi * pi / 3 * near * brackets, (cosine - sinc(far)) / far))};
}
constexpr Pointwise sinc_op{.name = "sinc", .formula = Formula::Sinc, .gradient = sinc_gradient};

/// Takes the angle of x + iy, which is formed in the precision of the arithmetic.
void run_atan2(const kernels::ElementwiseProblem& problem) {
  const Tensor z = allocate_like(*problem.outputs[0], complex_dtype(problem.arithmetic));
  kernels::elementwise(Formula::MakeComplex, {problem.inputs[1], problem.inputs[0]}, view_of(z));
  kernels::elementwise(problem.formula, {view_of(z)}, *problem.outputs[0]);
}
Gradients atan2_gradient(const Terms& x) {
  const Tensor for_both = angle_gradient(x.grad(), complex(wide_term(x, 1), wide_term(x, 0)));
  return {for_both.imag(), for_both.real()};
}
constexpr Pointwise atan2_op{.name = "atan2",
                             .formula = Formula::Angle,
                             .real_only = needs_order,
                             .gradient = atan2_gradient,
                             .save = save_operands,
                             .run = run_atan2};

constexpr Pointwise staircase(std::string_view name, Formula formula) {
  return {.name = name,
          .formula = formula,
          .real_only = needs_order,
          .gradient = [](const Terms& x) { return Gradients{chain(0, x.grad())}; },
          .save = save_nothing};
}
constexpr Pointwise floor_op = staircase("floor", Formula::Floor);
constexpr Pointwise round_op = staircase("round", Formula::Round);

template <const Pointwise& Staircase>
Tensor to_whole_numbers(const Tensor& x) {
  return is_floating(view_of(Staircase.name, x).dtype) ? pointwise<Staircase>(Staircase.name, {x}) : x.clone();
}

/// The quotient follows from the remainder, since a / b may round up to the next integer.
Gradients remainder_gradient(const Terms& x) {
  if (!x.needs(1)) return {x.grad()};
  const Operand a = wide_term(x, 0);
  const Tensor b = wide_term(x, 1).tensor();
  return {x.grad(), chain(x.grad(), round((remainder(a, b) - a) / b).detach())};
}
void save_for_divisor(const Saver& save) {
  if (save.needs(1)) save.all_inputs();
}
constexpr Pointwise remainder_op{.name = "remainder",
                                 .formula = Formula::Remainder,
                                 .keeps_integers = true,
                                 .real_only = needs_order,
                                 .gradient = remainder_gradient,
                                 .save = save_for_divisor};

/// Integers have no NaN to report a division by zero with.
void require_nonzero_divisor(std::string_view op, const Operand& divisor) {
  bool has_zero = !divisor.is_tensor() && divisor.number().integer() == 0;
  if (divisor.is_tensor() && !is_dry_run()) {
    const Tensor zero_count = sum(divisor.tensor() == 0);
    if (zero_count.device().is_cpu()) {
      has_zero = zero_count.item<int64_t>() > 0;
    } else {
      fault_unless_zero(op, zero_count, "count of zero divisors");
    }
  }
  if (has_zero) fail(op, "an integer divisor must not be 0; convert an operand to a floating dtype to get NaN");
}

/// Clamps the first operand to the second on one side, and to the end of the range on the other.
template <bool Largest>
void run_extremum(const kernels::ElementwiseProblem& problem) {
  using Integers = std::numeric_limits<int64_t>;
  const Scalar end = is_floating(problem.arithmetic) ? Scalar(Largest ? HUGE_VAL : -HUGE_VAL)
                                                     : Scalar(Largest ? Integers::max() : Integers::min());
  const kernels::Input& other = problem.inputs[1];
  kernels::elementwise(problem.formula, {problem.inputs[0], Largest ? other : end, Largest ? end : other},
                       *problem.outputs[0]);
}

/// As in PyTorch, equal operands share the cotangent, and both get all of it if one is NaN.
template <bool Largest>
Gradients extremum_gradient(const Terms& x) {
  const Tensor shared = where(eq(x.operand(0), x.operand(1)), 0.5 * x.grad(), x.grad());
  Gradients gradients(2);
  for (std::size_t i = 0; i < 2; ++i) {
    if (x.needs(i)) gradients[i] = where((Largest ? lt : gt)(x.operand(i), x.operand(1 - i)), 0, shared);
  }
  return gradients;
}

template <bool Largest>
constexpr Pointwise extremum_op{.name = Largest ? "maximum" : "minimum",
                                .formula = Formula::Clamp,
                                .keeps_integers = true,
                                .real_only = needs_order,
                                .gradient = extremum_gradient<Largest>,
                                .save = save_operands,
                                .run = run_extremum<Largest>};

/// Complex values of one modulus are not interchangeable, so the first wins a tie and takes the whole gradient.
template <bool Largest>
Tensor extremum(const Operand& a, const Operand& b) {
  constexpr std::string_view op = extremum_op<Largest>.name;
  const DType dtype = result_dtype({a, b});
  if (!is_complex(dtype)) return pointwise<extremum_op<Largest>>(op, {a, b});
  if (!a.is_tensor() && !b.is_tensor()) fail<TypeError>(op, "at least one operand must be a tensor");
  const View& one = view_of(op, (a.is_tensor() ? a : b).tensor());
  const View& another = view_of(op, (b.is_tensor() ? b : a).tensor());
  require_same_device(op, one, another);
  broadcast_shapes(op, one.shape, another.shape);

  const auto key_of = [&](const Operand& x) {
    return x.is_tensor() ? x.tensor().detach().to(widened(dtype)) : full({}, x.number(), widened(dtype), one.device);
  };
  const Tensor first = key_of(a);
  const Tensor second = key_of(b);
  const auto beyond = Largest ? gt : lt;
  const Tensor size = abs(first);
  Tensor is_beyond = beyond(abs(second), size);
  // A modulus may overflow where half of it does not.
  if (!is_known_finite(size))
    is_beyond = where(size == INFINITY, beyond(abs(second * 0.5), abs(first * 0.5)), is_beyond);
  // A modulus is infinite, and not NaN, if one part is infinite, so NaN is looked for in the parts.
  is_beyond = logical_or(is_beyond, ne(second, second));
  return where(logical_and(is_beyond, eq(first, first)), b, a);
}

}  // namespace

Tensor square(const Tensor& x) {
  const DType dtype = view_of("square", x).dtype;
  if (dtype == boolean) return x.to(i64);
  return is_floating(dtype) ? pow(x, 2) : x * x;
}

Tensor log10(const Tensor& x) { return pointwise<log10_op>("log10", {x}); }
Tensor log1p(const Tensor& x) { return pointwise<log1p_op>("log1p", {x}); }
Tensor expm1(const Tensor& x) { return pointwise<expm1_op>("expm1", {x}); }
Tensor sinc(const Tensor& x) { return pointwise<sinc_op>("sinc", {x}); }

Tensor atan2(const Operand& y, const Operand& x) { return pointwise<atan2_op>("atan2", {y, x}); }
Tensor floor(const Tensor& x) { return to_whole_numbers<floor_op>(x); }
Tensor round(const Tensor& x) { return to_whole_numbers<round_op>(x); }

Tensor remainder(const Operand& a, const Operand& b) {
  constexpr std::string_view op = "remainder";
  Tensor result = pointwise<remainder_op>(op, {a, b});
  if (!is_floating(result.dtype()) && result.numel() > 0) require_nonzero_divisor(op, b);
  return result;
}

Tensor maximum(const Operand& a, const Operand& b) { return extremum<true>(a, b); }
Tensor minimum(const Operand& a, const Operand& b) { return extremum<false>(a, b); }

}  // namespace argand

namespace argand::table {

void list_elementary(Table& table) {
  table.add("square", square, {"input"}).summarize("input times input, which is not the squared modulus.");
  table.add("log10", log10, {"input"});
  table.add("log1p", log1p, {"input"});
  table.add("expm1", expm1, {"input"});
  table.add("sinc", sinc, {"input"});
  table.add("atan2", atan2, {"input", "other"});
  table.add("floor", floor, {"input"});
  table.add("round", round, {"input"});
  table.add("remainder", remainder, {"input", "other"});
  table.add("maximum", maximum, {"input", "other"}).summarize("Complex values go by modulus; the first wins a tie.");
  table.add("minimum", minimum, {"input", "other"}).summarize("Complex values go by modulus; the first wins a tie.");
}

}  // namespace argand::table
