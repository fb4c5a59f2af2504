// Average and max pooling, over sliding or adaptive windows.
#include <argand/kernels/pool.hpp>
#include <argand/ops/complex.hpp>
#include <argand/ops/detail/gather.hpp>
#include <argand/ops/detail/pool_settings.hpp>
#include <argand/ops/detail/spatial.hpp>
#include <argand/ops/detail/table.hpp>
#include <argand/ops/reduction.hpp>
#include <argand/tensor/apply.hpp>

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

PoolAxis sliding_axis(const PoolSettings& settings, int axis) {
  return {settings.kernel[axis], settings.stride[axis], settings.dilation[axis], settings.padding[axis],
          settings.count_padding};
}

/// The windows of a pooling over an input [N, C, ...] or [C, ...]. They are adaptive if there is an `output_size`.
struct Windows {
  PoolSettings sliding{};
  Shape output_size{};

  /// Lists the members, followed by the other options of the primitive that holds them.
  Fields fields_and(Fields others) {
    others.insert(others.begin(), {{"kernel_size", sliding.kernel},
                                   {"stride", sliding.stride},
                                   {"padding", sliding.padding},
                                   {"dilation", sliding.dilation},
                                   {"ceil_mode", sliding.ceil_mode},
                                   {"count_include_pad", sliding.count_padding},
                                   {"output_size", output_size}});
    return others;
  }

  bool is_adaptive() const { return !output_size.empty(); }
  int axes() const { return is_adaptive() ? output_size.size() : sliding.kernel.size(); }

  /// Throws unless the input fits the windows.
  TensorSpec result_for(std::string_view op, const Tensor& x) const {
    const Shape sizes = is_adaptive() ? adaptive_size(op, x) : pooled_size(op, x, sliding);
    const View& input = view_of(x);
    return {joined(part(input.shape, 0, input.rank() - axes()), sizes), input.dtype, input.device, input.order()};
  }

  void run(Pooling pooling, const Tensor& input, const Tensor& output, const Tensor& indices = {}) const {
    const int count = axes();
    const auto batched = [count](const Tensor& tensor) {
      const View& view = view_of(tensor);
      return view.rank() == count + 2 ? with_three_axes(view) : with_three_axes(view.unsqueeze(0));
    };
    kernels::PoolProblem problem{pooling, batched(input), batched(output),
                                 indices.defined() ? batched(indices) : View()};
    for (int axis = 0; axis < count; ++axis) {
      problem.axes[3 - count + axis] = is_adaptive() ? PoolAxis{.kernel = 0} : sliding_axis(sliding, axis);
    }
    kernels::pool(problem);
  }

  const Shape& adaptive_size(std::string_view op, const Tensor& x) const {
    is_unbatched(op, x, axes());
    require_floating(op, x.dtype());
    for (int axis = 0; axis < axes(); ++axis) checked_multiply(op, x.size(axis - axes()), output_size[axis]);
    return output_size;
  }
};

Windows adaptive(std::string_view op, int axes, const Dims& output_size) {
  return {.output_size = per_axis(op, "the output size", output_size, axes, 1)};
}

/// The adjoint of a pooling. Its inputs are the cotangent and, for max pooling, the positions of the maxima.
struct PoolGradient {
  static constexpr std::string_view name = "pool_gradient";
  Windows windows{};
  /// The shape and the memory order of the pooling's input.
  Shape shape{}, order{};
  Fields fields() { return windows.fields_and({{"shape", shape}, {"order", order}}); }

  static Gradients of(const Windows& windows, const GradientContext& back, const Tensor& indices) {
    const TensorSpec x = back.input_spec(0);
    return {apply(back.op(), PoolGradient{windows, x.shape, x.order}, back.grad(), indices)};
  }

  TensorSpec infer(const Inputs& in) const { return {shape, in.view(0).dtype, in.view(0).device, order}; }
  void run(const Inputs& in, const Tensor& out) const {
    windows.run(in[1].defined() ? Pooling::max_gradient : Pooling::average_gradient, out, in[0], in[1]);
  }
  static void save(const Saver& save) { save.input(1); }
  Gradients gradient(const GradientContext& back) const;
};

struct AvgPool {
  static constexpr std::string_view name = "avg_pool";
  Windows windows{};
  Fields fields() { return windows.fields_and({}); }

  TensorSpec infer(const Inputs& in) const { return windows.result_for(in.op(), in[0]); }
  void run(const Inputs& in, const Tensor& out) const { windows.run(Pooling::average, in[0], out); }
  Gradients gradient(const GradientContext& back) const { return PoolGradient::of(windows, back, {}); }
};

