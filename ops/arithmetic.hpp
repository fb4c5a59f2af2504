#pragma once

#include <argand/tensor/operand.hpp>

// Element-wise arithmetic. Operands broadcast, and their dtypes promote.
namespace argand {

Tensor add(const Operand& a, const Operand& b);
Tensor sub(const Operand& a, const Operand& b);
Tensor mul(const Operand& a, const Operand& b);
/// The quotient of integers is f32.
Tensor div(const Operand& a, const Operand& b);
Tensor neg(const Tensor& x);

// On complex values, these give the principal value.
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

// These write into the elements of `x`, as `copy_` does, so all its views and copies see the change. The result must
// fit its shape and be of its kind: integer, real or complex. They throw where a gradient would be needed.
const Tensor& operator+=(const Tensor& x, const Operand& y);
const Tensor& operator-=(const Tensor& x, const Operand& y);
const Tensor& operator*=(const Tensor& x, const Operand& y);
const Tensor& operator/=(const Tensor& x, const Operand& y);

}  // namespace argand
