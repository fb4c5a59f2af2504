#include <argand/ops/arithmetic.hpp>
#include <argand/ops/compare.hpp>
#include <argand/ops/finite.hpp>
#include <argand/ops/masked_products.hpp>
#include <argand/ops/matmul.hpp>
#include <argand/ops/reduction.hpp>
#include <argand/tensor/autograd.hpp>

#include <limits>

namespace argand::detail {
namespace {

/// [..., 1]: whether a row holds an infinity or a NaN.
Tensor nonfinite_rows(const Tensor& x) { return sum(x.detach() * 0, -1, {.keepdim = true}) != 0; }

/// x with zeros in these rows. The gradient passes unchanged, so that a NaN in it is not lost.
Tensor cleared(const Tensor& x, const Tensor& rows) {
  return record_op("attention", where(rows, 0, x.detach()), {x}, {},
                   [](const Backward& back) { return Gradients{back.grad()}; });
}

Tensor finite_part(const Tensor& x) { return is_known_finite(x) ? x : cleared(x, nonfinite_rows(x)); }

/// x with NaN in these rows. As a product, it also makes their cotangents NaN, but for those that are 0.
Tensor spoilt(const Tensor& x, const Tensor& rows) {
  return x * where(rows, std::numeric_limits<double>::quiet_NaN(), 1).to(real_dtype(x.dtype()));
}

}  // namespace

// A score with a factor that is not finite is not finite either. Its cotangent is then 0 or NaN, and clearing that
// factor keeps both.
Tensor masked_scores(const Tensor& a, const Tensor& b) {
  Tensor scores = matmul(a.detach(), b.detach().transpose(-2, -1));
  if (!needs_record(a, b)) return scores;
  return record_op("attention", std::move(scores), {a, b}, {a, b}, [](const Backward& back) {
    const Tensor& grad = back.grad();
    return Gradients{back.needs(0) ? matmul(grad, finite_part(back.saved(1))) : Tensor(),
                     back.needs(1) ? matmul(grad.transpose(-2, -1), finite_part(back.saved(0))) : Tensor()};
  });
}

Tensor masked_average(const Tensor& weights, const Tensor& values) {
  // A row of a softmax is NaN as a whole or not at all.
  if (is_known_finite(weights.detach().slice(-1, 0, 1)) && is_known_finite(values)) return matmul(weights, values);
  const Tensor bad_values = nonfinite_rows(values);
  const Tensor bad_weights = nonfinite_rows(weights.detach().slice(-1, 0, 1));
  const Tensor reached = matmul(weights.detach(), bad_values.to(weights.dtype())) != 0;
  return spoilt(matmul(cleared(weights, bad_weights), cleared(values, bad_values)), reached);
}

Tensor masked_projection(const Tensor& x, const Tensor& weight, const Tensor& bias) {
  if (!needs_record(weight) || is_known_finite(x)) return dense(x, weight, bias);
  const Tensor rows = nonfinite_rows(x);
  return spoilt(dense(cleared(x, rows), weight, bias), rows);
}

}  // namespace argand::detail
