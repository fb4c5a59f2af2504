#pragma once

#include <argand/tensor/operand.hpp>

#include <optional>

// Comparisons give boolean tensors. Complex values have no order: compare their abs or real.
namespace argand {

Tensor eq(const Operand& a, const Operand& b);
Tensor ne(const Operand& a, const Operand& b);
Tensor lt(const Operand& a, const Operand& b);
Tensor le(const Operand& a, const Operand& b);
Tensor gt(const Operand& a, const Operand& b);
Tensor ge(const Operand& a, const Operand& b);

// In these, anything but zero counts as true.
Tensor logical_and(const Tensor& a, const Tensor& b);
Tensor logical_or(const Tensor& a, const Tensor& b);
Tensor logical_not(const Tensor& x);

// The same for boolean masks alone, since on integers these operators would mean bitwise arithmetic.
Tensor operator&(const Tensor& a, const Tensor& b);
Tensor operator|(const Tensor& a, const Tensor& b);
Tensor operator^(const Tensor& a, const Tensor& b);
Tensor operator!(const Tensor& x);
Tensor operator~(const Tensor& x);
const Tensor& operator&=(const Tensor& x, const Tensor& y);
const Tensor& operator|=(const Tensor& x, const Tensor& y);
const Tensor& operator^=(const Tensor& x, const Tensor& y);

/// Takes `a` where the boolean `condition` holds, else `b`.
Tensor where(const Tensor& condition, const Operand& a, const Operand& b);

/// Limits real values to [min, max]. A bound that is std::nullopt does not apply.
Tensor clamp(const Tensor& x, const std::optional<Operand>& min, const std::optional<Operand>& max = std::nullopt);

template <class A, class B>
  requires detail::Operands<A, B>
Tensor operator==(const A& a, const B& b) {
  return argand::eq(a, b);
}
template <class A, class B>
  requires detail::Operands<A, B>
Tensor operator!=(const A& a, const B& b) {
  return argand::ne(a, b);
}
template <class A, class B>
  requires detail::Operands<A, B>
Tensor operator<(const A& a, const B& b) {
  return argand::lt(a, b);
}
template <class A, class B>
  requires detail::Operands<A, B>
Tensor operator<=(const A& a, const B& b) {
  return argand::le(a, b);
}
template <class A, class B>
  requires detail::Operands<A, B>
Tensor operator>(const A& a, const B& b) {
  return argand::gt(a, b);
}
template <class A, class B>
  requires detail::Operands<A, B>
Tensor operator>=(const A& a, const B& b) {
  return argand::ge(a, b);
}

}  // namespace argand
