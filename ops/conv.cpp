// Checks the arguments of convolutions and works out their geometry. detail/convolution.hpp has the primitive.
#include <argand/kernels/runtime.hpp>
#include <argand/ops/detail/borders.hpp>
#include <argand/ops/detail/conv_settings.hpp>
#include <argand/ops/detail/convolution.hpp>
#include <argand/ops/detail/spatial.hpp>
#include <argand/ops/detail/table.hpp>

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

/// Checks that the weight fits the input, and gives the number of output channels.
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
  const int64_t padding = settings.before[axis] + settings.after[axis];
  if (!settings.transposed) return count_windows(op, input, dim, padding, extent, settings.stride[axis]);
  const int64_t full = windows_span(op, input[dim], extent, settings.stride[axis]) + settings.output_padding[axis];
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
  // A transposed convolution is the input gradient of an ordinary one.
  Convolution pass{.computed = settings.transposed ? ConvOperand::input : ConvOperand::output,
                   .shape = {unbatched ? 1 : input[0], checked_channels(op, input, filters, settings)},
                   .stride = settings.stride,
                   .dilation = settings.dilation,
                   .groups = settings.groups,
                   .mode = settings.mode,
                   .accuracy = settings.accuracy.value_or(accuracy())};
  for (int axis = 0; axis < axes; ++axis) {
    const int64_t extent = kernel_extent(op, filters[2 + axis], settings.dilation[axis]);
    settings.resolve_padding(axis, x.size(axis - axes), extent);
    pass.shape.push_back(output_size(op, settings, axis, input, extent));
    pass.before.push_back(settings.before[axis]);
    pass.after.push_back(std::max<int64_t>(settings.after[axis], 0));
  }
  const Shape& padded = settings.transposed ? pass.shape : input;
  for (int axis = 0; axis < axes; ++axis) {
    check_border(op, pass.mode, padded, padded.size() - axes + axis, std::max(pass.before[axis], pass.after[axis]));
  }
  return unbatched ? apply(op, pass, x.unsqueeze(0), weight, bias).squeeze(0) : apply(op, pass, x, weight, bias);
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

namespace argand::table {

template <>
Members members_of(ConvOptions& o) {
  return {{"stride", o.stride}, {"padding", o.padding},           {"dilation", o.dilation},
          {"groups", o.groups}, {"padding_mode", o.padding_mode}, {"accuracy", o.accuracy}};
}

template <>
Members members_of(ConvTransposeOptions& o) {
  return {{"stride", o.stride},    {"padding", o.padding},   {"output_padding", o.output_padding},
          {"groups", o.groups},    {"dilation", o.dilation}, {"padding_mode", o.padding_mode},
          {"accuracy", o.accuracy}};
}

void list_conv(Table& table) {
  constexpr std::string_view summary = "Real and complex operands mix freely, and the result is channels-last.";
  table.add("conv1d", conv1d, {"input", "weight", {"bias", std::nullopt}}).summarize(summary);
  table.add("conv2d", conv2d, {"input", "weight", {"bias", std::nullopt}}).summarize(summary);
  table.add("conv3d", conv3d, {"input", "weight", {"bias", std::nullopt}}).summarize(summary);
  table.add("conv_transpose1d", conv_transpose1d, {"input", "weight", {"bias", std::nullopt}}).summarize(summary);
  table.add("conv_transpose2d", conv_transpose2d, {"input", "weight", {"bias", std::nullopt}}).summarize(summary);
  table.add("conv_transpose3d", conv_transpose3d, {"input", "weight", {"bias", std::nullopt}}).summarize(summary);
}

}  // namespace argand::table
