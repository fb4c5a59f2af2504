#include <argand/cli/console.hpp>
#include <argand/cli/training_run.hpp>
#include <argand/io/audio.hpp>
#include <argand/io/file.hpp>
#include <argand/models/denoise.hpp>
#include <argand/models/spectrum.hpp>

#include <nlohmann/json.hpp>

#include <cmath>

namespace argand::cli {
namespace {

models::DenoiseData load_data(const TrainFlags& flags) {
  if (!flags.data) return models::simulate_denoise_data();
  return models::load_denoise_data({*flags.data, flags.noise, flags.sample_rate.value_or(models::denoise_sample_rate)});
}

std::string describe(const models::DenoiseData& data) {
  const auto seconds = [&](const Tensor& sound) {
    return static_cast<double>(sound.numel()) / static_cast<double>(data.sample_rate);
  };
  const int64_t unread = data.speech.unread_files + data.noise.unread_files;
  return fmt::format("{:.1f} s of speech and {:.1f} s of noise{}", seconds(data.speech.train),
                     seconds(data.noise.train),
                     unread > 0 ? fmt::format(" ({} more files are not needed)", unread) : "");
}

Chart denoiser_spectra_chart(const models::TrainedDenoiser& model, int64_t sample_rate) {
  const auto curve = [&](const char* name, const Tensor& signal, bool dashed) {
    const models::Spectrum spectrum = models::power_spectrum(signal);
    Curve result{.name = name, .dashed = dashed};
    for (std::size_t i = spectrum.power.size() / 2; i < spectrum.power.size(); ++i) {
      result.x.push_back(spectrum.frequencies[i] * static_cast<double>(sample_rate) / 1000);
      result.y.push_back(10 * std::log10(spectrum.power[i]));
    }
    return result;
  };
  return {"Spectra of the held-out speech",
          "frequency, kHz",
          "power, dB",
          {curve("clean", model.held_out.clean, false), curve("before", model.held_out.noisy, false),
           curve("after", model.output, true)}};
}

}  // namespace

void train_denoise(const TrainFlags& flags) {
  TrainingRun run(flags, "denoise", models::denoise_steps);
  const models::DenoiseData data = load_data(flags);
  if (run.reports()) {
    say("Held-out speech: {}. Held-out noise: {}.\n", detail::printable(data.speech.held_out),
        detail::printable(data.noise.held_out));
  }
  const models::DenoiseSettings settings =
      flags.resume ? models::denoise_settings_of(*flags.resume) : models::DenoiseSettings();
  const models::TrainedDenoiser model = run.train(
      {describe(data), data.speech.train, data.speech.digest + data.noise.digest, data.sample_rate}, "SI-SNR {:.2f} dB",
      [&](const models::Training& training) { return models::train_denoiser(data, training, settings); });
  if (!run.reports()) return;

  if (!std::isfinite(model.gain_db())) throw Error("train: the model's output is not a number; try a wider --dtype");
  say("{}SI-SNR of the held-out mixture: {:.2f} dB, from {:.2f} dB, a gain of {:.2f} dB, after {:.1f} s.\n",
      to_string(model.net), model.output_si_snr_db, model.input_si_snr_db, model.gain_db(), run.seconds());
  // One gain for both keeps them comparable, and unclipped.
  const Tensor gain = 0.9 / max(abs(cat({model.held_out.noisy, model.output})));
  const std::vector<std::string> names = run.write_sounds({gain * model.held_out.noisy, gain * model.output},
                                                          data.sample_rate, {.encoding = AudioEncoding::pcm16});
  const std::string plot = run.write_plot({{"Training", "step", "SI-SNR, dB", {loss_curve(model.history)}},
                                           denoiser_spectra_chart(model, data.sample_rate)});
  say("The mixture goes to {}, the result to {}, and the training curve and the spectra to {}.\n", names[0], names[1],
      plot);
  run.report({{"si_snr_gain_db", model.gain_db()},
              {"input_si_snr_db", model.input_si_snr_db},
              {"output_si_snr_db", model.output_si_snr_db},
              {"held_out_speech", data.speech.held_out},
              {"held_out_noise", data.noise.held_out},
              {"before", names[0]},
              {"after", names[1]}},
             model.net);
}

}  // namespace argand::cli
