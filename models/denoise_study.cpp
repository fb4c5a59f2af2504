// Scores the denoiser by nested cross-validation: `argand_denoise_study NOISE SPEAKER SPEAKER SPEAKER...`, with one
// recording for each. Every speaker is held out in turn, with the last fifth of the noise. The settings for that turn
// are chosen on the other speakers and on the rest of the noise, so no choice sees the mixture that scores it.
#include <argand/models/denoise.hpp>

#include <fmt/core.h>

#include <cstdio>

namespace argand::models {
namespace {

namespace fs = std::filesystem;

constexpr int64_t trial_steps = 125;
/// Each trial changes one of these.
constexpr DenoiseSettings plain{.n_fft = 512, .fastest = 1.4, .filters_noise = false};
constexpr DenoiseSettings changed{.n_fft = 1024, .fastest = 2, .filters_noise = true};

std::string described(const DenoiseSettings& settings) {
  return fmt::format("window {}, speeds to {}, filter {}", settings.n_fft, settings.fastest,
                     settings.filters_noise ? "on" : "off");
}

class Study {
 public:
  Study(const fs::path& noise, std::vector<fs::path> speakers)
      : speakers_(std::move(speakers)),
        noise_(read_noise({noise}, {})),
        validation_noise_(with_last_fifth_held_out(noise_.train, "the training noise")) {}

  void run() const {
    const std::vector<double> base = validation_gains(plain);
    const std::vector<double> window = validation_gains({changed.n_fft, plain.fastest, plain.filters_noise});
    const std::vector<double> speeds = validation_gains({plain.n_fft, changed.fastest, plain.filters_noise});
    const std::vector<double> filter = validation_gains({plain.n_fft, plain.fastest, changed.filters_noise});
    double total = 0;
    for (std::size_t i = 0; i < speakers_.size(); ++i) {
      const auto better = [&](const std::vector<double>& trial) { return trial[i] > base[i] ? changed : plain; };
      total += test_gain(i, {better(window).n_fft, better(speeds).fastest, better(filter).filters_noise});
    }
    fmt::print("The mean gain is {:.2f} dB.\n", total / static_cast<double>(speakers_.size()));
  }

 private:
  DenoiseData data_of(const std::vector<fs::path>& train, std::size_t test, const Sounds& noise) const {
    return {read_split({train, {speakers_[test]}, ""}, {}), noise, denoise_sample_rate};
  }

  /// For each speaker, the mean gain of short runs that train on one of the others and are scored on another of those.
  std::vector<double> validation_gains(const DenoiseSettings& settings) const {
    const std::size_t count = speakers_.size();
    std::vector<double> gains(count);
    for (std::size_t trained = 0; trained < count; ++trained) {
      const Training training{.steps = trial_steps};
      const DenoiseNet net =
          train_denoiser(data_of({speakers_[trained]}, trained, validation_noise_), training, settings).net;
      for (std::size_t scored = 0; scored < count; ++scored) {
        if (scored == trained) continue;
        const auto [clean, noisy] = held_out_mixture(data_of({speakers_[trained]}, scored, validation_noise_));
        const double gain = si_snr_db(denoised(net, noisy, training), clean) - si_snr_db(noisy, clean);
        for (std::size_t i = 0; i < count; ++i) {
          if (i != trained && i != scored) gains[i] += gain / static_cast<double>((count - 1) * (count - 2));
        }
      }
    }
    for (std::size_t i = 0; i < count; ++i) print("Validation without", i, settings, gains[i]);
    return gains;
  }

  double test_gain(std::size_t held_out, const DenoiseSettings& settings) const {
    std::vector<fs::path> others = speakers_;
    std::erase(others, speakers_[held_out]);
    const double gain = train_denoiser(data_of(others, held_out, noise_), {.steps = denoise_steps}, settings).gain_db();
    print("Test on", held_out, settings, gain);
    return gain;
  }

  void print(std::string_view what, std::size_t speaker, const DenoiseSettings& settings, double gain) const {
    fmt::print("{} {}: {}: {:.2f} dB\n", what, speakers_[speaker].stem().string(), described(settings), gain);
    std::fflush(stdout);
  }

  std::vector<fs::path> speakers_;
  Sounds noise_;
  Sounds validation_noise_;
};

}  // namespace
}  // namespace argand::models

int main(int argc, char** argv) {
  try {
    if (argc < 5) throw argand::ValueError("name a recording of noise, and one for each of at least three speakers");
    argand::models::Study(argv[1], {argv + 2, argv + argc}).run();
    return 0;
  } catch (const std::exception& error) {
    std::fprintf(stderr, "argand_denoise_study: %s\n", error.what());
    return 1;
  }
}
