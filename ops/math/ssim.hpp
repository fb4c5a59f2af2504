#pragma once

#include <argand/ops/loss.hpp>

namespace argand {

struct SSIMOptions {
  detail::ByName by_name{};
  /// The side of the window, which is odd. The default is 7, or 11 for a Gaussian window.
  detail::OptionalInteger win_size{};
  bool gaussian_weights = false;
  double sigma = 1.5;
  bool use_sample_covariance = true;
  double K1 = 0.01;
  double K2 = 0.03;
  /// Says how the values of a batch of images are combined.
  Reduction reduction = Reduction::mean;
};

/// The structural similarity (SSIM) of images [..., H, W], as scikit-image defines it. Complex images are compared by
/// their moduli. `data_range` is the distance between the least and the greatest possible value.
Tensor ssim(const Tensor& input, const Tensor& target, double data_range, const SSIMOptions& options = {});

}  // namespace argand
