#include <argand/models/denoise_mixtures.hpp>
#include <argand/models/training.hpp>

#include <numbers>

namespace argand::models {
namespace {

constexpr int64_t batch_size = 8;
constexpr int64_t excerpt_samples = 8192;
/// The levels of the noise lie between this and its inverse.
constexpr double loudest = 2;
constexpr int64_t curve_count = 8;
constexpr double curve_spread = 0.25;
/// The most that an excerpt takes from its recording, which is at twice the speed.
constexpr int64_t reach = 2 * excerpt_samples;

Tensor repeated(const Tensor& sound, int64_t samples) {
  const int64_t times = (samples + sound.numel() - 1) / sound.numel();
  return sound.expand({times, -1}).flatten().slice(0, 0, samples);
}

/// An excerpt can start anywhere in `sound`, and goes on from its beginning.
Tensor loop_of(const Tensor& sound, Device device) { return cat({sound, repeated(sound, reach)}).to(device); }

/// Cosines of the root of the frequency, so that they are finer where speech has its power. The first is flat.
Tensor equaliser_curves() {
  constexpr int64_t last_bin = excerpt_samples / 2;
  const Tensor turns = arange(curve_count, f32).unsqueeze(1) * sqrt(arange(last_bin + 1, f32) / last_bin);
  return polar(curve_spread, std::numbers::pi * turns).real();
}

/// A gain for each bin that takes out infrasound, which no voice shares but which can hold most of a noise's power.
Tensor audible_band(int64_t sample_rate) {
  constexpr double corner_hertz = 25;
  const Tensor squares = pow(arange(excerpt_samples / 2 + 1, f32) * sample_rate / (corner_hertz * excerpt_samples), 2);
  return squares / (squares + 1);
}

}  // namespace

Mixture held_out_mixture(const DenoiseData& data) {
  const Tensor& clean = data.speech.test;
  const Tensor noise = repeated(data.noise.test, clean.numel());
  if (rms(noise) == 0) throw FileError("train: the held-out noise is silent for as long as the held-out speech lasts");
  return {clean, clean + noise * (rms(clean) / rms(noise))};
}

TrainingMixtures::TrainingMixtures(const DenoiseData& data, Device device, std::uint64_t seed,
                                   const DenoiseSettings& settings)
    : fastest_(settings.fastest),
      speech_(loop_of(data.speech.train, device)),
      noise_(loop_of(data.noise.train, device)),
      curves_(equaliser_curves().to(device)),
      audible_((settings.filters_noise ? audible_band(data.sample_rate) : ones({1})).to(device)),
      generator_(seed) {}

Mixture TrainingMixtures::next() const {
  const Tensor clean = irfft(excerpt_spectra(speech_));
  const Tensor noise = irfft(excerpt_spectra(noise_) * audible_);
  // At the recording's own levels, one loud moment would leave all other excerpts too quiet to learn from.
  const Tensor levels = sqrt(mean(noise * noise, 1, {.keepdim = true}) + 1e-6);
  return {clean, clean + noise * (factors_within(loudest) / levels)};
}

Tensor TrainingMixtures::factors_within(double largest) const {
  return pow(largest, 2 * rand({batch_size, 1}, f32, speech_.device(), generator_) - 1);
}

Tensor TrainingMixtures::excerpt_spectra(const Tensor& loop) const {
  const Device device = loop.device();
  const Tensor speeds = factors_within(fastest_);
  const Tensor times = speeds * arange(excerpt_samples, f32, device);
  const Tensor whole = times.to(i64);
  const Tensor places = (randint(loop.numel() - reach, {batch_size, 1}, device, generator_) + whole).flatten();
  const Tensor earlier = index_select(loop, 0, places).reshape(times.shape());
  const Tensor later = index_select(loop.slice(0, 1), 0, places).reshape(times.shape());
  const Tensor played = earlier + (times - whole) * (later - earlier);
  return rfft(played) * exp(matmul(randn({batch_size, curve_count}, f32, device, generator_), curves_));
}

}  // namespace argand::models
