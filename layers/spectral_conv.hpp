#pragma once

#include <argand/init/init.hpp>
#include <argand/layers/module.hpp>
#include <argand/ops/spectral_conv.hpp>

namespace argand {

struct SpectralConvLayerOptions {
  bool bias = true;
  Device device{};
  /// The dtype of the input fields and the bias. The weight is always complex, and is one-sided if this dtype is real.
  DType dtype = f32;
  /// The scheme is applied to each mode's matrix [out, in].
  Init init = Init::standard;
};

/// The layer of a Fourier neural operator calls spectral_conv1d, 2d or 3d with a learned weight [out, in, modes...] and
/// bias.
///
/// `n_modes` counts both the negative and the non-negative frequencies along each axis, so a real layer's weight has
/// n_modes / 2 + 1 modes along the last. The weight is stored mode by mode, not in row-major order.
template <int Axes>
class SpectralConv : public Module {
 public:
  using Options = SpectralConvLayerOptions;

  SpectralConv(int64_t in_channels, int64_t out_channels, const Dims& n_modes, const Options& options = {});
  template <class A, class B>
    requires detail::NotAllIntegers<A, B>
  SpectralConv(A in_channels, B out_channels, const Dims& n_modes, const Options& options = {}) = delete;

  Tensor forward(const Tensor& x) const override;
  SpectralConv clone() const { return argand::clone(*this); }

  const Tensor& weight() const { return weight_; }
  /// The bias is undefined if the layer has none.
  const Tensor& bias() const { return bias_; }

 private:
  SpectralConvOptions options_;
  Tensor weight_;
  Tensor bias_;
};

using SpectralConv1d = SpectralConv<1>;
using SpectralConv2d = SpectralConv<2>;
using SpectralConv3d = SpectralConv<3>;

}  // namespace argand