Gradients PoolGradient::gradient(const GradientContext& back) const {
  const Tensor& indices = back.input(1);
  if (!indices.defined()) return {apply(back.op(), AvgPool{windows}, back.grad()), {}};
  const int first = shape.size() - windows.axes();
  const Tensor picked = gather(back.op(), back.grad().flatten(first), first, indices.to(i64).flatten(first));
  return {picked.reshape(indices.shape()), {}};
}

/// The results are the maxima and, if there is an `index_dtype`, their positions.
struct MaxPool {
  static constexpr std::string_view name = "max_pool";
  Windows windows{};
  std::optional<DType> index_dtype{};
  Fields fields() { return windows.fields_and({{"index_dtype", index_dtype}}); }

  TensorSpecs infer(const Inputs& in) const {
    TensorSpecs results(index_dtype ? 2 : 1, windows.result_for(in.op(), in[0]));
    if (index_dtype) results[1].dtype = *index_dtype;
    return results;
  }
  void run(const Inputs& in, const Results& out) const {
    windows.run(Pooling::max, in[0], out[0], index_dtype ? out[1] : Tensor());
  }
  // A pooling that was traced without gradients has no positions, so its gradient finds them again.
  void save(const Saver& save) const { index_dtype ? save.result(1) : save.input(0); }
  Gradients gradient(const GradientContext& back) const {
    return PoolGradient::of(windows, back,
                            index_dtype ? back.result(1) : apply(back.op(), MaxPool{windows, i64}, back.input(0))[1]);
  }
};

Tensor adaptive_average(std::string_view op, int axes, const Tensor& x, const Dims& output_size) {
  const AvgPool pool{adaptive(op, axes, output_size)};
  if (checked_count(op, pool.windows.adaptive_size(op, x)) > 1) return apply(op, pool, x);
  // A single window leaves the pooling kernel nothing to vectorise across.
  const NoAutocast no_autocast;
  return mean(x, part(row_major_order(x.dim()), x.dim() - axes, x.dim()), {.keepdim = true});
}

Tensor maximum(std::string_view op, const Tensor& x, const Windows& windows, bool part_by_part) {
  const View& input = view_of(op, x);
  if (part_by_part && is_complex(input.dtype)) {
    return complex(maximum(op, x.real(), windows, false), maximum(op, x.imag(), windows, false));
  }
  std::optional<DType> index_dtype;
  if (needs_record(x)) {
    // In 16 bits, 64-bit positions would outweigh the values.
    const Shape sizes = part(input.shape, std::max(input.rank() - windows.axes(), 0), input.rank());
    index_dtype = product(sizes) <= std::numeric_limits<std::int32_t>::max() ? i32 : i64;
  }
  return std::move(apply(op, MaxPool{windows, index_dtype}, x)[0]);
}

Tensor sliding_average(std::string_view op, int axes, const Tensor& x, const Dims& kernel,
                       const AvgPoolOptions& options) {
  return apply(op, AvgPool{{PoolSettings(op, axes, kernel, options)}}, x);
}

Tensor sliding_maximum(std::string_view op, int axes, const Tensor& x, const Dims& kernel,
                       const MaxPoolOptions& options) {
  return maximum(op, x, {PoolSettings(op, axes, kernel, options)}, options.part_by_part);
}

Tensor adaptive_maximum(std::string_view op, int axes, const Tensor& x, const Dims& output_size,
                        const AdaptiveMaxPoolOptions& options) {
  return maximum(op, x, adaptive(op, axes, output_size), options.part_by_part);
}

ValuesAndIndices indexed_maximum(std::string_view op, int axes, const Tensor& x, const Dims& kernel,
                                 const MaxPoolOptions& options) {
  const MaxPool pool{{PoolSettings(op, axes, kernel, options)}, i64};
  if (options.part_by_part) {
    require_real(op, view_of(op, x).dtype,
                 "with part_by_part each plane has its own indices, so pool real() and imag()");
  }
  const Results results = apply(op, pool, x);
  return {results[0], results[1]};
}

}  // namespace

