#pragma once

#include <argand/tensor/tensor.hpp>

#include <string_view>

namespace argand::detail {

/// The settings of a kernels::SpectrumProblem, which says what they mean.
struct SpectrumSettings {
  int64_t length = 0;
  double scale = 1;
  int64_t bins = 0;
  double power = 2;
  double log_factor = 0;
  double least = 0;
  /// The dtype of the result, which is real.
  DType dtype = f32;
};

/// The levels [..., bands, frames] of frames [..., frames, samples]. The real window and the filters [bins, bands] are
/// optional, and must not need a gradient.
Tensor spectrum_levels(std::string_view op, const SpectrumSettings& settings, const Tensor& frames,
                       const Tensor& window, const Tensor& filters);

}  // namespace argand::detail
