// Each window is scaled by its own largest modulus before the powers are taken, so windows that overlap cannot share
// them, and average pooling is of no use. The windows are written out instead, a part of them at a time, so
// that the memory does not grow with the overlap.
#include <argand/core/precision.hpp>
#include <argand/kernels/copy.hpp>
#include <argand/kernels/reduce.hpp>
#include <argand/ops/arithmetic.hpp>
#include <argand/ops/compare.hpp>
#include <argand/ops/complex.hpp>
#include <argand/ops/pad.hpp>
#include <argand/ops/pointwise.hpp>
#include <argand/ops/pool_settings.hpp>
#include <argand/tensor/autocast.hpp>
#include <argand/tensor/creation.hpp>

#include <cmath>

namespace argand {

using namespace detail;

namespace {

/// Windows that all lie within an input [N, C, ...] or [C, ...].
class WholeWindows {
 public:
  WholeWindows(std::string_view op, const PoolSettings& settings, const View& input)
      : op_(op), kernel_(settings.kernel), stride_(settings.stride), order_(input.order()) {}

  /// Calls `pool(taps, results)` on parts of the result [N, C, outputs...]. `taps` is a copy [taps, N, C, outputs...]
  /// of their windows.
  template <class Pool>
  Tensor map(const View& x, const Pool& pool) const {
    const View windows = windows_of(x);
    Tensor y = allocate(op_, part(windows.shape, kernel_.size(), windows.rank()), x.dtype, x.device, order_);
    constexpr int64_t small_copy = 1 << 17;
    map_parts(windows, view_of(y), std::max(x.count() / 2, small_copy), pool);
    return y;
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
  /// [taps along each axis..., N, C, outputs...]
  View windows_of(View x) const {
    for (int axis = kernel_.size() - 1; axis >= 0; --axis) {
      const int dim = x.rank() - kernel_.size() + axis;
      const int64_t step = x.strides[dim];
      x = x.slice(dim, 0, (x.shape[dim] - kernel_[axis]) / stride_[axis] + 1, stride_[axis]);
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

/// The derivative of a window's result y by each of its taps is (tap / y)^(p - 1), and 0 where either is 0.
Tensor power_sums_gradient(const Tensor& grad, const Tensor& x, const Tensor& y, double p,
                           const WholeWindows& windows) {
  const Tensor divisor = where(y == 0, INFINITY, y);
  return windows.gradient(x.shape(), grad, [&](const auto& taps_of) {
    Tensor slopes = taps_of(x);
    kernels::elementwise(Formula::Divide, {view_of(slopes), view_of(divisor)}, view_of(slopes));
    if (p != 2) slopes = p > 1 ? pow(slopes, p - 1) : where(slopes == 0, 0, pow(slopes, p - 1));
    kernels::elementwise(Formula::MultiplyConjugate, {view_of(grad), view_of(slopes)}, view_of(slopes));
    return slopes;
  });
}

/// (sum of x^p)^(1 / p) over each window of a real x in 32 bits or more.
Tensor power_sums(std::string_view op, const Tensor& x, double p, const WholeWindows& windows) {
  Tensor y = windows.map(view_of(x), [&](const Tensor& taps, const View& results) {
    if (p == 1) return kernels::reduce({kernels::Reducer::sum, view_of(taps), results.unsqueeze(0)});
    const Tensor largest = windows.reduce(kernels::Reducer::max, abs(taps));
    const Tensor unit = where(logical_and(largest > 0, largest < INFINITY), largest, 1);
    const Tensor root = pow(windows.reduce(kernels::Reducer::sum, pow(taps / unit, p)), 1 / p);
    kernels::elementwise(Formula::Multiply, {view_of(unit), view_of(root)}, results);
  });
  if (!needs_record(x)) return y;
  if (p == 1) {
    return record_op(op, std::move(y), {x}, {}, [windows, shape = x.shape()](const Backward& back) {
      return Gradients{windows.gradient(shape, back.grad(), [&](const auto& /*taps_of*/) { return back.grad(); })};
    });
  }
  return record_op(op, y, {x}, {x, y}, [windows, p](const Backward& back) {
    return Gradients{power_sums_gradient(back.grad(), back.saved(0), back.saved(1), p, windows)};
  });
}

/// As in PyTorch, a window that ceil mode cuts short counts as a whole one with the same mean power.
Tensor pool_powers(std::string_view op, const Tensor& x, double p, const PoolSettings& settings, const Shape& outputs) {
  const int axes = outputs.size();
  Shape amounts;
  RecycledVector<Tensor> corrections;
  for (int axis = axes - 1; axis >= 0; --axis) {
    const int64_t kernel = settings.kernel[axis];
    const int64_t missing = (outputs[axis] - 1) * settings.stride[axis] + kernel - x.size(axis - axes);
    amounts = joined(amounts, {0, std::max<int64_t>(missing, 0)});
    if (missing <= 0) continue;
    const Shape line = inserted(repeated(axes - 1 - axis, 1), 0, outputs[axis]);
    corrections.push_back(ones(line, x.dtype(), x.device()));
    corrections.back()[-1].fill_(std::pow(static_cast<double>(kernel) / static_cast<double>(kernel - missing), 1 / p));
  }
  Tensor y = power_sums(op, corrections.empty() ? x : pad(x, amounts), p, WholeWindows(op, settings, view_of(x)));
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
  return pool_powers(op, is_complex(x.dtype()) ? abs(wide) : wide, p, settings, outputs)
      .to(real_dtype(autocast_wide(x.dtype())));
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
