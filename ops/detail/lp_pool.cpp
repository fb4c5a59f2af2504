// Lp pooling. Each window is scaled by its own largest modulus before the powers are taken, so windows that overlap
// cannot share them, and average pooling is of no use. The windows are written out instead, a part of them at a time,
// so that the memory does not grow with the overlap.
#include <argand/core/precision.hpp>
#include <argand/kernels/copy.hpp>
#include <argand/kernels/elementwise.hpp>
#include <argand/kernels/reduce.hpp>
#include <argand/ops/arithmetic.hpp>
#include <argand/ops/compare.hpp>
#include <argand/ops/complex.hpp>
#include <argand/ops/detail/chain_rule.hpp>
#include <argand/ops/detail/framing.hpp>
#include <argand/ops/detail/pool_settings.hpp>
#include <argand/ops/detail/power_slope.hpp>
#include <argand/ops/detail/spatial.hpp>
#include <argand/ops/pad.hpp>
#include <argand/tensor/apply.hpp>
#include <argand/tensor/creation.hpp>

#include <cmath>

namespace argand {

using namespace detail;
using kernels::Formula;

namespace {

/// Windows that all lie within an input [N, C, ...] or [C, ...].
class WholeWindows {
 public:
  WholeWindows(std::string_view op, const Shape& kernel, const Shape& stride, const Shape& order)
      : op_(op), kernel_(kernel), stride_(stride), order_(order) {}

  /// Calls `pool(taps, results)` on parts of the result y [N, C, outputs...]. `taps` is a copy [taps, N, C, outputs...]
  /// of their windows.
  template <class Pool>
  void map(const View& x, const View& y, const Pool& pool) const {
    constexpr int64_t small_copy = 1 << 17;
    map_parts(windows_of(x), y, std::max(x.count() / 2, small_copy), pool);
  }

  /// The gradient of an input of this shape. `shares(taps_of)` gives what some taps of all windows get, where
  /// `taps_of(x)` is a copy of those taps: [taps along each axis..., N, C, outputs...].
  template <class Shares>
  Tensor gradient(const Shape& shape, const Tensor& grad, const Shares& shares) const {
    Tensor sums = allocate_zeros(shape, grad.dtype(), grad.device(), order_);
    Shape first = repeated(kernel_.size(), 0);
    const auto chosen = [&](const Tensor& x) {
      View taps = windows_of(view_of(x));
      // Taps less than a stride apart never meet in one element, so they are added together.
      for (int axis = 0; axis < kernel_.size(); ++axis) {
        taps = taps.slice(axis, first[axis], std::min(stride_[axis], kernel_[axis] - first[axis]));
      }
      return taps;
    };
    do {
      const View places = chosen(sums);
      const Tensor terms = shares([&](const Tensor& x) { return unfold(chosen(x)); });
      kernels::elementwise(Formula::Add, {places, view_of(terms)}, places);
    } while (advance(first));
    return sums;
  }

  Tensor reduce(kernels::Reducer reducer, const Tensor& taps) const {
    Tensor result = allocate(op_, erased(taps.shape(), 0), taps.dtype(), taps.device(), order_);
    kernels::reduce({reducer, view_of(taps), view_of(result).unsqueeze(0)});
    return result;
  }

 private:
  /// Views the input as [taps along each axis..., N, C, outputs...].
  View windows_of(View x) const {
    for (int axis = kernel_.size() - 1; axis >= 0; --axis) {
      const int dim = x.rank() - kernel_.size() + axis;
      const int64_t step = x.strides[dim];
      x = x.slice(dim, 0, windows_in(x.shape[dim], kernel_[axis], stride_[axis]), stride_[axis]);
      x.shape = inserted(x.shape, 0, kernel_[axis]);
      x.strides = inserted(x.strides, 0, step);
    }
    return x;
  }

  /// A copy in which each tap has the input's memory order.
  Tensor unfold(const View& windows) const {
    Shape order = row_major_order(kernel_.size());
    for (const int64_t dim : order_) order.push_back(kernel_.size() + dim);
    Tensor copy = allocate(op_, windows.shape, windows.dtype, windows.device, order);
    kernels::copy(windows, view_of(copy));
    return copy;
  }

