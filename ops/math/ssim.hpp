#pragma once

#include <argand/ops/loss.hpp>

namespace argand {

struct SSIMOptions {
  detail::ByName by_name{};
  /// The side of the window, which is odd. The default is 7, or what covers 3.5 sigma of a Gaussian window: 11. For
  /// such a window, it sets only the border that is left out and the number of samples.
  detail::OptionalInteger win_size{};
  bool gaussian_weights = false;
  double sigma = 1.5;
  /// Whether the variances divide by one less than the number of samples in the window.
  bool use_sample_covariance = true;
  /// These shares of the data's range keep the ratios of the means and of the variances away from 0 / 0.
  double K1 = 0.01;
  double K2 = 0.03;
  /// Says how the values of a batch of images are combined.
  Reduction reduction = Reduction::mean;
};

/// The structural similarity (SSIM) of images [..., H, W], as scikit-image defines it. Complex images are compared by
/// their moduli. `data_range` is the distance between the least and the greatest possible value.
Tensor ssim(const Tensor& input, const Tensor& target, double data_range, const SSIMOptions& options = {});

}  // namespace argand
