#include <argand/layers/conv.hpp>
#include <argand/layers/description.hpp>
#include <argand/ops/detail/conv_settings.hpp>
#include <argand/ops/detail/spatial.hpp>

namespace argand {

using namespace detail;

namespace {

ConvOptions op_options(const ConvLayerOptions& layer) {
  return {.stride = layer.stride,
          .padding = layer.padding,
          .dilation = layer.dilation,
          .groups = layer.groups,
          .padding_mode = layer.padding_mode,
          .accuracy = layer.accuracy};
}

ConvTransposeOptions op_options(const ConvTransposeLayerOptions& layer) {
  return {.stride = layer.stride,
          .padding = layer.padding,
          .output_padding = layer.output_padding,
          .groups = layer.groups,
          .dilation = layer.dilation,
          .padding_mode = layer.padding_mode,
          .accuracy = layer.accuracy};
}

/// Checks a layer's arguments, so that a mistake shows where the layer is made.
template <class Spec, class Options>
Spec make_spec(std::string_view kind, int axes, int64_t in, int64_t out, const Dims& kernel_size,
               const Options& options) {
  const std::string name = fmt::format("{}{}d", kind, axes);
  const ConvSettings settings(name, axes, op_options(options));
  if (in < 1 || out < 1 || in % settings.groups != 0 || out % settings.groups != 0) {
    fail(name, "the channel counts {} and {} must be positive multiples of groups {}", in, out, settings.groups);
  }
  const Shape channels = settings.transposed ? Shape{in, out / settings.groups} : Shape{out, in / settings.groups};
  Description description(name);
  description.argument(in).argument(out).argument(kernel_size).option("stride", options.stride, 1);
  if (settings.rule == Padding::Rule::given && settings.before == settings.after) {
    description.option("padding", options.padding.before(), 0);
  } else {
    description.option("padding", to_string(options.padding), "");
  }
  description.option("output_padding", settings.output_padding, repeated(axes, 0))
      .option("dilation", options.dilation, 1)
      .option("groups", options.groups, 1)
      .option("padding_mode", to_string(options.padding_mode), "zeros")
      .option("accuracy", options.accuracy);
  return {description.text(),     joined(channels, per_axis(name, "the kernel size", kernel_size, axes, 1)),
          options.bias ? out : 0, options.device,
          options.dtype,          options.init};
}

}  // namespace

template <int Axes>
Conv<Axes>::Conv(int64_t in_channels, int64_t out_channels, const Dims& kernel_size, const Options& options)
    : WeightedLayer(make_spec<Spec>("Conv", Axes, in_channels, out_channels, kernel_size, options)),
      options_(op_options(options)) {}

template <int Axes>
Tensor Conv<Axes>::forward(const Tensor& x) const {
  return std::array{conv1d, conv2d, conv3d}[Axes - 1](x, weight(), bias(), options_);
}

template <int Axes>
ConvTranspose<Axes>::ConvTranspose(int64_t in_channels, int64_t out_channels, const Dims& kernel_size,
                                   const Options& options)
    : WeightedLayer(make_spec<Spec>("ConvTranspose", Axes, in_channels, out_channels, kernel_size, options)),
      options_(op_options(options)) {}

template <int Axes>
Tensor ConvTranspose<Axes>::forward(const Tensor& x) const {
  return std::array{conv_transpose1d, conv_transpose2d, conv_transpose3d}[Axes - 1](x, weight(), bias(), options_);
}

template class Conv<1>;
template class Conv<2>;
template class Conv<3>;
template class ConvTranspose<1>;
template class ConvTranspose<2>;
template class ConvTranspose<3>;

}  // namespace argand
