#include <argand/cli/console.hpp>
#include <argand/cli/training_run.hpp>
#include <argand/models/darcy.hpp>

#include <nlohmann/json.hpp>

namespace argand::cli {
namespace {

/// Its colours span the values of the first field of `scale`.
HeatMap first_field(const char* title, const Tensor& fields, const Tensor& scale) {
  return {title, fields.size(2), fields[0].to_vector<double>(), min(scale[0]).item<double>(),
          max(scale[0]).item<double>()};
}

}  // namespace

void train_darcy(const TrainFlags& flags) {
  TrainingRun run(flags, "darcy", models::darcy_steps);
  const models::DarcyData data = flags.data ? models::load_darcy_data(*flags.data) : models::simulate_darcy_data();
  const models::TrainedDarcy model = run.train(
      {fmt::format("{} fields", data.train.pressure.size(0)), data.train.pressure, data.digest}, "relative L2 {:.3f}",
      [&](const models::Training& training) { return models::train_darcy(data.train, training); });
  if (!run.reports()) return;

  const auto& [permeability, pressure] = data.test_32;
  const Tensor predicted = model.predict(permeability);
  const auto error = relative_l2_loss(model.predict(data.test.permeability), data.test.pressure).item<double>();
  const auto error_32 = relative_l2_loss(predicted, pressure).item<double>();
  say("{}Relative L2 error on the test splits: {:.4f} at 16 x 16, {:.4f} at 32 x 32, after {:.1f} s.\n",
      to_string(model.net), error, error_32, run.seconds());
  const std::string plot = run.write_plot(
      {{"Loss", "step", "relative L2 error", {loss_curve(model.history)}}},
      {first_field("Permeability", permeability, permeability), first_field("True pressure", pressure, pressure),
       first_field("Predicted pressure", predicted, pressure)});
  say("The loss curve and the first test field at 32 x 32 go to {}.\n", plot);
  run.report({{"test_relative_l2", error}, {"test_relative_l2_32", error_32}}, model.net);
}

}  // namespace argand::cli
