#include <argand/cli/console.hpp>
#include <argand/cli/training_run.hpp>
#include <argand/models/amplifier.hpp>
#include <argand/models/spectrum.hpp>

#include <nlohmann/json.hpp>

#include <cmath>

namespace argand::cli {
namespace {

Chart loss_chart(const std::vector<models::LossPoint>& history) {
  Curve training{.name = "training"};
  Curve validation{.name = "validation", .dashed = true};
  for (const models::LossPoint& point : history) {
    training.x.push_back(static_cast<double>(point.step));
    training.y.push_back(point.training_nmse_db);
    validation.y.push_back(point.validation_nmse_db);
  }
  validation.x = training.x;
  return {"Loss", "step", "NMSE (dB)", {training, validation}};
}

Chart amplifier_spectra_chart(const Tensor& measured, const Tensor& modelled) {
  const double peak = std::ranges::max(models::power_spectrum(models::scored(measured)).power);
  const auto curve = [&](const char* name, const Tensor& signal, bool dashed) {
    auto [frequencies, levels] = models::power_spectrum(models::scored(signal));
    for (double& level : levels) level = 10 * std::log10(level / peak);
    return Curve{name, frequencies, levels, dashed};
  };
  return {"Output spectra on the test split",
          "frequency (cycles per sample)",
          "power (dB from the peak)",
          {curve("measured", measured, false), curve("modelled", modelled, true),
           curve("error", modelled - measured, false)}};
}

}  // namespace

void train_amplifier(const TrainFlags& flags) {
  TrainingRun run(flags, "amplifier", models::amplifier_steps);
  const models::AmplifierData data =
      flags.data ? models::load_amplifier_data(*flags.data) : models::simulate_amplifier_data();
  const models::TrainedAmplifier model =
      run.train({fmt::format("{} samples", data.train.input.numel()), data.train.output, data.digest}, "NMSE {:.1f} dB",
                [&](const models::Training& training) { return models::train_amplifier(data, training); });
  if (!run.reports()) return;

  const Tensor modelled = model.predict(data.test.input);
  const double test_nmse_db = models::nmse_db(modelled, data.test.output);
  if (std::isnan(test_nmse_db)) throw Error("train: the model's output is not a number; try a wider --dtype");
  const double validation_nmse_db = model.history.back().validation_nmse_db;
  say("{}NMSE: {:.2f} dB on the test split, {:.2f} dB on the validation split, after {:.1f} s.\n", to_string(model.net),
      test_nmse_db, validation_nmse_db, run.seconds());
  const std::string plot =
      run.write_plot({loss_chart(model.history), amplifier_spectra_chart(data.test.output, modelled)});
  say("The loss curve and the spectra go to {}.\n", plot);
  run.report({{"test_nmse_db", test_nmse_db}, {"validation_nmse_db", validation_nmse_db}}, model.net);
}

}  // namespace argand::cli
