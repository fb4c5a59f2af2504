#pragma once

#include <argand/tensor/tensor.hpp>

#include <optional>

// Spectral convolution is the layer of the Fourier neural operator (FNO). It transforms x [N, in, grid...] or
// [in, grid...], multiplies each of the lowest modes by a matrix of its own, drops the other modes, transforms back,
// and adds bias [out].
//
// The weight is [out, in, modes...]. Along an axis, m modes are the frequencies -(m / 2), ..., (m - 1) / 2 in cycles
// per grid, so one weight serves grids of any size; frequencies that a grid lacks are left out. Everything between the
// input and the result has 32 bits or more, and the result keeps the input's memory order.
namespace argand {

struct SpectralConvOptions {
  /// If true, the weight is that of a real filter: along its last axis it holds the frequencies 0, ..., m - 1, and
  /// their mirror images get the conjugates, as in `irfftn`. Real input then gives a real result, and complex input is
  /// filtered part by part. If false, the result is complex. The default is true for real input.
  std::optional<bool> onesided{};
};

Tensor spectral_conv1d(const Tensor& x, const Tensor& weight, const Tensor& bias = {},
                       const SpectralConvOptions& options = {});
Tensor spectral_conv2d(const Tensor& x, const Tensor& weight, const Tensor& bias = {},
                       const SpectralConvOptions& options = {});
Tensor spectral_conv3d(const Tensor& x, const Tensor& weight, const Tensor& bias = {},
                       const SpectralConvOptions& options = {});

}  // namespace argand
