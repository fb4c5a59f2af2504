#include <argand/ops/arithmetic.hpp>
#include <argand/ops/bilinear.hpp>
#include <argand/ops/detail/composite.hpp>
#include <argand/ops/detail/table.hpp>
#include <argand/ops/detail/weighted.hpp>
#include <argand/ops/matmul.hpp>
#include <argand/ops/reduction.hpp>

namespace argand {

using namespace detail;

Tensor bilinear(const Tensor& x1, const Tensor& x2, const Tensor& weight, const Tensor& bias) {
  constexpr std::string_view op = "bilinear";
  const Shape& first = view_of(op, x1).shape;
  const Shape& second = view_of(op, x2).shape;
  const Shape& form = view_of(op, weight).shape;
  if (form.size() != 3) fail(op, "the weight must be [out, in1, in2], but has shape {}", form);
  if (first.empty() || second.empty() || first.back() != form[1] || second.back() != form[2]) {
    fail(op, "the inputs (shapes {} and {}) must end in the {} and {} features that the weight expects (shape {})",
         first, second, form[1], form[2], form);
  }
  const Shape leading = erased(first, first.size() - 1);
  if (leading != erased(second, second.size() - 1)) {
    fail(op, "the inputs may differ only in their last dimension, but have shapes {} and {}", first, second);
  }
  weighted_dtype(op, x1, weight, bias, form[0]);

  // As in PyTorch, Autocast does not lower the precision.
  const NoAutocast no_autocast;
  const Composite in(op, {x1, x2, weight, bias});
  const Tensor rows = dense(in.widen(x2), in.widen(weight).flatten(0, 1)).reshape(joined(leading, {form[0], form[1]}));
  const Tensor y = sum(rows * in.widen(x1).unsqueeze(-2), -1);
  return (bias.defined() ? y + in.widen(bias) : y).to(in.dtype());
}

}  // namespace argand

namespace argand::table {

void list_bilinear(Table& table) {
  table.add("bilinear", bilinear, {"input1", "input2", "weight", {"bias", std::nullopt}});
}

}  // namespace argand::table
