#include <argand/argand.hpp>
#include <argand/io/batches.hpp>
#include <argand/models/spectrum.hpp>

#include <numbers>

namespace argand::models {

Spectrum power_spectrum(const Tensor& signal) {
  const int64_t bins = std::min<int64_t>(256, signal.numel());
  const Tensor times = arange(bins, f64);
  const Tensor frequencies = times / bins - 0.5;
  const Tensor window = 1 - polar(1, times * (2 * std::numbers::pi) / bins).real();
  const Tensor transform = polar(window / norm(window), -2 * std::numbers::pi * frequencies.unsqueeze(1) * times);
  const Tensor power = mean(pow(abs(dense(windows(signal, bins, bins / 2), transform)), 2), 0);
  return {frequencies.to_vector<double>(), power.to_vector<double>()};
}

}  // namespace argand::models