  /// Halves the results along their outermost dimension, until their windows have at most `most` elements.
  template <class Pool>
  void map_parts(const View& windows, const View& y, int64_t most, const Pool& pool) const {
    if (windows.count() <= most || y.count() == 1) return pool(unfold(windows).flatten(0, kernel_.size() - 1), y);
    const auto dim = static_cast<int>(*std::ranges::find_if(order_, [&](int64_t i) { return y.shape[i] > 1; }));
    const int64_t half = y.shape[dim] / 2;
    for (const auto& [first, count] : {std::pair{int64_t{0}, half}, std::pair{half, y.shape[dim] - half}}) {
      map_parts(windows.slice(kernel_.size() + dim, first, count), y.slice(dim, first, count), most, pool);
    }
  }

  /// Moves the first of a group of taps on by a stride, in row-major order. False after the last group.
  bool advance(Shape& first) const {
    for (int axis = kernel_.size() - 1; axis >= 0; --axis) {
      first[axis] += stride_[axis];
      if (first[axis] < kernel_[axis]) return true;
      first[axis] = 0;
    }
    return false;
  }

  std::string_view op_;
  Shape kernel_, stride_, order_;
};

/// (sum of x^p)^(1 / p) over whole windows of an x in 32 bits or more. A complex x stands for its moduli, which are
/// then a second result. The derivative of a window's result y by a tap is (tap / y)^(p - 1), and 0 where either is 0.
struct LpPool {
  static constexpr std::string_view name = "lp_pool";
  double p = 2;
  Shape kernel{}, stride{};
  Fields fields() { return {{"norm_type", p}, {"kernel_size", kernel}, {"stride", stride}}; }

  TensorSpecs infer(const Inputs& in) const {
    const View& x = in.view(0);
    TensorSpecs results(is_complex(x.dtype) ? 2 : 1, TensorSpec::like(x, real_dtype(x.dtype)));
    for (int i = 1; i <= kernel.size(); ++i) results[0].shape[-i] = windows_in(x.shape[-i], kernel[-i], stride[-i]);
    if (is_complex(x.dtype)) results[1].differentiable = false;
    return results;
  }
  void run(const Inputs& in, const Results& out) const {
    if (out.size() > 1) kernels::elementwise(Formula::Abs, {in.view(0)}, view_of(out[1]));
    const WholeWindows windows(in.op(), kernel, stride, in.view(0).order());
    windows.map(view_of(out.size() > 1 ? out[1] : in[0]), view_of(out[0]), [&](const Tensor& taps, const View& y) {
      if (p == 1) return kernels::reduce({kernels::Reducer::sum, view_of(taps), y.unsqueeze(0)});
      const Tensor largest = windows.reduce(kernels::Reducer::max, abs(taps));
      const Tensor unit = where(logical_and(largest > 0, largest < INFINITY), largest, 1);
      const Tensor root = pow(windows.reduce(kernels::Reducer::sum, pow(taps / unit, p)), 1 / p);
      kernels::elementwise(Formula::Multiply, {view_of(unit), view_of(root)}, y);
    });
  }
  void save(const Saver& save) const {
    if (is_complex(save.inputs()[0].dtype()) || p != 1) save.input(0);
    if (p == 1) return;
    save.result(0);
    if (is_complex(save.inputs()[0].dtype())) save.result(1);
  }

  Gradients fused_gradient(const GradientContext& back) const {
    const TensorSpec x = back.input_spec(0);
    const WholeWindows windows(back.op(), kernel, stride, x.order);
    const Tensor& grad = back.grad();
    const Tensor divisor = p == 1 ? Tensor() : where(back.result() == 0, INFINITY, back.result());
    Tensor by_reals = windows.gradient(x.shape, grad, [&](const auto& taps_of) {
      if (p == 1) return grad;
      Tensor slopes = taps_of(is_complex(x.dtype) ? back.result(1) : back.input(0));
      kernels::elementwise(Formula::Divide, {view_of(slopes), view_of(divisor)}, view_of(slopes));
      if (p != 2) slopes = p > 1 ? pow(slopes, p - 1) : where(slopes == 0, 0, pow(slopes, p - 1));
      kernels::elementwise(Formula::MultiplyConjugate, {view_of(grad), view_of(slopes)}, view_of(slopes));
      return slopes;
    });
    return {is_complex(x.dtype) ? fused_abs_gradient(by_reals, back.input(0)) : std::move(by_reals)};
  }

