// Comparisons, logical operations, and the selections `where` and `clamp`.
#include <argand/core/precision.hpp>
#include <argand/ops/arithmetic.hpp>
#include <argand/ops/compare.hpp>
#include <argand/ops/detail/pointwise.hpp>
#include <argand/ops/detail/table.hpp>
#include <argand/tensor/creation.hpp>

#include <limits>

namespace argand {

using namespace detail;

namespace {

constexpr std::string_view unordered = "they have no order, so take abs() or real() first";

constexpr Pointwise predicate(std::string_view name, Formula formula, std::string_view real_only = {}) {
  return {.name = name, .formula = formula, .yields = Yields::boolean, .keeps_integers = true, .real_only = real_only};
}

constexpr Pointwise eq_op = predicate("eq", Formula::Equal);
constexpr Pointwise ne_op = predicate("ne", Formula::NotEqual);
constexpr Pointwise lt_op = predicate("lt", Formula::Less, unordered);
constexpr Pointwise le_op = predicate("le", Formula::LessEqual, unordered);
constexpr Pointwise and_op = predicate("logical_and", Formula::Multiply);
constexpr Pointwise or_op = predicate("logical_or", Formula::Add);

/// Rounds an operand to a 16-bit precision. Otherwise an f16 0.1 would differ from the number 0.1.
Tensor rounded(std::string_view op, const Operand& operand, DType precision, Device device) {
  if (!operand.is_tensor()) {
    return full({}, operand.number(), with_domain(precision, is_complex(operand.number().dtype())), device);
  }
  return operand.tensor().to(with_domain(precision, is_complex(view_of(op, operand.tensor()).dtype)));
}

template <const Pointwise& Comparison>
Tensor compare(std::string_view op, const Operand& a, const Operand& b) {
  const DType dtype = result_dtype({a, b});
  if (!is_16_bit(dtype)) return pointwise<Comparison>(op, {a, b});
  const Device device = view_of(a.is_tensor() ? a.tensor() : b.tensor()).device;
  return pointwise<Comparison>(op, {rounded(op, a, dtype, device), rounded(op, b, dtype, device)});
}

Tensor truth(std::string_view op, const Tensor& x) { return view_of(op, x).dtype == boolean ? x : ne(x, 0); }

Gradients where_gradient(const Terms& x) {
  return {Tensor(), x.needs(1) ? where(x[0], x.grad(), 0) : Tensor(), x.needs(2) ? where(x[0], 0, x.grad()) : Tensor()};
}
constexpr Pointwise where_op{.name = "where",
                             .formula = Formula::Where,
                             .keeps_integers = true,
                             .gradient = where_gradient,
                             .save = [](const Saver& save) { save.input(0); }};

/// As in PyTorch, a value that lies on a bound gets nothing if the bounds are numbers, and else shares with that bound.
Gradients clamp_gradient(const Terms& terms, bool has_low, bool has_high) {
  const Tensor& x = terms[0];
  const Operand low = terms.operand(1);
  const Operand high = terms.operand(2);
  const Tensor& grad = terms.grad();
  if (!low.is_tensor() && !high.is_tensor()) {
    const Tensor inside = has_low && has_high ? logical_and(x > low, x < high) : (has_low ? x > low : x < high);
    return {where(inside, grad, 0), {}, {}};
  }
  const Tensor are_apart = lt(low, high);
  const Tensor never = zeros({}, boolean, x.device());
  const Tensor on_low = has_low ? logical_and(x == low, are_apart) : never;
  const Tensor on_high = has_high ? logical_and(x == high, are_apart) : never;
  const Tensor half = grad * 0.5;
  const auto share = [&](std::size_t input, const Tensor& ties, const Tensor& wins) {
    return terms.needs(input) ? where(ties, half, where(wins, grad, 0)) : Tensor();
  };
  return {share(0, logical_or(on_low, on_high), logical_and(x >= low, x <= high)),
          share(1, on_low, logical_and(x < low, le(low, high))),
          share(2, on_high, logical_or(x > high, lt(high, low)))};
}

template <bool HasLow, bool HasHigh>
constexpr Pointwise clamping(std::string_view name) {
  return {.name = name,
          .formula = Formula::Clamp,
          .keeps_integers = true,
          .real_only = unordered,
          .gradient = [](const Terms& x) { return clamp_gradient(x, HasLow, HasHigh); },
          .save = save_operands};
}

// All three take both bounds. One that does not apply is the end of the range.
constexpr Pointwise clamp_op = clamping<true, true>("clamp");
constexpr Pointwise clamp_min_op = clamping<true, false>("clamp_min");
constexpr Pointwise clamp_max_op = clamping<false, true>("clamp_max");

}  // namespace

Tensor eq(const Operand& a, const Operand& b) { return compare<eq_op>("eq", a, b); }
Tensor ne(const Operand& a, const Operand& b) { return compare<ne_op>("ne", a, b); }
Tensor lt(const Operand& a, const Operand& b) { return compare<lt_op>("lt", a, b); }
Tensor le(const Operand& a, const Operand& b) { return compare<le_op>("le", a, b); }
Tensor gt(const Operand& a, const Operand& b) { return compare<lt_op>("gt", b, a); }
Tensor ge(const Operand& a, const Operand& b) { return compare<le_op>("ge", b, a); }

Tensor logical_and(const Tensor& a, const Tensor& b) {
  constexpr std::string_view op = "logical_and";
  return pointwise<and_op>(op, {truth(op, a), truth(op, b)});
}

Tensor logical_or(const Tensor& a, const Tensor& b) {
  constexpr std::string_view op = "logical_or";
  return pointwise<or_op>(op, {truth(op, a), truth(op, b)});
}

Tensor logical_not(const Tensor& x) { return compare<eq_op>("logical_not", x, 0); }

Tensor where(const Tensor& condition, const Operand& a, const Operand& b) {
  if (const DType dtype = view_of("where", condition).dtype; dtype != boolean) {
    fail<TypeError>("where", "the condition must be boolean, not {}; compare it with something", dtype);
  }
  return pointwise<where_op>("where", {condition, a, b});
}

Tensor clamp(const Tensor& x, const std::optional<Operand>& min, const std::optional<Operand>& max) {
  constexpr std::string_view op = "clamp";
  if (!min && !max) fail(op, "at least one of min and max is needed");
  if (min && max) return pointwise<clamp_op>(op, {x, *min, *max});
  // An infinite bound would make an integer result floating.
  const bool floating = is_floating(result_dtype({x, min ? *min : *max}));
  constexpr double infinity = std::numeric_limits<double>::infinity();
  using Integers = std::numeric_limits<int64_t>;
  if (min) return pointwise<clamp_min_op>(op, {x, *min, floating ? Scalar(infinity) : Integers::max()});
  return pointwise<clamp_max_op>(op, {x, floating ? Scalar(-infinity) : Integers::min(), *max});
}

}  // namespace argand

namespace argand::table {

void list_compare(Table& table) {
  table.add("eq", eq, {"input", "other"});
  table.add("ne", ne, {"input", "other"});
  table.add("lt", lt, {"input", "other"});
  table.add("le", le, {"input", "other"});
  table.add("gt", gt, {"input", "other"});
  table.add("ge", ge, {"input", "other"});
  table.add("logical_and", logical_and, {"input", "other"});
  table.add("logical_or", logical_or, {"input", "other"});
  table.add("logical_not", logical_not, {"input"});
  table.add("where", where, {"condition", "input", "other"});
  table.add("clamp", clamp, {"input", {"min", std::nullopt}, {"max", std::nullopt}});
}

}  // namespace argand::table
