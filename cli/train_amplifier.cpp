#include <argand/cli/commands.hpp>
#include <argand/cli/plot.hpp>
#include <argand/cli/progress_bar.hpp>
#include <argand/models/amplifier.hpp>
#include <argand/models/spectrum.hpp>

#include <fmt/core.h>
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

Chart spectra_chart(const Tensor& measured, const Tensor& modelled) {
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

models::TrainedAmplifier train_with_progress(const models::AmplifierData& data, models::AmplifierTraining training) {
  const ProgressBar bar(training.steps);
  training.on_progress = [&](int64_t step, double nmse_db) { bar.show(step, fmt::format("NMSE {:.1f} dB", nmse_db)); };
  return models::train_amplifier(data, training);
}

}  // namespace

void train_amplifier(const TrainFlags& flags) {
  const auto start = std::chrono::steady_clock::now();
  models::AmplifierTraining training{
      .dtype = parse_dtype(flags.dtype), .device = Device::parse(flags.device), .seed = flags.seed};
  training.steps = flags.steps.value_or(training.steps);
  const std::filesystem::path plot = flags.plot.value_or("amplifier.svg");
  if (plot.empty() || is_directory(plot) || !is_directory(absolute(plot).parent_path())) {
    throw FileError(fmt::format("--plot: '{}' must name a file in a folder that exists", plot.string()));
  }

  if (!flags.data) fmt::print("No --data given, so the amplifier is simulated.\n");
  const models::AmplifierData data =
      flags.data ? models::load_amplifier_data(*flags.data) : models::simulate_amplifier_data();
  fmt::print("Training on {} samples for {} steps, in {} on {}.\n", data.train.input.numel(), training.steps,
             to_string(complex_dtype(training.dtype)), to_string(training.device));
  std::fflush(stdout);
  const models::TrainedAmplifier model = train_with_progress(data, training);

  const Tensor modelled = model.predict(data.test.input);
  const double test_nmse_db = models::nmse_db(modelled, data.test.output);
  if (std::isnan(test_nmse_db)) throw Error("train: the model's output is not a number; try a wider --dtype");
  const double validation_nmse_db = model.history.back().validation_nmse_db;
  const std::chrono::duration<double> elapsed = std::chrono::steady_clock::now() - start;
  fmt::print("{}NMSE: {:.2f} dB on the test split, {:.2f} dB on the validation split, after {:.1f} s.\n",
             to_string(model.net), test_nmse_db, validation_nmse_db, elapsed.count());
  fmt::print("The loss curve and the spectra go to {}.\n", plot.string());
  const nlohmann::ordered_json report = {
      {"test_nmse_db", test_nmse_db},    {"real_parameters", model.net.real_parameter_count()},
      {"seconds", elapsed.count()},      {"validation_nmse_db", validation_nmse_db},
      {"dtype", to_string(model.dtype)}, {"device", to_string(training.device)},
      {"seed", training.seed},           {"steps", training.steps},
      {"simulated", !flags.data}};
  if (flags.json) fmt::print("{}\n", report.dump());
  // Last, so that a full disk does not cost the results.
  write_svg(plot, {loss_chart(model.history), spectra_chart(data.test.output, modelled)});
}

}  // namespace argand::cli
