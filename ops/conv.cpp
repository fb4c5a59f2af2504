#include <argand/kernels/runtime.hpp>
#include <argand/ops/borders.hpp>
#include <argand/ops/conv_settings.hpp>
#include <argand/ops/padded_conv.hpp>
#include <argand/ops/spatial.hpp>
#include <argand/ops/weighted.hpp>
#include <argand/tensor/autograd.hpp>

namespace argand {

using namespace detail;
using kernels::ConvOperand;

ConvSettings::ConvSettings(std::string_view op, int axes, const ConvOptions& options)
    : stride(per_axis(op, "the stride", options.stride, axes, 1)),
      dilation(per_axis(op, "the dilation", options.dilation, axes, 1)),
      output_padding(repeated(axes, 0)),
      rule(options.padding.rule()),
      before(rule == Padding::Rule::given ? per_axis(op, "the padding", options.padding.before(), axes, 0)
                                          : output_padding),
      after(rule == Padding::Rule::given ? per_axis(op, "the padding", options.padding.after(), axes, 0)
                                         : output_padding),
      groups(options.groups),
      mode(options.padding_mode),
      accuracy(options.accuracy) {
  if (groups < 1) fail(op, "groups must be at least 1, but is {}", groups);
}

ConvSettings::ConvSettings(std::string_view op, int axes, const ConvTransposeOptions& options)
    : ConvSettings(op, axes,
                   ConvOptions{.stride = options.stride,
                               .padding = options.padding,
                               .dilation = options.dilation,
                               .groups = options.groups,
                               .padding_mode = options.padding_mode,
                               .accuracy = options.accuracy}) {
  transposed = true;
  output_padding = per_axis(op, "output_padding", options.output_padding, axes, 0);
  for (int axis = 0; axis < axes; ++axis) {
    if (output_padding[axis] >= std::max(stride[axis], dilation[axis])) {
      fail(op, "output_padding {} must be below the stride {} or the dilation {}", output_padding, stride, dilation);
    }
  }
}

void ConvSettings::resolve_padding(int axis, int64_t size, int64_t extent) {
  if (rule == Padding::Rule::given) return;
  const bool centred = rule == Padding::Rule::same;
  int64_t total = extent - stride[axis];
  if (!transposed) total = centred ? std::max<int64_t>(extent - 1 - (size - 1) % stride[axis], 0) : extent - 1;
  const int64_t causal_before = transposed ? 0 : total;
  before[axis] = centred ? std::max<int64_t>(total, 0) / 2 : causal_before;
  after[axis] = total - before[axis];
}

namespace {

/// All that the kernels need besides the operands.
struct Geometry {
  std::array<kernels::ConvAxis, 3> axes;
  std::array<int64_t, 3> padding_after;
  PadMode mode;
  int64_t groups;
  bool transposed;
  Accuracy accuracy;

