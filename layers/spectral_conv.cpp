#include <argand/init/spectral.hpp>
#include <argand/layers/description.hpp>
#include <argand/layers/spectral_conv.hpp>
#include <argand/tensor/impl.hpp>

namespace argand {

using namespace detail;

namespace {

std::string spectral_conv_name(int axes) { return fmt::format("SpectralConv{}d", axes); }

std::string describe(int axes, int64_t in, int64_t out, const Dims& n_modes) {
  return Description(spectral_conv_name(axes)).argument(in).argument(out).argument(n_modes).text();
}

}  // namespace

template <int Axes>
SpectralConv<Axes>::SpectralConv(int64_t in_channels, int64_t out_channels, const Dims& n_modes, const Options& options)
    : Module(describe(Axes, in_channels, out_channels, n_modes)), options_{.onesided = !is_complex(options.dtype)} {
  const std::string name = spectral_conv_name(Axes);
  const Tensor weight =
      empty_spectral_weight(name, Axes, in_channels, out_channels, n_modes, options.dtype, options.device);
  const Tensor bias = options.bias ? allocate(name, {out_channels}, options.dtype, options.device) : Tensor();
  initialize_spectral(weight, bias, options.init, default_generator());
  weight_ = register_parameter("weight", weight);
  if (options.bias) bias_ = register_parameter("bias", bias);
}

template <int Axes>
Tensor SpectralConv<Axes>::forward(const Tensor& x) const {
  return std::array{spectral_conv1d, spectral_conv2d, spectral_conv3d}[Axes - 1](x, weight_, bias_, options_);
}

template class SpectralConv<1>;
template class SpectralConv<2>;
template class SpectralConv<3>;

}  // namespace argand
