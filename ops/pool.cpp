#include <argand/kernels/pool.hpp>
#include <argand/ops/complex.hpp>
#include <argand/ops/pool_settings.hpp>
#include <argand/ops/reduction.hpp>
#include <argand/ops/spatial.hpp>
#include <argand/tensor/autocast.hpp>
#include <argand/tensor/autograd.hpp>

namespace argand {

using namespace detail;
using kernels::PoolAxis;
using kernels::Pooling;

PoolSettings::PoolSettings(std::string_view op, int axes, const Dims& kernel_size, const MaxPoolOptions& options)
    : kernel(per_axis(op, "the kernel size", kernel_size, axes, 1)),
      stride(options.stride.empty() ? kernel : per_axis(op, "the stride", options.stride, axes, 1)),
      padding(per_axis(op, "the padding", options.padding, axes, 0)),
      dilation(per_axis(op, "the dilation", options.dilation, axes, 1)),
      ceil_mode(options.ceil_mode) {
  for (int axis = 0; axis < axes; ++axis) {
    if (2 * padding[axis] > kernel[axis]) {
      fail(op, "the padding {} must be at most half the kernel size {}", padding, kernel);
    }
  }
}

PoolSettings::PoolSettings(std::string_view op, int axes, const Dims& kernel_size, const AvgPoolOptions& options)
    : PoolSettings(
          op, axes, kernel_size,
          MaxPoolOptions{
              .stride = options.stride, .padding = options.padding, .dilation = 1, .ceil_mode = options.ceil_mode}) {
  count_padding = options.count_include_pad;
}

PoolSettings::PoolSettings(std::string_view op, int axes, double norm_type, const Dims& kernel_size,
                           const LPPoolOptions& options)
    : PoolSettings(
          op, axes, kernel_size,
          MaxPoolOptions{.stride = options.stride, .padding = 0, .dilation = 1, .ceil_mode = options.ceil_mode}) {
  if (!(norm_type > 0)) fail(op, "norm_type must be positive, but is {}", norm_type);
}

namespace {

/// The windows of a pooling, checked against its input.
struct Windows {
  std::string_view op;
  std::array<PoolAxis, 3> axes{};
  Shape output_size{};

  Windows(std::string_view name, const Tensor& x, int axis_count) : op(name) {
    is_unbatched(op, x, axis_count);
    require_floating(op, x.dtype());
  }

