#pragma once

#include <argand/layers/weighted.hpp>
#include <argand/ops/conv.hpp>

namespace argand {

struct ConvLayerOptions {
  detail::ByName by_name{};
  Dims stride = 1;
  Padding padding{};
  Dims dilation = 1;
  int64_t groups = 1;
  bool bias = true;
  PadMode padding_mode = PadMode::zeros;
  Device device{};
  DType dtype = f32;
  Init init = Init::standard;
  /// If this is not set, each call follows `set_accuracy`.
  std::optional<Accuracy> accuracy{};
};

/// A convolution layer calls conv1d, conv2d or conv3d with a learned weight [out, in / groups, kernel...] and bias. It
/// maps [N, in, ...] to [N, out, ...], and also accepts input without a batch dimension.
template <int Axes>
class Conv : public detail::WeightedLayer {
 public:
  using Options = ConvLayerOptions;

  Conv(int64_t in_channels, int64_t out_channels, const Dims& kernel_size, const Options& options = {});
  template <class A, class B>
    requires detail::NotAllIntegers<A, B>
  Conv(A in_channels, B out_channels, const Dims& kernel_size, const Options& options = {}) = delete;

  Tensor forward(const Tensor& x) const override;
  Conv clone() const { return argand::clone(*this); }

 private:
  friend struct detail::StreamRules;

  ConvOptions options_;
};

using Conv1d = Conv<1>;
using Conv2d = Conv<2>;
using Conv3d = Conv<3>;

struct ConvTransposeLayerOptions {
  detail::ByName by_name{};
  Dims stride = 1;
  Padding padding{};
  Dims output_padding = 0;
  int64_t groups = 1;
  bool bias = true;
  Dims dilation = 1;
  PadMode padding_mode = PadMode::zeros;
  Device device{};
  DType dtype = f32;
  Init init = Init::standard;
  /// If this is not set, each call follows `set_accuracy`.
  std::optional<Accuracy> accuracy{};
};

/// A transposed convolution layer calls conv_transpose1d, 2d or 3d with a learned weight [in, out / groups, kernel...]
/// and bias.
template <int Axes>
class ConvTranspose : public detail::WeightedLayer {
 public:
  using Options = ConvTransposeLayerOptions;

  ConvTranspose(int64_t in_channels, int64_t out_channels, const Dims& kernel_size, const Options& options = {});
  template <class A, class B>
    requires detail::NotAllIntegers<A, B>
  ConvTranspose(A in_channels, B out_channels, const Dims& kernel_size, const Options& options = {}) = delete;

  Tensor forward(const Tensor& x) const override;
  ConvTranspose clone() const { return argand::clone(*this); }

 private:
  friend struct detail::StreamRules;

  ConvTransposeOptions options_;
};

using ConvTranspose1d = ConvTranspose<1>;
using ConvTranspose2d = ConvTranspose<2>;
using ConvTranspose3d = ConvTranspose<3>;

}  // namespace argand
