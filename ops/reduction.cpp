#include <argand/core/precision.hpp>
#include <argand/kernels/distance.hpp>
#include <argand/kernels/index.hpp>
#include <argand/kernels/reduce.hpp>
#include <argand/ops/arithmetic.hpp>
#include <argand/ops/compare.hpp>
#include <argand/ops/detail/chain_rule.hpp>
#include <argand/ops/detail/distances.hpp>
#include <argand/ops/detail/finite.hpp>
#include <argand/ops/detail/gather.hpp>
#include <argand/ops/detail/power_slope.hpp>
#include <argand/ops/detail/reduced_dims.hpp>
#include <argand/ops/detail/table.hpp>
#include <argand/ops/reduction.hpp>
#include <argand/tensor/apply.hpp>

#include <cmath>

namespace argand {

using namespace detail;
using kernels::Reducer;

namespace {

/// Writes the sum over `divisor` to `out`, which has the rank of x. It overflows only if the result does.
void divided_sum(const Tensor& x, const View& out, double divisor) {
  const View& terms = view_of(x);
  kernels::reduce({Reducer::sum, terms, out, divisor});
  // A GPU's sums have that range anyway, and so have the CPU's of fewer than 64 bits.
  if (divisor <= 1 || real_dtype(terms.dtype) != f64 || !terms.device.is_cpu() || is_known_finite(out)) return;
  constexpr double shrink = 0x1p-64;
  const Tensor plain = converted(out, out.dtype);
  const Tensor shrunk = x * shrink;
  kernels::reduce({Reducer::sum, view_of(shrunk), out, divisor * shrink});
  const Tensor is_finite = plain * 0 == 0;
  kernels::elementwise(Formula::Where, {view_of(is_finite), view_of(plain), out}, out);
}

/// The sum or the mean.
struct Sum {
  static constexpr std::string_view name = "sum";
  ReducedDims over;
  DType dtype = f32;
  bool mean = false;
  Fields fields() { return {{"dims", over.dims}, {"keepdim", over.keepdim}, {"dtype", dtype}, {"mean", mean}}; }

  double divisor(const Shape& shape) const { return mean ? static_cast<double>(over.count(shape)) : 1; }
  TensorSpec infer(const Inputs& in) const { return over.result(in.view(0), dtype); }
  void run(const Inputs& in, const Tensor& out) const {
    divided_sum(in[0], over.kept(view_of(out), in.view(0).rank()), divisor(in.view(0).shape));
  }
  Gradients gradient(const GradientContext& back) const {
    const Shape& shape = back.input_shape(0);
    const Tensor grad = back.grad().reshape(over.kept(shape));
    return {(divisor(shape) > 1 ? grad / divisor(shape) : grad).expand(shape)};
  }
};

/// The sum or the mean in the rank of x.
Tensor kept_sum(std::string_view op, const ReducedDims& over, const Tensor& x, DType dtype, bool mean = false) {
  return apply(op, Sum{over.keeping(), dtype, mean}, x);
}

/// The gradients of the sums of |a - b|^2 over `divisor`, in one kernel. `a` is input 0, and `b` may be input 1.
Gradients fused_squares_gradient(const GradientContext& back, const Tensor& grad, const Tensor& b, double divisor) {
  const View& a = view_of(back.input(0));
  const std::array<kernels::Input, 4> inputs = {view_of(grad), a, view_of(b), Scalar(1 / divisor)};
  std::array<const View*, 2> outputs{};
  Gradients gradients(back.input_count());
  for (std::size_t i = 0; i < gradients.size(); ++i) {
    if (!back.needs(i)) continue;
    gradients[i] = allocate_like(a, inputs[i + 1].dtype());
    outputs[i] = &view_of(gradients[i]);
  }
  kernels::elementwise({.formula = Formula::ScaledSquaredDistance,
                        .gradient = true,
                        .arithmetic = grad.dtype(),
                        .inputs = inputs,
                        .outputs = outputs});
  return gradients;
}

/// The gradient of the sums of |difference|^2 over `divisor`.
Tensor squares_gradient(const Tensor& grad, const Tensor& difference, double divisor) {
  return chain_times(chain(grad, 2 / divisor), difference);
}

Tensor in_precision_of(const Tensor& model, const Tensor& x) {
  return x.to(with_domain(model.dtype(), is_complex(x.dtype())));
}

struct MeanSquaredDistance {
  static constexpr std::string_view name = "mean_squared_distance";