  Tensor allocate_output(const Tensor& x, DType dtype) const {
    return allocate(op, joined(part(x.shape(), 0, 2), output_size), dtype, x.device(), view_of(x).order());
  }
  bool lacks_batch(const Tensor& x) const { return x.dim() == output_size.size() + 1; }
};

Windows sliding(std::string_view op, const Tensor& x, const PoolSettings& settings) {
  const int count = settings.kernel.size();
  Windows windows(op, x, count);
  for (int axis = 0; axis < count; ++axis) {
    const PoolAxis& rule =
        windows.axes[3 - count + axis] = {settings.kernel[axis], settings.stride[axis], settings.dilation[axis],
                                          settings.padding[axis], settings.count_padding};
    const int64_t size = x.size(axis - count);
    const int64_t extent = kernel_extent(op, rule.kernel, rule.dilation);
    const int64_t slack = size + 2 * rule.padding - extent;
    int64_t outputs = (settings.ceil_mode ? ceil_div(slack, rule.stride) : floor_div(slack, rule.stride)) + 1;
    // Ceil mode adds no window that starts in the far padding.
    if (settings.ceil_mode && (outputs - 1) * rule.stride >= size + rule.padding) --outputs;
    if (outputs < 1) {
      fail(op, "the kernel spans {} positions, but dimension {} of the input (shape {}) has only {} with its padding",
           extent, x.dim() - count + axis, x.shape(), size + 2 * rule.padding);
    }
    for (int64_t i = 0; rule.dilation > size && i < outputs; ++i) {
      if (rule.window(i, size, outputs).count < 1) {
        fail(op, "with the dilation {}, a window holds no element of the input (shape {})", settings.dilation,
             x.shape());
      }
    }
    windows.output_size.push_back(outputs);
  }
  return windows;
}

Windows adaptive(std::string_view op, int count, const Tensor& x, const Dims& output_size) {
  Windows windows(op, x, count);
  windows.output_size = per_axis(op, "the output size", output_size, count, 1);
  for (int axis = 0; axis < count; ++axis) {
    checked_multiply(op, x.size(axis - count), windows.output_size[axis]);
    windows.axes[3 - count + axis].kernel = 0;
  }
  return windows;
}

Tensor pooling_gradient(Pooling pooling, const Windows& windows, const Shape& shape, const Shape& order,
                        const Tensor& cotangent, const Tensor& indices = {}) {
  Tensor gradient = allocate(windows.op, shape, cotangent.dtype(), cotangent.device(), order);
  kernels::pool({pooling, with_three_axes(view_of(gradient)), with_three_axes(view_of(cotangent)),
                 indices.defined() ? with_three_axes(view_of(indices)) : View(), windows.axes});
  return gradient;
}

Tensor average(const Tensor& x, const Windows& windows) {
  if (windows.lacks_batch(x)) return average(x.unsqueeze(0), windows).squeeze(0);
  Tensor y = windows.allocate_output(x, x.dtype());
  kernels::pool({Pooling::average, with_three_axes(view_of(x)), with_three_axes(view_of(y)), {}, windows.axes});
  if (!needs_record(x)) return y;
  return record_op(windows.op, std::move(y), {x}, {},
                   [windows, shape = x.shape(), order = view_of(x).order()](const Backward& back) {
                     return Gradients{pooling_gradient(Pooling::average_gradient, windows, shape, order, back.grad())};
                   });
}

Tensor adaptive_average(std::string_view op, int axes, const Tensor& x, const Dims& output_size) {
  const Windows windows = adaptive(op, axes, x, output_size);
  if (checked_count(op, windows.output_size) > 1) return average(x, windows);
  // A single window leaves the pooling kernel nothing to vectorise across.
  const NoAutocast no_autocast;
  return mean(x, part(row_major_order(x.dim()), x.dim() - axes, x.dim()), {.keepdim = true});
}

/// Without an `index_dtype`, the indices are undefined.
ValuesAndIndices winners(const Tensor& x, const Windows& windows, std::optional<DType> index_dtype) {
  Tensor y = windows.allocate_output(x, x.dtype());
  kernels::PoolProblem problem{
      Pooling::max, with_three_axes(view_of(x)), with_three_axes(view_of(y)), {}, windows.axes};
  const Tensor indices = index_dtype ? windows.allocate_output(x, *index_dtype) : Tensor();
  if (indices.defined()) problem.indices = with_three_axes(view_of(indices));
  kernels::pool(problem);
  if (!needs_record(x)) return {y, indices};
  const auto gradient = [windows, shape = x.shape(), order = view_of(x).order()](const Backward& back) {
    return Gradients{pooling_gradient(Pooling::max_gradient, windows, shape, order, back.grad(), back.saved(0))};
  };
  return {record_op(windows.op, std::move(y), {x}, {indices}, gradient), indices};
}

Tensor maximum(const Tensor& x, const Windows& windows, bool part_by_part) {
  if (windows.lacks_batch(x)) return maximum(x.unsqueeze(0), windows, part_by_part).squeeze(0);
  if (part_by_part && is_complex(x.dtype())) {
    return complex(maximum(x.real(), windows, false), maximum(x.imag(), windows, false));
  }
  if (!needs_record(x)) return winners(x, windows, std::nullopt).values;
  // In 16 bits, 64-bit positions would outweigh the values.
  const bool small = product(part(x.shape(), 2, x.dim())) <= std::numeric_limits<std::int32_t>::max();
  return winners(x, windows, small ? i32 : i64).values;
}

Tensor sliding_average(std::string_view op, int axes, const Tensor& x, const Dims& kernel,
                       const AvgPoolOptions& options) {
  return average(x, sliding(op, x, PoolSettings(op, axes, kernel, options)));
}

Tensor sliding_maximum(std::string_view op, int axes, const Tensor& x, const Dims& kernel,
                       const MaxPoolOptions& options) {
  return maximum(x, sliding(op, x, PoolSettings(op, axes, kernel, options)), options.part_by_part);
}

ValuesAndIndices indexed_maximum(std::string_view op, int axes, const Tensor& x, const Dims& kernel,
                                 const MaxPoolOptions& options) {
  const Windows windows = sliding(op, x, PoolSettings(op, axes, kernel, options));
  if (options.part_by_part) {
    require_real(op, x.dtype(), "with part_by_part each plane has its own indices, so pool real() and imag()");
  }
  if (!windows.lacks_batch(x)) return winners(x, windows, i64);
  const auto [values, indices] = winners(x.unsqueeze(0), windows, i64);
  return {values.squeeze(0), indices.squeeze(0)};
}

}  // namespace

Shape detail::pooled_size(std::string_view op, const Tensor& x, const PoolSettings& settings) {
  return sliding(op, x, settings).output_size;
}

Tensor avg_pool1d(const Tensor& x, const Dims& kernel_size, const AvgPoolOptions& options) {
  return sliding_average("avg_pool1d", 1, x, kernel_size, options);
}
Tensor avg_pool2d(const Tensor& x, const Dims& kernel_size, const AvgPoolOptions& options) {
  return sliding_average("avg_pool2d", 2, x, kernel_size, options);
}
Tensor avg_pool3d(const Tensor& x, const Dims& kernel_size, const AvgPoolOptions& options) {
  return sliding_average("avg_pool3d", 3, x, kernel_size, options);
}

Tensor adaptive_avg_pool1d(const Tensor& x, const Dims& output_size) {
  return adaptive_average("adaptive_avg_pool1d", 1, x, output_size);
}
Tensor adaptive_avg_pool2d(const Tensor& x, const Dims& output_size) {
  return adaptive_average("adaptive_avg_pool2d", 2, x, output_size);
}
Tensor adaptive_avg_pool3d(const Tensor& x, const Dims& output_size) {
  return adaptive_average("adaptive_avg_pool3d", 3, x, output_size);
}

Tensor max_pool1d(const Tensor& x, const Dims& kernel_size, const MaxPoolOptions& options) {
  return sliding_maximum("max_pool1d", 1, x, kernel_size, options);
}
Tensor max_pool2d(const Tensor& x, const Dims& kernel_size, const MaxPoolOptions& options) {
  return sliding_maximum("max_pool2d", 2, x, kernel_size, options);
}
Tensor max_pool3d(const Tensor& x, const Dims& kernel_size, const MaxPoolOptions& options) {
  return sliding_maximum("max_pool3d", 3, x, kernel_size, options);
}

ValuesAndIndices max_pool1d_with_indices(const Tensor& x, const Dims& kernel_size, const MaxPoolOptions& options) {
  return indexed_maximum("max_pool1d_with_indices", 1, x, kernel_size, options);
}
ValuesAndIndices max_pool2d_with_indices(const Tensor& x, const Dims& kernel_size, const MaxPoolOptions& options) {
  return indexed_maximum("max_pool2d_with_indices", 2, x, kernel_size, options);
}
ValuesAndIndices max_pool3d_with_indices(const Tensor& x, const Dims& kernel_size, const MaxPoolOptions& options) {
  return indexed_maximum("max_pool3d_with_indices", 3, x, kernel_size, options);
}

Tensor adaptive_max_pool1d(const Tensor& x, const Dims& output_size, const AdaptiveMaxPoolOptions& options) {
  return maximum(x, adaptive("adaptive_max_pool1d", 1, x, output_size), options.part_by_part);
}
Tensor adaptive_max_pool2d(const Tensor& x, const Dims& output_size, const AdaptiveMaxPoolOptions& options) {
  return maximum(x, adaptive("adaptive_max_pool2d", 2, x, output_size), options.part_by_part);
}
Tensor adaptive_max_pool3d(const Tensor& x, const Dims& output_size, const AdaptiveMaxPoolOptions& options) {
  return maximum(x, adaptive("adaptive_max_pool3d", 3, x, output_size), options.part_by_part);
}

}  // namespace argand
