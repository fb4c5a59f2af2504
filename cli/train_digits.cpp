#include <argand/cli/console.hpp>
#include <argand/cli/training_run.hpp>
#include <argand/models/digits.hpp>

#include <nlohmann/json.hpp>

namespace argand::cli {
namespace {

Chart accuracy_chart(const Tensor& labels, const Tensor& right) {
  const Tensor digits = arange(10, f64);
  // A digit without recordings has no point.
  const Tensor shares =
      scatter_reduce(digits * std::nan(""), 0, labels, right, ScatterReduction::mean, {.include_self = false});
  return {"Accuracy on the test split",
          "digit",
          "right (%)",
          {{"test", digits.to_vector<double>(), (100 * shares).to_vector<double>()}}};
}

}  // namespace

void train_digits(const TrainFlags& flags) {
  TrainingRun run(flags, "digits", models::digit_steps);
  const models::DigitData data = flags.data ? models::load_digit_data(*flags.data) : models::simulate_digit_data();
  const models::TrainedDigits model = run.train(
      {fmt::format("{} recordings", data.train.labels.numel()), data.train.waveforms, data.digest}, "loss {:.3f}",
      [&](const models::Training& training) { return models::train_digits(data.train, training); });
  if (!run.reports()) return;

  const Tensor right = (model.predict(data.test) == data.test.labels).to(f64);
  const auto accuracy = mean(right).item<double>();
  const int64_t bytes = model.peak_activation_bytes;
  say("{}Accuracy: {:.1f}% on the {} test recordings, after {:.1f} s.{}\n", to_string(model.net), 100 * accuracy,
      right.numel(), run.seconds(),
      bytes > 0 ? fmt::format(" A step's activations took {:.1f} MiB.", static_cast<double>(bytes) / (1 << 20)) : "");
  const std::string plot = run.write_plot(
      {{"Loss", "step", "cross-entropy", {loss_curve(model.history)}}, accuracy_chart(data.test.labels, right)});
  say("The loss curve and each digit's accuracy go to {}.\n", plot);
  run.report(
      {{"test_accuracy", accuracy}, {"peak_activation_bytes", bytes > 0 ? nlohmann::ordered_json(bytes) : nullptr}},
      model.net);
}

}  // namespace argand::cli
