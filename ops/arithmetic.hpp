#pragma once

#include <argand/ops/operand.hpp>

// Element-wise, with broadcasting and promotion.
namespace argand {

Tensor add(const Operand& a, const Operand& b);
Tensor sub(const Operand& a, const Operand& b);
Tensor mul(const Operand& a, const Operand& b);
/// Integers give f32.
Tensor div(const Operand& a, const Operand& b);
Tensor neg(const Tensor& x);

// Principal values.
Tensor exp(const Tensor& x);
Tensor log(const Tensor& x);
Tensor sqrt(const Tensor& x);
Tensor pow(const Operand& base, const Operand& exponent);

inline Tensor operator-(const Tensor& x) { return neg(x); }

template <class A, class B>
  requires detail::Operands<A, B>
Tensor operator+(const A& a, const B& b) {
  return argand::add(a, b);
}
template <class A, class B>
  requires detail::Operands<A, B>
Tensor operator-(const A& a, const B& b) {
  return argand::sub(a, b);
}
template <class A, class B>
  requires detail::Operands<A, B>
Tensor operator*(const A& a, const B& b) {
  return argand::mul(a, b);
}
template <class A, class B>
  requires detail::Operands<A, B>
Tensor operator/(const A& a, const B& b) {
  return argand::div(a, b);
}

}  // namespace argand
