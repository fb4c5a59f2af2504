#include <argand/core/precision.hpp>
#include <argand/kernels/copy.hpp>
#include <argand/kernels/scan.hpp>
#include <argand/ops/complex.hpp>
#include <argand/ops/detail/chain_rule.hpp>
#include <argand/ops/detail/reduced_dims.hpp>
#include <argand/ops/detail/table.hpp>
#include <argand/ops/join.hpp>
#include <argand/ops/reduction.hpp>
#include <argand/ops/signal/scan.hpp>
#include <argand/tensor/apply.hpp>
#include <argand/tensor/creation.hpp>

namespace argand {

using namespace detail;

namespace {

/// h[t] = a[t] h[t - 1] + b[t]. The inputs are a, b and the initial state, which have the result's rank and broadcast
/// to its shape. Each may be absent, as in ScanProblem.
struct LinearScan {
  static constexpr std::string_view name = "linear_scan";
  int dim = 0;
  bool reverse = false;
  DType dtype = f32;
  Fields fields() { return {{"dim", dim}, {"reverse", reverse}, {"dtype", dtype}}; }

  TensorSpec infer(const Inputs& in) const {
    const View& a = in.optional_view(0);
    const View& b = in.optional_view(1);
    const Shape shape = broadcast_shapes(in.op(), a.shape, b.shape);
    const View& model = in[1].defined() && (b.shape == shape || a.shape != shape) ? b : a;
    return {shape, dtype, model.device, model.broadcast_to(shape).order()};
  }
  void run(const Inputs& in, const Tensor& out) const {
    const View& h = view_of(out);
    if (h.count() == 0) return;
    kernels::scan({.factors = spread(in[0], h.shape),
                   .terms = spread(in[1], h.shape),
                   .initial = spread(in[2], one_step(h.shape)),
                   .output = h,
                   .dim = dim,
                   .reverse = reverse});
  }

  void save(const Saver& save) const {
    save.input(0);
    if (!save.needs(0)) return;
    save.input(2);
    is_16_bit(dtype) ? save.input(1) : save.result();
  }
  /// The cotangents of the states obey the recurrence in the other direction: g[t] = conj(a[t + 1]) g[t + 1] + grad[t].
  Gradients gradient(const GradientContext& back) const {
    const Tensor& a = back.input(0);
    const Tensor& grad = back.grad();
    if (grad.numel() == 0) return {grad, grad, sum(grad, dim, {.keepdim = true})};
    const LinearScan backwards{dim, !reverse, widened(dtype)};
    Tensor factors = a.defined() ? a.to(widened(a.dtype())) : a;
    if (a.defined() && a.size(dim) > 1) factors = backwards.delayed(factors, {});
    const Tensor g = apply(back.op(), backwards, a.defined() ? conj(factors) : a, grad, Tensor());
    return {back.needs(0) ? chain(g, delayed(states(back), back.input(2))) : Tensor(), g, for_initial(back, g)};
  }
  Gradients fused_gradient(const GradientContext& back) const {
    const Tensor& a = back.input(0);
    const View& grad = view_of(back.grad());
    if (!a.defined() || grad.count() == 0 || grad.shape[dim] == 1) return gradient(back);
    // Views of all steps but the first, or but the last, take the place of the delayed copies.
    const int64_t rest = grad.shape[dim] - 1;
    const auto later = [&](const View& x) { return x.slice(dim, reverse ? 0 : 1, rest); };
    const auto earlier = [&](const View& x) { return x.slice(dim, reverse ? 1 : 0, rest); };
    const auto first = [&](const View& x) { return x.slice(dim, reverse ? rest : 0, 1); };
    const auto last = [&](const View& x) { return x.slice(dim, reverse ? 0 : rest, 1); };
    const Tensor h = back.needs(0) ? states(back) : Tensor();
    const Tensor g = allocate_like(h.defined() ? view_of(h) : grad, widened(dtype));
    kernels::copy(last(grad), last(view_of(g)));
    kernels::scan({.factors = later(spread(a, grad.shape)),
                   .terms = earlier(grad),
                   .initial = last(grad),
                   .output = earlier(view_of(g)),
                   .dim = dim,
                   .reverse = !reverse,
                   .conjugate = true});
    if (!back.needs(0)) return {Tensor(), g, for_initial(back, g)};

    const Tensor for_a = allocate_like(view_of(g), g.dtype());
    kernels::elementwise(Formula::MultiplyConjugate, {later(view_of(g)), earlier(view_of(h))}, later(view_of(for_a)));
    if (const Tensor& initial = back.input(2); initial.defined()) {
      kernels::elementwise(Formula::MultiplyConjugate, {first(view_of(g)), spread(initial, one_step(grad.shape))},
                           first(view_of(for_a)));
    } else {
      kernels::fill(first(view_of(for_a)), 0);
    }
    return {for_a, g, for_initial(back, g)};
  }

