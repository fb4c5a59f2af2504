#include <argand/core/precision.hpp>
#include <argand/ops/compare.hpp>
#include <argand/ops/pointwise.hpp>
#include <argand/tensor/creation.hpp>

#include <limits>

namespace argand {

using namespace detail;

namespace {

constexpr std::string_view unordered = "they have no order, so take abs() or real() first";

/// The operand as a 16-bit dtype holds it, or an f16 0.1 would differ from the number 0.1.
Operand rounded(std::string_view op, const Operand& operand, DType dtype, Device device) {
  if (!is_16_bit(dtype)) return operand;
  if (!operand.is_tensor()) {
    return full({}, operand.number(), with_domain(dtype, is_complex(operand.number().dtype())), device);
  }
  return operand.tensor().detach().to(with_domain(dtype, is_complex(view_of(op, operand.tensor()).dtype)));
}

Tensor compare(std::string_view name, Formula formula, const Operand& a, const Operand& b) {
  const DType dtype = result_dtype({a, b});
  const Device device = view_of(a.is_tensor() ? a.tensor() : b.tensor()).device;
  const bool orders = formula == Formula::Less || formula == Formula::LessEqual;
  return evaluate({name, formula, Yields::boolean, true, orders ? unordered : ""},
                  {rounded(name, a, dtype, device), rounded(name, b, dtype, device)});
}

Tensor truth(std::string_view op, const Tensor& x) { return view_of(op, x).dtype == boolean ? x : ne(x, 0); }

}  // namespace

Tensor eq(const Operand& a, const Operand& b) { return compare("eq", Formula::Equal, a, b); }
Tensor ne(const Operand& a, const Operand& b) { return compare("ne", Formula::NotEqual, a, b); }
Tensor lt(const Operand& a, const Operand& b) { return compare("lt", Formula::Less, a, b); }
Tensor le(const Operand& a, const Operand& b) { return compare("le", Formula::LessEqual, a, b); }
Tensor gt(const Operand& a, const Operand& b) { return compare("gt", Formula::Less, b, a); }
Tensor ge(const Operand& a, const Operand& b) { return compare("ge", Formula::LessEqual, b, a); }

Tensor logical_and(const Tensor& a, const Tensor& b) {
  constexpr std::string_view name = "logical_and";
  return evaluate({name, Formula::Multiply, Yields::boolean, true}, {truth(name, a), truth(name, b)});
}

Tensor logical_or(const Tensor& a, const Tensor& b) {
  constexpr std::string_view name = "logical_or";
  return evaluate({name, Formula::Add, Yields::boolean, true}, {truth(name, a), truth(name, b)});
}

Tensor logical_not(const Tensor& x) { return compare("logical_not", Formula::Equal, x, 0); }

Tensor where(const Tensor& condition, const Operand& a, const Operand& b) {
  if (const DType dtype = view_of("where", condition).dtype; dtype != boolean) {
    fail<TypeError>("where", "the condition must be boolean, not {}; compare it with something", dtype);
  }
  Tensor result = evaluate({.name = "where", .formula = Formula::Where, .keeps_integers = true}, {condition, a, b});
  if (!needs_record(a.tensor(), b.tensor())) return result;
  return record_op("where", std::move(result), {a.tensor(), b.tensor()}, {condition}, [](const Backward& back) {
    const Tensor& chose_a = back.saved(0);
    return Gradients{back.needs(0) ? where(chose_a, back.grad(), 0) : Tensor(),
                     back.needs(1) ? where(chose_a, 0, back.grad()) : Tensor()};
  });
}

Tensor clamp(const Tensor& x, const std::optional<Operand>& min, const std::optional<Operand>& max) {
  if (!min && !max) fail("clamp", "at least one of min and max is needed");
  // An infinite bound would make an integer result floating.
  const bool floating = is_floating(result_dtype({x, min.value_or(0), max.value_or(0)}));
  const Scalar lowest =
      floating ? Scalar(-std::numeric_limits<double>::infinity()) : std::numeric_limits<int64_t>::min();
  const Scalar highest =
      floating ? Scalar(std::numeric_limits<double>::infinity()) : std::numeric_limits<int64_t>::max();
  return differentiable({.name = "clamp", .formula = Formula::Clamp, .keeps_integers = true, .real_only = unordered},
                        {x, min.value_or(lowest), max.value_or(highest)});
}

}  // namespace argand