  static TensorSpec infer(const Inputs& in) {
    require_same_shape(in.op(), in[0], in[1]);
    const View& a = in.view(0);
    const View& b = in.view(1);
    require_same_device(in.op(), a, b);
    return {{}, real_dtype(promote_types(f32, promote_types(a.dtype, b.dtype))), a.device};
  }
  static void run(const Inputs& in, const Tensor& out) {
    const View& a = in.view(0);
    kernels::squared_distance(
        {a, in.view(1), ReducedDims::all().kept(view_of(out), a.rank()), static_cast<double>(a.count())});
  }
  static void save(const Saver& save) { save.all_inputs(); }
  static Gradients gradient(const GradientContext& back) {
    const Tensor& grad = back.grad();
    const Tensor difference = in_precision_of(grad, back.input(0)) - in_precision_of(grad, back.input(1));
    const Tensor for_first = squares_gradient(grad, difference, static_cast<double>(difference.numel()));
    return {for_first, back.needs(1) ? -for_first : Tensor()};
  }
  static Gradients fused_gradient(const GradientContext& back) {
    return fused_squares_gradient(back, back.grad(), back.input(1), static_cast<double>(back.input(0).numel()));
  }
};

/// Gives the variance in 32 bits or more, and the mean that it was taken around, in the rank of the input.
struct Variance {
  static constexpr std::string_view name = "var";
  ReducedDims over;
  double correction = 1;
  Fields fields() { return {{"dims", over.dims}, {"keepdim", over.keepdim}, {"correction", correction}}; }

  double divisor(const Shape& shape) const {
    return std::max(static_cast<double>(over.count(shape)) - correction, 0.0);
  }
  TensorSpecs infer(const Inputs& in) const {
    const View& x = in.view(0);
    require_floating(in.op(), x.dtype);
    TensorSpec centre = over.keeping().result(x, widened(x.dtype));
    centre.differentiable = false;
    return {over.result(x, real_dtype(centre.dtype)), centre};
  }
  void run(const Inputs& in, const Results& out) const {
    const View& x = in.view(0);
    const View variance = over.kept(view_of(out[0]), x.rank());
    const View& centre = view_of(out[1]);
    const auto count = static_cast<double>(over.count(x.shape));
    const auto measure = [&] {
      kernels::squared_distance({x, centre.broadcast_to(x.shape), variance, divisor(x.shape)});
    };
    divided_sum(in[0], centre, count);
    measure();
    if (variance.dtype != f64 || !x.device.is_cpu() || is_known_finite(variance)) return;
    // Only here is the mean a plain sum's, whose error may be too large to square although all values are equal.
    const Tensor missed = kept_sum(in.op(), over, in[0] - out[1], centre.dtype, true);
    const Tensor finite_part = where(missed * 0 == 0, missed, 0);
    kernels::elementwise(Formula::Add, {centre, view_of(finite_part)}, centre);
    measure();
  }
  static void save(const Saver& save) {
    save.input(0);
    save.result(1);
  }
  Gradients gradient(const GradientContext& back) const {
    // The saved mean is a constant. Centring again gives the deviations their full dependence on the input.
    const Tensor& centre = back.result(1);
    const Tensor shifted = back.input(0).to(centre.dtype()) - centre;
    const Tensor deviations = shifted - kept_sum(back.op(), over, shifted, centre.dtype(), true);
    return {squares_gradient(back.grad().reshape(centre.shape()), deviations, divisor(shifted.shape()))};
  }
  Gradients fused_gradient(const GradientContext& back) const {
    // The deviations sum to zero, so the mean's own share of the gradient vanishes.
    const Tensor& centre = back.result(1);
    return fused_squares_gradient(back, back.grad().reshape(centre.shape()), centre, divisor(back.input_shape(0)));
  }
};

/// Shares the cotangent evenly among the elements whose `key` equals `best`.
Tensor shared_among_ties(const ReducedDims& over, const Tensor& grad, const Tensor& key, const Tensor& best) {
  const Tensor ties = logical_or(key == best, ne(key, key));
  const DType wide = widened(grad.dtype());
  return where(ties, grad.to(wide) / kept_sum("backward", over, ties, real_dtype(wide)), 0);
}

/// The position of each largest or smallest element. Complex values are ordered by modulus.
struct ArgExtreme {
  static constexpr std::string_view name = "arg_extreme";
  ReducedDims over;
  bool largest = true;
  Fields fields() { return {{"dims", over.dims}, {"keepdim", over.keepdim}, {"largest", largest}}; }

