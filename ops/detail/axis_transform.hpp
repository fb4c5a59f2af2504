#pragma once

#include <argand/tensor/tensor.hpp>

#include <string_view>

// The Fourier transform along one dimension, which the FFTs and the short-time transforms are made of.
namespace argand::detail {

/// The settings of a kernels::FftProblem, which says what they mean.
struct AxisTransform {
  int dim = 0;
  int64_t length = 0;
  /// The result's size along `dim`.
  int64_t outputs = 0;
  DType dtype = cf32;
  bool inverse = false;
  double scale = 1;
  bool mirrored = false;
};

/// Transforms `x`, which is no longer than the transform, into a result with the memory order `order`. The window is
/// optional and real, and must not need a gradient.
Tensor transform_axis(std::string_view op, const Tensor& x, const AxisTransform& transform, const Shape& order,
                      const Tensor& window = {});

/// The input as a spectral operation works on it. Integers become f32, and so do 16 bits under Autocast.
Tensor as_signal(std::string_view op, const Tensor& x);

}  // namespace argand::detail