  /// This works on all windows at once, as [N, C, outputs..., taps along each axis...].
  Gradients gradient(const GradientContext& back) const {
    const Shape& shape = back.input_shape(0);
    const int axes = kernel.size();
    const int first = shape.size() - axes;
    const Shape per_window = joined(back.grad().shape(), repeated(axes, 1));
    Tensor shares = back.grad().reshape(per_window);
    if (Tensor taps = back.input(0); taps.defined()) {
      for (int axis = 0; axis < axes; ++axis) {
        const int dim = first + axis;
        taps = framed(back.op(), taps.transpose(dim, -1), kernel[axis], stride[axis]).transpose(dim, -2);
      }
      if (p != 1) {
        const Tensor y = back.result().reshape(per_window);
        taps = where(y == 0, 0, taps / where(y == 0, 1, y));
      }
      shares = chain_strong(power_slope(taps, p), shares);
    }
    shares = shares.expand(joined(back.grad().shape(), kernel));
    for (int axis = axes - 1; axis >= 0; --axis) {
      const int dim = first + axis;
      shares = overlap_add(back.op(), shares.transpose(dim, -2), stride[axis], shape[dim]).transpose(dim, -1);
    }
    return {shares};
  }
};

/// As in PyTorch, a window that ceil mode cuts short counts as a whole one with the same mean power.
Tensor pool_powers(std::string_view op, const Tensor& x, double p, const PoolSettings& settings, const Shape& outputs) {
  const int axes = outputs.size();
  Shape amounts;
  RecycledVector<Tensor> corrections;
  for (int axis = axes - 1; axis >= 0; --axis) {
    const int64_t kernel = settings.kernel[axis];
    const int64_t missing = windows_span(op, outputs[axis], kernel, settings.stride[axis]) - x.size(axis - axes);
    amounts = joined(amounts, {0, std::max<int64_t>(missing, 0)});
    if (missing <= 0) continue;
    const Shape line = inserted(repeated(axes - 1 - axis, 1), 0, outputs[axis]);
    corrections.push_back(ones(line, real_dtype(x.dtype()), x.device()));
    corrections.back()[-1].fill_(std::pow(static_cast<double>(kernel) / static_cast<double>(kernel - missing), 1 / p));
  }
  Tensor y = apply(op, LpPool{p, settings.kernel, settings.stride}, corrections.empty() ? x : pad(x, amounts))[0];
  for (const Tensor& correction : corrections) y = y * correction;
  return y;
}

Tensor lp_pool(std::string_view op, int axes, const Tensor& x, double p, const Dims& kernel_size,
               const LPPoolOptions& options) {
  const PoolSettings settings(op, axes, p, kernel_size, options);
  const Shape outputs = pooled_size(op, x, settings);
  const Tensor wide = x.to(widened(x.dtype()));
  if (std::isinf(p)) {
    const auto max_pool = std::array{max_pool1d, max_pool2d, max_pool3d}[axes - 1];
    return max_pool(abs(wide), kernel_size, {.stride = options.stride, .ceil_mode = options.ceil_mode})
        .to(real_dtype(autocast_wide(x.dtype())));
  }
  return pool_powers(op, wide, p, settings, outputs).to(real_dtype(autocast_wide(x.dtype())));
}

}  // namespace

Tensor lp_pool1d(const Tensor& x, double norm_type, const Dims& kernel_size, const LPPoolOptions& options) {
  return lp_pool("lp_pool1d", 1, x, norm_type, kernel_size, options);
}
Tensor lp_pool2d(const Tensor& x, double norm_type, const Dims& kernel_size, const LPPoolOptions& options) {
  return lp_pool("lp_pool2d", 2, x, norm_type, kernel_size, options);
}
Tensor lp_pool3d(const Tensor& x, double norm_type, const Dims& kernel_size, const LPPoolOptions& options) {
  return lp_pool("lp_pool3d", 3, x, norm_type, kernel_size, options);
}

}  // namespace argand
