#pragma once

#include <argand/ops/arithmetic.hpp>
#include <argand/ops/pointwise.hpp>
#include <argand/ops/reduction.hpp>

namespace argand::detail {

/// For the softmax `y` along `dim`. Zeros win in both products: an element that is masked out may have any cotangent,
/// and a line without a cotangent may be NaN.
inline Tensor softmax_gradient(const Tensor& grad, const Tensor& y, int64_t dim) {
  const auto times_y = [&](const Tensor& x) { return evaluate({"backward", Formula::MultiplyStrongZeros}, {y, x}); };
  return times_y(grad - sum(times_y(grad), dim, {.keepdim = true}));
}

}  // namespace argand::detail