Shape detail::pooled_size(std::string_view op, const Tensor& x, const PoolSettings& settings) {
  const int count = settings.kernel.size();
  is_unbatched(op, x, count);
  require_floating(op, x.dtype());
  Shape sizes;
  for (int axis = 0; axis < count; ++axis) {
    const PoolAxis rule = sliding_axis(settings, axis);
    const int64_t size = x.size(axis - count);
    const int64_t extent = kernel_extent(op, rule.kernel, rule.dilation);
    int64_t outputs =
        count_windows(op, x.shape(), x.dim() - count + axis, 2 * rule.padding, extent, rule.stride, settings.ceil_mode);
    // Ceil mode adds no window that starts in the far padding.
    if (settings.ceil_mode && (outputs - 1) * rule.stride >= size + rule.padding) --outputs;
    for (int64_t i = 0; rule.dilation > size && i < outputs; ++i) {
      if (rule.window(i, size, outputs).count < 1) {
        fail(op, "with the dilation {}, a window holds no element of the input (shape {})", settings.dilation,
             x.shape());
      }
    }
    sizes.push_back(outputs);
  }
  return sizes;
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
  return adaptive_maximum("adaptive_max_pool1d", 1, x, output_size, options);
}
Tensor adaptive_max_pool2d(const Tensor& x, const Dims& output_size, const AdaptiveMaxPoolOptions& options) {
  return adaptive_maximum("adaptive_max_pool2d", 2, x, output_size, options);
}
Tensor adaptive_max_pool3d(const Tensor& x, const Dims& output_size, const AdaptiveMaxPoolOptions& options) {
  return adaptive_maximum("adaptive_max_pool3d", 3, x, output_size, options);
}

}  // namespace argand

namespace argand::table {

template <>
Members members_of(AvgPoolOptions& o) {
  return {{"stride", o.stride},
          {"padding", o.padding},
          {"ceil_mode", o.ceil_mode},
          {"count_include_pad", o.count_include_pad}};
}

template <>
Members members_of(MaxPoolOptions& o) {
  return {{"stride", o.stride},
          {"padding", o.padding},
          {"dilation", o.dilation},
          {"ceil_mode", o.ceil_mode},
          {"part_by_part", o.part_by_part}};
}

template <>
Members members_of(AdaptiveMaxPoolOptions& o) {
  return {{"part_by_part", o.part_by_part}};
}

template <>
Members members_of(MaxUnpoolOptions& o) {
  return {{"stride", o.stride}, {"padding", o.padding}, {"output_size", o.output_size}};
}

template <>
Members members_of(LPPoolOptions& o) {
  return {{"stride", o.stride}, {"ceil_mode", o.ceil_mode}};
}

void list_pool(Table& table) {
  table.add("avg_pool1d", avg_pool1d, {"input", "kernel_size"});
  table.add("avg_pool2d", avg_pool2d, {"input", "kernel_size"});
  table.add("avg_pool3d", avg_pool3d, {"input", "kernel_size"});
  table.add("max_pool1d", max_pool1d, {"input", "kernel_size"});
  table.add("max_pool2d", max_pool2d, {"input", "kernel_size"});
  table.add("max_pool3d", max_pool3d, {"input", "kernel_size"});
  table.add("max_pool1d_with_indices", max_pool1d_with_indices, {"input", "kernel_size"});
  table.add("max_pool2d_with_indices", max_pool2d_with_indices, {"input", "kernel_size"});
  table.add("max_pool3d_with_indices", max_pool3d_with_indices, {"input", "kernel_size"});
  table.add("adaptive_avg_pool1d", adaptive_avg_pool1d, {"input", "output_size"});
  table.add("adaptive_avg_pool2d", adaptive_avg_pool2d, {"input", "output_size"});
  table.add("adaptive_avg_pool3d", adaptive_avg_pool3d, {"input", "output_size"});
  table.add("adaptive_max_pool1d", adaptive_max_pool1d, {"input", "output_size"});
  table.add("adaptive_max_pool2d", adaptive_max_pool2d, {"input", "output_size"});
  table.add("adaptive_max_pool3d", adaptive_max_pool3d, {"input", "output_size"});
  table.add("max_unpool1d", max_unpool1d, {"input", "indices", "kernel_size"});
  table.add("max_unpool2d", max_unpool2d, {"input", "indices", "kernel_size"});
  table.add("max_unpool3d", max_unpool3d, {"input", "indices", "kernel_size"});
  constexpr std::string_view by_moduli = "Complex values enter by their moduli, so the result is real.";
  table.add("lp_pool1d", lp_pool1d, {"input", "norm_type", "kernel_size"}).summarize(by_moduli);
  table.add("lp_pool2d", lp_pool2d, {"input", "norm_type", "kernel_size"}).summarize(by_moduli);
  table.add("lp_pool3d", lp_pool3d, {"input", "norm_type", "kernel_size"}).summarize(by_moduli);
}

}  // namespace argand::table