  static View spread(const Tensor& x, const Shape& shape) {
    return x.defined() ? view_of(x).broadcast_to(shape) : View();
  }
  Shape one_step(Shape shape) const {
    shape[dim] = 1;
    return shape;
  }
  Tensor first_step(const Tensor& x) const { return reverse ? x.slice(dim, -1) : x.slice(dim, 0, 1); }

  /// Moves x one step later, with `first` or zeros in the free place.
  Tensor delayed(const Tensor& x, const Tensor& first) const {
    const Shape shape = one_step(x.shape());
    const Tensor head = first.defined() ? first.to(x.dtype()).expand(shape) : zeros(shape, x.dtype(), x.device());
    return reverse ? cat({x.slice(dim, 1), head}, dim) : cat({head, x.slice(dim, 0, -1)}, dim);
  }
  /// The results in 32 bits or more.
  Tensor states(const GradientContext& back) const {
    if (!is_16_bit(dtype)) return back.result();
    return apply(back.op(), LinearScan{dim, reverse, widened(dtype)}, back.input(0), back.input(1), back.input(2));
  }
  Tensor for_initial(const GradientContext& back, const Tensor& g) const {
    return back.needs(2) ? chain_strong(first_step(g), first_step(back.input(0))) : Tensor();
  }
};

/// Maps [lines, length] to the lines' products, [lines, 1]. It is the cumulative product with only its last step
/// stored.
struct LineProduct {
  static constexpr std::string_view name = "line_product";
  DType dtype = f32;
  Fields fields() { return {{"dtype", dtype}}; }

  TensorSpec infer(const Inputs& in) const { return {{in.view(0).shape[0], 1}, dtype, in.view(0).device}; }
  void run(const Inputs& in, const Tensor& out) const {
    const View& x = in.view(0);
    if (x.count() == 0) return kernels::fill(view_of(out), 1);
    const Tensor one = ones({}, dtype, x.device);
    kernels::scan({.factors = x,
                   .initial = LinearScan::spread(one, out.shape()),
                   .output = LinearScan::spread(out, x.shape),
                   .dim = 1});
  }

