#include <argand/core/capture.hpp>
#include <argand/core/dry_run.hpp>
#include <argand/core/precision.hpp>
#include <argand/ops/arithmetic.hpp>
#include <argand/ops/compare.hpp>
#include <argand/ops/complex.hpp>
#include <argand/ops/detail/pointwise.hpp>
#include <argand/ops/detail/reduced_dims.hpp>
#include <argand/ops/detail/table.hpp>
#include <argand/ops/math/predicates.hpp>
#include <argand/ops/reduction.hpp>

#include <limits>

namespace argand {

using namespace detail;

namespace {

/// Gives |a - b| in f64 for i64 operands. Rounding them first would hide a small difference between large ones, and
/// subtracting them first would wrap a large one around.
Tensor integer_distance(const Tensor& a, const Tensor& b) {
  const Tensor rough = abs(a.to(f64) - b.to(f64));
  return where(rough < 0x1p62, abs(a - b), rough);
}

Tensor closeness(std::string_view op, const Tensor& a, const Tensor& b, const CloseOptions& options) {
  require_same_device(op, view_of(op, a), view_of(op, b));
  broadcast_shapes(op, a.shape(), b.shape());
  if (!(options.rtol >= 0 && options.atol >= 0)) {
    fail(op, "rtol and atol must not be negative or NaN, but are {} and {}", options.rtol, options.atol);
  }
  const DType dtype = result_dtype({a, b});
  // A 0-dimensional operand is first rounded to the other's precision, as it is in a comparison.
  const Tensor x = a.detach().to(dtype).to(widened(dtype));
  const Tensor y = b.detach().to(dtype).to(widened(dtype));
  const Tensor distance = is_floating(dtype) ? abs(x - y) : integer_distance(x, y);
  const Tensor allowed = options.atol + abs(options.rtol * (is_floating(dtype) ? y : y.to(f64)));
  // An infinite distance is never allowed.
  const double largest =
      distance.dtype() == f64 ? std::numeric_limits<double>::max() : std::numeric_limits<float>::max();
  const Tensor is_close = logical_or(x == y, distance <= clamp(allowed, std::nullopt, largest));
  return options.equal_nan ? logical_or(is_close, logical_and(isnan(x), isnan(y))) : is_close;
}

}  // namespace

Tensor isnan(const Tensor& x) {
  view_of("isnan", x);  // It throws if x is undefined.
  return ne(x, x);
}

Tensor isfinite(const Tensor& x) {
  view_of("isfinite", x);
  // Only infinity and NaN survive a product with 0, as NaN.
  return x.detach() * 0 == 0;
}

Tensor isclose(const Tensor& a, const Tensor& b, const CloseOptions& options) {
  return closeness("isclose", a, b, options);
}

bool allclose(const Tensor& a, const Tensor& b, const CloseOptions& options) {
  const Tensor close = closeness("allclose", a, b, options);
  detail::refuse_capture("allclose", close.device(), "an answer for the host");
  return is_dry_run() || all(close).item<bool>();
}

Tensor any(const Tensor& x, const Dims& dims, const ReduceOptions& options) {
  ReducedDims::of("any", x, dims, options.keepdim);  // It throws for a bad dimension.
  return sum(x.dtype() == boolean ? x : x != 0, dims, options) != 0;
}

Tensor all(const Tensor& x, const Dims& dims, const ReduceOptions& options) {
  const int64_t count = ReducedDims::of("all", x, dims, options.keepdim).count(view_of(x).shape);
  return sum(x.dtype() == boolean ? x : x != 0, dims, options) == count;
}

}  // namespace argand

namespace argand::table {

template <>
Members members_of(ReduceOptions& o);

template <>
Members members_of(CloseOptions& o) {
  return {{"rtol", o.rtol}, {"atol", o.atol}, {"equal_nan", o.equal_nan}};
}

void list_predicates(Table& table) {
  table.add("isnan", isnan, {"input"});
  table.add("isfinite", isfinite, {"input"});
  table.add("isclose", isclose, {"input", "other"});
  table.add("allclose", allclose, {"input", "other"});
  table.add("any", any, {"input", {"dim", std::nullopt}});
  table.add("all", all, {"input", {"dim", std::nullopt}});
}

}  // namespace argand::table
