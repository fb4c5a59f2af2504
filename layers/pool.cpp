#include <argand/layers/description.hpp>
#include <argand/layers/pool.hpp>
#include <argand/ops/detail/pool_settings.hpp>
#include <argand/ops/detail/spatial.hpp>

namespace argand {

using namespace detail;

namespace {

// These check a layer's arguments, so that a mistake shows where the layer is made.

template <class Options>
Description sliding(std::string_view kind, int axes, const Dims& kernel_size, const Options& options) {
  const std::string name = fmt::format("{}{}d", kind, axes);
  const PoolSettings settings(name, axes, kernel_size, options);
  return Description(name)
      .argument(kernel_size)
      .option("stride", options.stride, Dims())
      .option("padding", options.padding, 0)
      .option("dilation", settings.dilation, repeated(axes, 1))
      .flag("ceil_mode", options.ceil_mode, false);
}

Description adaptive(std::string_view kind, int axes, const Dims& output_size) {
  const std::string name = fmt::format("{}{}d", kind, axes);
  per_axis(name, "the output size", output_size, axes, 1);
  return Description(name).argument(output_size);
}

Description powers(int axes, double norm_type, const Dims& kernel_size, const LPPoolOptions& options) {
  const std::string name = fmt::format("LPPool{}d", axes);
  const PoolSettings settings(name, axes, norm_type, kernel_size, options);
  return Description(name)
      .argument(fmt::format("{}", norm_type))
      .argument(kernel_size)
      .option("stride", options.stride, Dims())
      .flag("ceil_mode", settings.ceil_mode, false);
}

}  // namespace

template <int Axes>
AvgPool<Axes>::AvgPool(const Dims& kernel_size, const Options& options)
    : Module(sliding("AvgPool", Axes, kernel_size, options)
                 .flag("count_include_pad", options.count_include_pad, true)
                 .text()),
      kernel_size_(kernel_size),
      options_(options) {}

template <int Axes>
Tensor AvgPool<Axes>::forward(const Tensor& x) const {
  return std::array{avg_pool1d, avg_pool2d, avg_pool3d}[Axes - 1](x, kernel_size_, options_);
}

template <int Axes>
MaxPool<Axes>::MaxPool(const Dims& kernel_size, const Options& options)
    : Module(sliding("MaxPool", Axes, kernel_size, options).flag("part_by_part", options.part_by_part, false).text()),
      kernel_size_(kernel_size),
      options_(options) {}

template <int Axes>
Tensor MaxPool<Axes>::forward(const Tensor& x) const {
  return std::array{max_pool1d, max_pool2d, max_pool3d}[Axes - 1](x, kernel_size_, options_);
}

template <int Axes>
ValuesAndIndices MaxPool<Axes>::forward_with_indices(const Tensor& x) const {
  constexpr std::array functions = {max_pool1d_with_indices, max_pool2d_with_indices, max_pool3d_with_indices};
  return functions[Axes - 1](x, kernel_size_, options_);
}

template <int Axes>
AdaptiveAvgPool<Axes>::AdaptiveAvgPool(const Dims& output_size)
    : Module(adaptive("AdaptiveAvgPool", Axes, output_size).text()), output_size_(output_size) {}

template <int Axes>
Tensor AdaptiveAvgPool<Axes>::forward(const Tensor& x) const {
  return std::array{adaptive_avg_pool1d, adaptive_avg_pool2d, adaptive_avg_pool3d}[Axes - 1](x, output_size_);
}

template <int Axes>
AdaptiveMaxPool<Axes>::AdaptiveMaxPool(const Dims& output_size, const Options& options)
    : Module(adaptive("AdaptiveMaxPool", Axes, output_size).flag("part_by_part", options.part_by_part, false).text()),
      output_size_(output_size),
      options_(options) {}

template <int Axes>
Tensor AdaptiveMaxPool<Axes>::forward(const Tensor& x) const {
  return std::array{adaptive_max_pool1d, adaptive_max_pool2d, adaptive_max_pool3d}[Axes - 1](x, output_size_, options_);
}

template <int Axes>
MaxUnpool<Axes>::MaxUnpool(const Dims& kernel_size, const Options& options)
    : Module(
          sliding("MaxUnpool", Axes, kernel_size, MaxPoolOptions{.stride = options.stride, .padding = options.padding})
              .option("output_size", options.output_size, Dims())
              .text()),
      kernel_size_(kernel_size),
      options_(options) {}

template <int Axes>
Tensor MaxUnpool<Axes>::forward(const Tensor& x, const Tensor& indices, const Dims& output_size) const {
  const Options options{.stride = options_.stride,
                        .padding = options_.padding,
                        .output_size = output_size.empty() ? options_.output_size : output_size};
  return std::array{max_unpool1d, max_unpool2d, max_unpool3d}[Axes - 1](x, indices, kernel_size_, options);
}

template <int Axes>
Tensor MaxUnpool<Axes>::forward(const Tensor& /*x*/) const {
  fail<TypeError>(fmt::format("MaxUnpool{}d", Axes),
                  "the layer needs the indices from MaxPool's forward_with_indices; call forward(x, indices)");
}

template <int Axes>
LPPool<Axes>::LPPool(double norm_type, const Dims& kernel_size, const Options& options)
    : Module(powers(Axes, norm_type, kernel_size, options).text()),
      norm_type_(norm_type),
      kernel_size_(kernel_size),
      options_(options) {}

template <int Axes>
Tensor LPPool<Axes>::forward(const Tensor& x) const {
  return std::array{lp_pool1d, lp_pool2d, lp_pool3d}[Axes - 1](x, norm_type_, kernel_size_, options_);
}

template class AvgPool<1>;
template class AvgPool<2>;
template class AvgPool<3>;
template class MaxPool<1>;
template class MaxPool<2>;
template class MaxPool<3>;
template class AdaptiveAvgPool<1>;
template class AdaptiveAvgPool<2>;
template class AdaptiveAvgPool<3>;
template class AdaptiveMaxPool<1>;
template class AdaptiveMaxPool<2>;
template class AdaptiveMaxPool<3>;
template class MaxUnpool<1>;
template class MaxUnpool<2>;
template class MaxUnpool<3>;
template class LPPool<1>;
template class LPPool<2>;
template class LPPool<3>;

}  // namespace argand
