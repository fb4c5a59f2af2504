#include <argand/core/precision.hpp>
#include <argand/kernels/copy.hpp>
#include <argand/kernels/reduce.hpp>
#include <argand/ops/arithmetic.hpp>
#include <argand/ops/compare.hpp>
#include <argand/ops/complex.hpp>
#include <argand/ops/detail/chain_rule.hpp>
#include <argand/ops/detail/distances.hpp>
#include <argand/ops/detail/finite.hpp>
#include <argand/ops/detail/reduced_dims.hpp>
#include <argand/ops/detail/table.hpp>
#include <argand/ops/math/elementary.hpp>
#include <argand/ops/math/statistics.hpp>
#include <argand/ops/reduction.hpp>
#include <argand/tensor/apply.hpp>

#include <cmath>
#include <numbers>

namespace argand {

using namespace detail;

namespace {

constexpr ReduceOptions in_same_rank{.keepdim = true};

/// The reduced dimensions of x, as the public reductions take them.
Dims listed(const ReducedDims& over, const Tensor& x) {
  Dims dims;
  for (int dim = 0; dim < x.dim(); ++dim) {
    if (over.dims.has(dim)) dims.push_back(dim);
  }
  return dims;
}

/// A further result in the rank of x, which only the gradient reads.
TensorSpec statistic_of(const ReducedDims& over, const View& x, DType dtype) {
  TensorSpec spec = over.keeping().result(x, dtype);
  spec.differentiable = false;
  return spec;
}

/// Gives the standard deviation in 32 bits or more. A variance leaves the dtype's range long before its root does, so
/// each line is first scaled to about 1, exactly, by a power of two. That scale and the scaled mean are results too.
struct StandardDeviation {
  static constexpr std::string_view name = "std";
  ReducedDims over;
  double correction = 1;
  Fields fields() { return {{"dims", over.dims}, {"keepdim", over.keepdim}, {"correction", correction}}; }

  TensorSpecs infer(const Inputs& in) const {
    const View& x = in.view(0);
    require_floating(in.op(), x.dtype);
    const DType wide = widened(x.dtype);
    return {over.result(x, real_dtype(wide)), statistic_of(over, x, real_dtype(wide)), statistic_of(over, x, wide)};
  }
  void run(const Inputs& in, const Results& out) const {
    const Dims dims = listed(over, in[0]);
    const Tensor size = mean(wide_modulus(in.op(), in[0]), dims, in_same_rank);
    const int limit = size.dtype() == f64 ? 1000 : 120;
    const Tensor& scale = out[1].copy_(pow(2, clamp(round(-std::numbers::log2e * log(size)), -limit, limit)));
    const Tensor scaled = in[0] * scale;
    const Tensor& centre = out[2].copy_(mean(scaled, dims, in_same_rank));
    // The variance centres once more, which removes the rounding of the mean: equal values give exactly 0.
    const Tensor spread = sqrt(var(scaled - centre, dims, {.correction = correction, .keepdim = true}));
    kernels::elementwise(Formula::Divide, {view_of(spread), view_of(scale)}, over.kept(view_of(out[0]), scale.dim()));
  }
  static void save(const Saver& save) {
    save.input(0);
    for (std::size_t i = 0; i < 3; ++i) save.result(i);
  }
  /// As in PyTorch, a line of equal values has the gradient 0.
  Gradients gradient(const GradientContext& back) const {
    const Tensor& x = back.input(0);
    const Tensor& scale = back.result(1);
    // The saved mean is a constant. Centring again gives the deviations their full dependence on the input.
    const Tensor shifted = x * scale - back.result(2);
    const Tensor deviations = shifted - mean(shifted, listed(over, x), in_same_rank);
    const Tensor spread = back.result(0).reshape(scale.shape()) * scale;
    const double divisor = std::max(static_cast<double>(over.count(x.shape())) - correction, 0.0);
    const Tensor grad = where(spread == 0, 0, back.grad().reshape(scale.shape()));
    return {chain_times(chain_reciprocal(grad, divisor * spread), deviations)};
  }
};

/// Gives exp(x - peak), where `peak` is the largest real part of each line. In the limit of an infinite peak, the
/// elements that reach +infinity have the modulus 1 and all others 0.
Tensor relative_exponentials(const Tensor& x, const Tensor& peak, bool has_finite_peaks) {
  const Tensor level = x.real();
  const Tensor gap =
      has_finite_peaks ? level - peak : where(level == INFINITY, 0, level - where(peak == -INFINITY, 0, peak));
  return is_complex(x.dtype()) ? polar(exp(gap), x.imag()) : exp(gap);
}

/// Gives log(sum(exp(x))) in 32 bits or more, and the largest real part of each line.
struct LogSumExp {
  static constexpr std::string_view name = "logsumexp";
  ReducedDims over;
  Fields fields() { return {{"dims", over.dims}, {"keepdim", over.keepdim}}; }