  TensorSpec infer(const Inputs& in) const {
    const View& x = in.view(0);
    if (over.count(x.shape) == 0) fail(in.op(), "there is nothing to choose from, since the shape is {}", x.shape);
    return over.result(x, i64);
  }
  void run(const Inputs& in, const Tensor& out) const {
    const Tensor key = is_complex(in.view(0).dtype) ? wide_modulus(in.op(), in[0]) : in[0];
    kernels::reduce({largest ? Reducer::argmax : Reducer::argmin, view_of(key), over.kept(view_of(out), key.dim())});
  }
};

/// The largest or smallest of all the elements of a real tensor. Equal values share the gradient.
struct Extreme {
  static constexpr std::string_view name = "extreme";
  bool largest = true;
  Fields fields() { return {{"largest", largest}}; }

  TensorSpec infer(const Inputs& in) const {
    TensorSpec spec = ArgExtreme{ReducedDims::all(), largest}.infer(in);
    spec.dtype = in.view(0).dtype;
    return spec;
  }
  void run(const Inputs& in, const Tensor& out) const {
    const Tensor position = apply(in.op(), ArgExtreme{ReducedDims::all(), largest}, in[0]);
    const Tensor values = in[0].flatten();
    kernels::gather({view_of(values), view_of(position).unsqueeze(0), view_of(out).unsqueeze(0), 0, in.op(), "index"});
  }
  static void save(const Saver& save) {
    save.input(0);
    save.result();
  }
  static Gradients gradient(const GradientContext& back) {
    return {shared_among_ties(ReducedDims::all(), back.grad(), back.input(0), back.result())};
  }
};

Tensor extreme(std::string_view op, bool largest, const Tensor& x) {
  if (!is_complex(view_of(op, x).dtype)) return apply(op, Extreme{largest}, x);
  // Complex values of one modulus are not interchangeable, so the first takes the whole gradient.
  const Tensor position = apply(op, ArgExtreme{ReducedDims::all(), largest}, x);
  return gather(op, x.flatten(), 0, position.reshape({1})).reshape({});
}

ValuesAndIndices extreme_along(std::string_view op, bool largest, const Tensor& x, int64_t dim, bool keepdim) {
  const Tensor indices = apply(op, ArgExtreme{ReducedDims::of(op, x, dim, true), largest}, x);
  if (x.dim() == 0) return {x.clone(), indices};
  const Tensor values = gather(op, x, checked_dim(op, dim, x.dim()), indices);
  return keepdim ? ValuesAndIndices{values, indices} : ValuesAndIndices{values.squeeze(dim), indices.squeeze(dim)};
}

/// The p-norm of the moduli, in 32 bits or more.
struct VectorNorm {
  static constexpr std::string_view name = "vector_norm";
  ReducedDims over;
  double p = 2;
  Fields fields() { return {{"dims", over.dims}, {"keepdim", over.keepdim}, {"p", p}}; }

  TensorSpec infer(const Inputs& in) const {
    const View& x = in.view(0);
    require_floating(in.op(), x.dtype);
    if (!(p > 0)) fail(in.op(), "p must be positive, but is {}", p);
    return over.result(x, real_dtype(widened(x.dtype)));
  }
  void run(const Inputs& in, const Tensor& out) const {
    const Tensor modulus = wide_modulus(in.op(), in[0]);
    const View norm = over.kept(view_of(out), modulus.dim());
    kernels::reduce({p == 1 ? Reducer::sum : Reducer::max, view_of(modulus), norm});
    if (p == 1 || std::isinf(p)) return;
    // Powers are taken relative to the largest modulus, so that they stay in range.
    const Tensor largest = alias(out, norm);
    const Tensor unit = where(logical_and(largest > 0, largest < INFINITY), largest, 1);
    const Tensor root = pow(kept_sum(in.op(), over, pow(modulus / unit, p), norm.dtype), 1 / p);
    kernels::elementwise(Formula::Multiply, {view_of(unit), view_of(root)}, norm);
  }
  static void save(const Saver& save) {
    save.input(0);
    save.result();
  }