  /// `x` and `y` are the operation's input and output, which a transposed convolution's kernels see swapped.
  void run(ConvOperand computed, ConvOperand conjugated, const Tensor& x, const Tensor& weight, const Tensor& y,
           const Tensor& bias = {}) const {
    const auto role = [&](ConvOperand operand) {
      if (!transposed || operand == ConvOperand::none || operand == ConvOperand::weight) return operand;
      return operand == ConvOperand::input ? ConvOperand::output : ConvOperand::input;
    };
    DerivedCache* cache = computed == ConvOperand::weight ? nullptr : impl_of("conv", weight).storage->derived_cache();
    padded_conv({with_three_axes(view_of(transposed ? y : x)), with_three_axes(view_of(weight)),
                 with_three_axes(view_of(transposed ? x : y)), view_of(bias), axes, groups, role(computed),
                 role(conjugated), accuracy, cache},
                mode, padding_after);
  }
};

/// A convolution whose arguments have been checked.
Tensor convolve(std::string_view op, const Geometry& geometry, const Tensor& x, const Tensor& weight,
                const Tensor& bias, const Shape& shape, DType dtype) {
  Tensor y = allocate(op, shape, dtype, x.device(), channels_last_order(shape.size()));
  geometry.run(ConvOperand::output, ConvOperand::none, x, weight, y, bias);
  if (!needs_record(x, weight, bias)) return y;
  return record_op(op, std::move(y), {x, weight, bias}, factors_to_save(x, weight),
                   [op, geometry, x_shape = x.shape(), x_dtype = x.dtype(), weight_shape = weight.shape(),
                    weight_dtype = weight.dtype()](const Backward& back) {
                     const Tensor& grad = back.grad();
                     Gradients gradients(3);
                     if (back.needs(0)) {
                       gradients[0] = allocate(op, x_shape, x_dtype, grad.device(), channels_last_order(grad.dim()));
                       geometry.run(ConvOperand::input, ConvOperand::weight, gradients[0], back.saved(0), grad);
                     }
                     if (back.needs(1)) {
                       gradients[1] = allocate(op, weight_shape, weight_dtype, grad.device());
                       geometry.run(ConvOperand::weight, ConvOperand::input, back.saved(1), gradients[1], grad);
                     }
                     if (back.needs(2)) gradients[2] = grad.transpose(1, -1);
                     return gradients;
                   });
}

/// The number of output channels, once the weight is known to fit the input.
int64_t checked_channels(std::string_view op, const Shape& input, const Shape& weight, const ConvSettings& settings) {
  const int64_t groups = settings.groups;
  const int axes = settings.stride.size();
  const int64_t channels = input[input.size() - axes - 1];
  if (weight.size() != axes + 2 || product(part(weight, 2, weight.size())) == 0) {
    fail(op, "the weight must be {} and then {} positive kernel sizes, but has shape {}",
         settings.transposed ? "[in, out / groups]" : "[out, in / groups]", axes, weight);
  }
  if (weight[0] % groups != 0) {
    fail(op, "groups {} must divide the weight's {} {} channels (shape {})", groups, weight[0],
         settings.transposed ? "input" : "output", weight);
  }
  const int64_t grouped = checked_multiply(op, weight[1], groups);
  const int64_t expected = settings.transposed ? weight[0] : grouped;
  if (channels != expected) {
    fail(op, "the input has {} channels (shape {}) but the weight expects {} (shape {}, groups {})", channels, input,
         expected, weight, groups);
  }
  return settings.transposed ? grouped : weight[0];
}

int64_t output_size(std::string_view op, const ConvSettings& settings, int axis, const Shape& input, int64_t extent) {
  const int dim = input.size() - settings.stride.size() + axis;
  const int64_t size = input[dim];
  const int64_t padding = settings.before[axis] + settings.after[axis];
  if (!settings.transposed) {
    if (size + padding < extent) {
      fail(op, "the kernel spans {} positions, but dimension {} of the input (shape {}) has only {} with its padding",
           extent, dim, input, size + padding);
    }
    return (size + padding - extent) / settings.stride[axis] + 1;
  }
  const int64_t full = checked_multiply(op, size - 1, settings.stride[axis]) + extent + settings.output_padding[axis];
  if (full <= padding) {
    fail(op, "the padding crops {} positions, but dimension {} of the output has only {} (input shape {})", padding,
         dim, full, input);
  }
  return full - padding;
}

Tensor convolution(std::string_view op, const Tensor& x, const Tensor& weight, const Tensor& bias,
                   ConvSettings settings) {
  const int axes = settings.stride.size();
  const bool unbatched = is_unbatched(op, x, axes);
  const Shape& input = x.shape();
  const Shape& filters = view_of(op, weight).shape;
  Shape shape = {unbatched ? 1 : input[0], checked_channels(op, input, filters, settings)};
  const DType dtype = weighted_dtype(op, x, weight, bias, shape[1]);

  Geometry geometry{
      {}, {}, settings.mode, settings.groups, settings.transposed, settings.accuracy.value_or(accuracy())};
  for (int axis = 0; axis < axes; ++axis) {
    const int64_t extent = kernel_extent(op, filters[2 + axis], settings.dilation[axis]);
    settings.resolve_padding(axis, x.size(axis - axes), extent);
    shape.push_back(output_size(op, settings, axis, input, extent));
    geometry.axes[3 - axes + axis] = {settings.stride[axis], settings.dilation[axis], settings.before[axis]};
    geometry.padding_after[3 - axes + axis] = std::max<int64_t>(settings.after[axis], 0);
  }
  const Shape& padded = settings.transposed ? shape : input;
  for (int axis = 0; axis < axes; ++axis) {
    check_border(op, settings.mode, padded, padded.size() - axes + axis,
                 std::max(settings.before[axis], settings.after[axis]));
  }
  const Weighted in(x, weight, bias, dtype);
  if (unbatched) return convolve(op, geometry, in.x.unsqueeze(0), in.weight, in.bias, shape, in.dtype).squeeze(0);
  return convolve(op, geometry, in.x, in.weight, in.bias, shape, in.dtype);
}

template <class Options>
Tensor convolution(std::string_view op, int axes, const Tensor& x, const Tensor& weight, const Tensor& bias,
                   const Options& options) {
  return convolution(op, x, weight, bias, ConvSettings(op, axes, options));
}

}  // namespace

std::string to_string(const Padding& padding) {
  if (padding.rule() != Padding::Rule::given) return padding.rule() == Padding::Rule::same ? "same" : "causal";
  if (padding.before() == padding.after()) return to_string(padding.before());
  return fmt::format("{} before and {} after", padding.before(), padding.after());
}

Tensor conv1d(const Tensor& x, const Tensor& weight, const Tensor& bias, const ConvOptions& options) {
  return convolution("conv1d", 1, x, weight, bias, options);
}
Tensor conv2d(const Tensor& x, const Tensor& weight, const Tensor& bias, const ConvOptions& options) {
  return convolution("conv2d", 2, x, weight, bias, options);
}
Tensor conv3d(const Tensor& x, const Tensor& weight, const Tensor& bias, const ConvOptions& options) {
  return convolution("conv3d", 3, x, weight, bias, options);
}

Tensor conv_transpose1d(const Tensor& x, const Tensor& weight, const Tensor& bias,
                        const ConvTransposeOptions& options) {
  return convolution("conv_transpose1d", 1, x, weight, bias, options);
}
Tensor conv_transpose2d(const Tensor& x, const Tensor& weight, const Tensor& bias,
                        const ConvTransposeOptions& options) {
  return convolution("conv_transpose2d", 2, x, weight, bias, options);
}
Tensor conv_transpose3d(const Tensor& x, const Tensor& weight, const Tensor& bias,
                        const ConvTransposeOptions& options) {
  return convolution("conv_transpose3d", 3, x, weight, bias, options);
}

}  // namespace argand