  TensorSpecs infer(const Inputs& in) const {
    const View& x = in.view(0);
    require_floating(in.op(), x.dtype);
    return {over.result(x, widened(x.dtype)), statistic_of(over, x, real_dtype(widened(x.dtype)))};
  }
  void run(const Inputs& in, const Results& out) const {
    const Tensor& x = in[0];
    const Tensor& peak = out[1];
    const View result = over.kept(view_of(out[0]), x.dim());
    if (x.numel() == 0) {
      kernels::fill(view_of(peak), -INFINITY);
      return kernels::fill(result, -INFINITY);
    }
    kernels::reduce({kernels::Reducer::max, view_of(x.real()), view_of(peak)});
    const Tensor total = sum(relative_exponentials(x, peak, is_known_finite(peak)), listed(over, x), in_same_rank);
    kernels::elementwise(Formula::Add, {view_of(log(total)), view_of(peak)}, result);
  }
  static void save(const Saver& save) {
    save.input(0);
    save.result(1);
  }

  /// The slopes are the softmax. As exp(x - result), they would carry the rounding of a large result. A line that is
  /// all -infinity has the gradient 0.
  Gradients softmax_gradient(const GradientContext& back, bool has_finite_peaks) const {
    const Tensor& peak = back.result(1);
    const Tensor terms = relative_exponentials(back.input(0), peak, has_finite_peaks);
    const Tensor grad = back.grad().reshape(peak.shape());
    const Tensor total = sum(terms, listed(over, terms), in_same_rank);
    return {chain(chain_reciprocal(has_finite_peaks ? grad : where(peak == -INFINITY, 0, grad), total), terms)};
  }
  Gradients gradient(const GradientContext& back) const { return softmax_gradient(back, false); }
  Gradients fused_gradient(const GradientContext& back) const {
    return softmax_gradient(back, is_known_finite(back.result(1)));
  }
};

}  // namespace

Tensor std(const Tensor& x, const Dims& dims, const VarOptions& options) {
  constexpr std::string_view op = "std";
  const Results results =
      apply(op, StandardDeviation{ReducedDims::of(op, x, dims, options.keepdim), options.correction}, x);
  return results[0].to(real_dtype(autocast_wide(x.dtype())));
}

Tensor logsumexp(const Tensor& x, const Dims& dims, const ReduceOptions& options) {
  constexpr std::string_view op = "logsumexp";
  const ReducedDims over = ReducedDims::of(op, x, dims, options.keepdim);
  const Tensor values = is_floating(x.dtype()) ? x : x.to(f32);
  return apply(op, LogSumExp{over}, values)[0].to(autocast_wide(values.dtype()));
}

}  // namespace argand

namespace argand::table {

template <>
Members members_of(ReduceOptions& o);
template <>
Members members_of(VarOptions& o);

void list_statistics(Table& table) {
  table.add("std", argand::std, {"input", {"dim", std::nullopt}});
  table.add("logsumexp", logsumexp, {"input", {"dim", std::nullopt}});
}

}  // namespace argand::table
