#include <argand/cli/console.hpp>
#include <argand/cli/training_run.hpp>
#include <argand/models/vqvae.hpp>

#include <nlohmann/json.hpp>

#include <cmath>

namespace argand::cli {
namespace {

Chart spectra_chart(const models::Reconstruction& held_out) {
  const std::vector<double> bands = arange(std::ssize(held_out.original_bands), f64).to_vector<double>();
  return {"Mean spectra of the held-out recordings",
          "mel band",
          "natural logarithm of the magnitude",
          {{"original", bands, held_out.original_bands}, {"reconstructed", bands, held_out.reconstructed_bands, true}}};
}

}  // namespace

void train_vqvae(const TrainFlags& flags) {
  TrainingRun run(flags, "vqvae", models::vqvae_steps);
  const models::AudioCorpus corpus =
      flags.data ? models::load_audio_corpus(*flags.data, flags.sample_rate) : models::simulate_audio_corpus();
  const models::TrainedVqVae model = run.train(
      {fmt::format("{:.1f} s of audio",
                   static_cast<double>(corpus.train.numel()) / static_cast<double>(corpus.sample_rate)),
       corpus.train, corpus.digest, corpus.sample_rate},
      "log-mel loss {:.3f}", [&](const models::Training& training) { return models::train_vqvae(corpus, training); });
  if (!run.reports()) return;

  const models::Reconstruction& held_out = model.held_out;
  if (!std::isfinite(held_out.log_mel_loss))
    throw Error("train: the model's output is not a number; try a wider --dtype");
  say("{}Log-mel loss on the held-out recordings: {:.3f}, from {:.3f} untrained, after {:.1f} s.\n",
      to_string(model.net), held_out.log_mel_loss, model.untrained_loss, run.seconds());
  // As floats, since its peaks can exceed those of the recordings.
  const std::string output = run.write_sounds({held_out.waveform}, corpus.sample_rate).front();
  const std::string plot =
      run.write_plot({{"Loss", "step", "log-mel loss", {loss_curve(model.history)}}, spectra_chart(held_out)});
  say("Their reconstruction goes to {}, and the loss curve and the spectra to {}.\n", output, plot);
  run.report({{"test_log_mel_loss", held_out.log_mel_loss},
              {"untrained_log_mel_loss", model.untrained_loss},
              {"constant_log_mel_loss", model.constant_loss},
              {"codes_used", held_out.codes_used},
              {"output", output}},
             model.net);
}

}  // namespace argand::cli