  /// The cotangent of the moduli of the input. It means nothing where the input is 0.
  Tensor moduli_gradient(const GradientContext& back) const {
    const Shape kept = over.kept(back.input_shape(0));
    Tensor grad = back.grad().reshape(kept);
    if (p == 1) return grad;
    const Tensor norm = back.result().reshape(kept);
    const Tensor modulus = wide_modulus(back.op(), back.input(0));
    if (std::isinf(p)) return shared_among_ties(over, grad, modulus, norm);
    return chain(grad, p == 2 ? modulus / norm : pow(modulus / norm, p - 1));
  }
  Gradients gradient(const GradientContext& back) const {
    const Tensor x = in_precision_of(back.grad(), back.input(0));
    if (std::isinf(p) || std::fmod(p, 2) != 0) return {abs_gradient(moduli_gradient(back), x)};
    // An even power of the modulus is smooth at 0, where the modulus itself has a kink.
    const Shape kept = over.kept(x.shape());
    const Tensor norm = back.result().reshape(kept);
    const Tensor is_zero = norm == 0;
    const Tensor slope = power_slope(x / where(is_zero, 1, norm), p);
    return {chain_strong(slope, where(is_zero, 0, back.grad().reshape(kept)))};
  }
  Gradients fused_gradient(const GradientContext& back) const {
    return {fused_abs_gradient(moduli_gradient(back), back.input(0))};
  }
};

}  // namespace

Tensor sum(const Tensor& x, const Dims& dims, const ReduceOptions& options) {
  const ReducedDims over = ReducedDims::of("sum", x, dims, options.keepdim);
  return apply("sum", Sum{over, is_floating(x.dtype()) ? autocast_wide(x.dtype()) : i64}, x);
}

Tensor mean(const Tensor& x, const Dims& dims, const ReduceOptions& options) {
  const ReducedDims over = ReducedDims::of("mean", x, dims, options.keepdim);
  require_floating("mean", x.dtype());
  return apply("mean", Sum{.over = over, .dtype = autocast_wide(x.dtype()), .mean = true}, x);
}

Tensor var(const Tensor& x, const Dims& dims, const VarOptions& options) {
  const Results results =
      apply("var", Variance{ReducedDims::of("var", x, dims, options.keepdim), options.correction}, x);
  return results[0].to(real_dtype(autocast_wide(x.dtype())));
}

Tensor detail::mean_squared_distance(std::string_view op, const Tensor& a, const Tensor& b) {
  return apply(op, MeanSquaredDistance(), a, b);
}

Tensor norm(const Tensor& x, const NormOptions& options) {
  const Tensor result =
      apply("norm", VectorNorm{ReducedDims::of("norm", x, options.dim, options.keepdim), options.p}, x);
  return result.to(real_dtype(autocast_wide(x.dtype())));
}

Tensor max(const Tensor& x) { return extreme("max", true, x); }
Tensor min(const Tensor& x) { return extreme("min", false, x); }

ValuesAndIndices max(const Tensor& x, int64_t dim, const ReduceOptions& options) {
  return extreme_along("max", true, x, dim, options.keepdim);
}
ValuesAndIndices min(const Tensor& x, int64_t dim, const ReduceOptions& options) {
  return extreme_along("min", false, x, dim, options.keepdim);
}

Tensor argmax(const Tensor& x) { return apply("argmax", ArgExtreme{ReducedDims::all(), true}, x); }
Tensor argmin(const Tensor& x) { return apply("argmin", ArgExtreme{ReducedDims::all(), false}, x); }

Tensor argmax(const Tensor& x, int64_t dim, const ReduceOptions& options) {
  return apply("argmax", ArgExtreme{ReducedDims::of("argmax", x, dim, options.keepdim), true}, x);
}
Tensor argmin(const Tensor& x, int64_t dim, const ReduceOptions& options) {
  return apply("argmin", ArgExtreme{ReducedDims::of("argmin", x, dim, options.keepdim), false}, x);
}

}  // namespace argand

namespace argand::table {

template <>
Members members_of(ReduceOptions& o) {
  return {{"keepdim", o.keepdim}};
}

template <>
Members members_of(VarOptions& o) {
  return {{"correction", o.correction}, {"keepdim", o.keepdim}};
}

template <>
Members members_of(NormOptions& o) {
  return {{"p", o.p}, {"dim", o.dim}, {"keepdim", o.keepdim}};
}

void list_reduction(Table& table) {
  table.add("sum", sum, {"input", {"dim", std::nullopt}});
  table.add("mean", mean, {"input", {"dim", std::nullopt}});
  table.add("var", var, {"input", {"dim", std::nullopt}});
  table.add("norm", norm, {"input"});
  table.add<Tensor(const Tensor&)>("max", max, {"input"});
  table.add<Tensor(const Tensor&)>("min", min, {"input"});
  table.add<Tensor(const Tensor&)>("argmax", argmax, {"input"});
  table.add<Tensor(const Tensor&)>("argmin", argmin, {"input"});
  table.add<ValuesAndIndices(const Tensor&, int64_t, const ReduceOptions&)>("max.dim", max, {"input", "dim"});
  table.add<ValuesAndIndices(const Tensor&, int64_t, const ReduceOptions&)>("min.dim", min, {"input", "dim"});
  table.add<Tensor(const Tensor&, int64_t, const ReduceOptions&)>("argmax.dim", argmax, {"input", "dim"});
  table.add<Tensor(const Tensor&, int64_t, const ReduceOptions&)>("argmin.dim", argmin, {"input", "dim"});
}

}  // namespace argand::table
