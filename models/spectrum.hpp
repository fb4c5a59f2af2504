#pragma once

#include <argand/tensor/tensor.hpp>

#include <vector>

namespace argand::models {

struct Spectrum {
  /// In cycles per sample, from -0.5 upwards.
  std::vector<double> frequencies;
  /// Its mean is the signal's power.
  std::vector<double> power;
};

/// Welch's estimate for a host signal [L], from half-overlapping Hann windows of up to 256 samples.
Spectrum power_spectrum(const Tensor& signal);

}  // namespace argand::models
