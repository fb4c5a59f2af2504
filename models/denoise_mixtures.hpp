#pragma once

#include <argand/models/denoise_data.hpp>
#include <argand/models/denoise_settings.hpp>
#include <argand/tensor/random.hpp>

namespace argand::models {

struct Mixture {
  Tensor clean;
  Tensor noisy;
};

/// The held-out speech, and the same with the held-out noise at 0 dB, repeated or cut to its length. f32 [samples].
Mixture held_out_mixture(const DenoiseData& data);

/// Serves new mixtures of the training speech and noise, made on the device. Every excerpt is played at a speed and
/// through an equaliser of its own, which makes many voices and noises out of few.
class TrainingMixtures {
 public:
  TrainingMixtures(const DenoiseData& data, Device device, std::uint64_t seed, const DenoiseSettings& settings = {});

  /// f32 [excerpts, samples], around 0 dB.
  Mixture next() const;
  /// All that `next` changes.
  const Generator& generator() const { return generator_; }

 private:
  /// One for each excerpt, between `largest` and its inverse.
  Tensor factors_within(double largest) const;
  Tensor excerpt_spectra(const Tensor& loop) const;

  double fastest_;
  Tensor speech_;
  Tensor noise_;
  /// [curves, bins]: the logarithm of an equaliser's gain is a random sum of these.
  Tensor curves_;
  Tensor audible_;
  Generator generator_;
};

}  // namespace argand::models