  static void save(const Saver& save) { save.input(0); }
  /// The derivative for a factor is the product of those before it and of those after it.
  Gradients gradient(const GradientContext& back) const {
    const Tensor x = back.input(0).to(widened(dtype));
    if (x.numel() == 0) return {back.grad().expand(x.shape())};
    const Tensor one = ones({1, 1}, x.dtype(), x.device());
    const auto others = [&](bool reverse) {
      const LinearScan scan{1, reverse, x.dtype()};
      return apply(back.op(), scan, scan.delayed(x, one), Tensor(), one);
    };
    return {chain(chain_unrounded(back.grad(), others(true)), others(false))};
  }
};

Tensor with_leading_ones(const Tensor& x, int rank) {
  return x.dim() == rank ? x : x.reshape(joined(repeated(rank - x.dim(), 1), x.shape()));
}

DType cumulative_dtype(DType dtype) { return is_floating(dtype) ? autocast_wide(dtype) : i64; }

/// The cumulative sum, or product, along a dimension of a user's tensor.
Tensor cumulative(std::string_view op, const Tensor& x, int64_t dim, bool multiplies) {
  const View& view = view_of(op, x);
  const int rank = std::max(view.rank(), 1);
  const LinearScan scan{.dim = checked_dim(op, dim, rank), .dtype = cumulative_dtype(view.dtype)};
  const Tensor line = with_leading_ones(x, rank);
  const Tensor result = multiplies ? apply(op, scan, line, Tensor(), ones(repeated(rank, 1), scan.dtype, view.device))
                                   : apply(op, scan, Tensor(), line, Tensor());
  return view.rank() == 0 ? result.reshape({}) : result;
}

}  // namespace

Tensor linear_scan(const Tensor& a, const Tensor& b, int64_t dim, const Tensor& initial) {
  constexpr std::string_view op = "linear_scan";
  require_same_device(op, view_of(op, a), view_of(op, b));
  const Shape shape = broadcast_shapes(op, a.shape(), b.shape());
  if (shape.empty()) fail(op, "a or b needs a dimension for time, but both have the shape []");
  const LinearScan scan{.dim = checked_dim(op, dim, shape.size()),
                        .dtype = cumulative_dtype(result_dtype({a, b, initial}))};
  Tensor state;
  if (initial.defined()) {
    require_same_device(op, view_of(b), view_of(initial));
    if (!broadcasts_to(initial.shape(), erased(shape, scan.dim))) {
      fail(op, "initial must broadcast to {}, the result's shape {} without dimension {}, but has the shape {}",
           erased(shape, scan.dim), shape, dim, initial.shape());
    }
    state = with_leading_ones(initial, shape.size() - 1).unsqueeze(scan.dim);
    if (is_complex(scan.dtype) && !is_complex(state.dtype())) state = state.to(widened(scan.dtype));
  }
  return apply(op, scan, with_leading_ones(a, shape.size()), with_leading_ones(b, shape.size()), state);
}

Tensor cumsum(const Tensor& x, int64_t dim) { return cumulative("cumsum", x, dim, false); }
Tensor cumprod(const Tensor& x, int64_t dim) { return cumulative("cumprod", x, dim, true); }

Tensor prod(const Tensor& x, const Dims& dims, const ReduceOptions& options) {
  const ReducedDims over = ReducedDims::of("prod", x, dims, options.keepdim);
  Shape order;
  Shape others;
  for (const bool reduced : {false, true}) {
    for (int dim = 0; dim < x.dim(); ++dim) {
      if (over.dims.has(dim) != reduced) continue;
      order.push_back(dim);
      if (!reduced) others.push_back(x.size(dim));
    }
  }
  const Tensor lines = x.permute(order).reshape({product(others), over.count(x.shape())});
  return apply("prod", LineProduct{cumulative_dtype(x.dtype())}, lines)
      .reshape(options.keepdim ? over.kept(x.shape()) : others);
}

}  // namespace argand

namespace argand::table {

template <>
Members members_of(ReduceOptions& o);

void list_scan(Table& table) {
  table
      .add<Tensor(const Tensor&, const Tensor&, int64_t, const Tensor&)>("linear_scan", linear_scan,
                                                                         {"a", "b", "dim", {"initial", std::nullopt}})
      .summarize("h[t] = a[t] h[t - 1] + b[t] along `dim`, from `initial` or 0. A step with a = 0 restarts it.");
  table.add<Tensor(const Tensor&, int64_t)>("cumsum", cumsum, {"input", "dim"});
  table.add<Tensor(const Tensor&, int64_t)>("cumprod", cumprod, {"input", "dim"});
  table.add("prod", prod, {"input", {"dim", std::nullopt}});
}

}  // namespace argand::table
