#pragma once

#include <argand/core/precision.hpp>
#include <argand/ops/complex.hpp>
#include <argand/ops/matmul.hpp>

namespace argand::detail {

/// Converts to the precision of `model`, and keeps the domain.
inline Tensor with_precision_of(const Tensor& model, const Tensor& x) {
  return x.to(with_domain(model.dtype(), is_complex(x.dtype())));
}

/// The product of complex states [..., rows, S] and transposed weights [..., outputs, S]. If `is_real`, it is only the
/// real part, which takes half the work.
inline Tensor read_out(const Tensor& states, const Tensor& weights, bool is_real) {
  if (!is_real) return matmul(states, weights.transpose(-2, -1));
  return matmul(view_as_real(states).flatten(-2), view_as_real(conj(weights)).flatten(-2).transpose(-2, -1));
}

}  // namespace argand::detail
