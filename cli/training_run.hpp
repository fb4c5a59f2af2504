#pragma once

#include <argand/cli/commands.hpp>
#include <argand/cli/progress_bar.hpp>
#include <argand/cli/run_files.hpp>
#include <argand/cli/run_saver.hpp>
#include <argand/io/audio.hpp>
#include <argand/io/plot.hpp>
#include <argand/models/training.hpp>

#include <fmt/core.h>
#include <nlohmann/json_fwd.hpp>

#include <chrono>
#include <memory>

namespace argand::cli {

struct TrainingData {
  /// Its amount, in words.
  std::string description;
  /// Their level shows the user how other data of that amount differs.
  Tensor samples;
  std::string digest;
  /// Only where the model depends on it.
  int64_t sample_rate = 0;
};

/// What `argand train` does for every model.
class TrainingRun {
 public:
  /// Checks the flags, before any time is spent.
  TrainingRun(const TrainFlags& flags, std::string_view model, int64_t default_steps);

  double seconds() const;
  /// Whether this is the rank that prints and writes the results.
  bool reports() const { return ranks_.rank() == 0; }

  /// Says what is trained on, and calls `train(settings)` under a progress bar. `note` formats the loss.
  template <class Train>
  auto train(const TrainingData& data, fmt::format_string<double&> note, const Train& train) {
    RunSaver& saver = saver_.emplace(record_for(data), files_ ? files_->checkpoint : std::nullopt, ranks_);
    if (reports()) announce(data.description);
    const ProgressBar bar(resumed_ ? resumed_->steps_done : 0, training_.steps);
    models::Training training = training_;
    if (reports()) training.on_progress = [&](int64_t step, double loss) { bar.show(step, fmt::format(note, loss)); };
    training.between_steps = [&](const Checkpoint& state, int64_t done) { saver.between_steps(state, done); };
    return train(training);
  }

  // These two return the names that the files got. `report` throws their failures, so that a full disk does not cost
  // the other results.
  std::string write_plot(const std::vector<Chart>& charts, const std::vector<HeatMap>& maps = {});
  std::vector<std::string> write_sounds(const std::vector<Tensor>& sounds, int64_t sample_rate,
                                        const WriteAudioOptions& options = {});

  /// With --json, prints the model's results and what every run has. Then throws if a file could not be written.
  void report(const nlohmann::ordered_json& results, const Module& net) const;

 private:
  /// Throws if the resumed run or another rank has other data.
  RunRecord record_for(const TrainingData& data) const;
  void announce(std::string_view data);
  void keep_failure(const std::function<void()>& write);

  std::chrono::steady_clock::time_point start_ = std::chrono::steady_clock::now();
  const TrainFlags& flags_;
  Communicator ranks_;
  std::string model_;
  std::optional<RunRecord> resumed_;
  models::Training training_;
  /// Only on rank 0: the folders need exist only on its machine.
  std::unique_ptr<RunFiles> files_;
  std::optional<RunSaver> saver_;
  std::string failure_;
};

Curve loss_curve(const std::vector<std::pair<int64_t, double>>& history);

}  // namespace argand::cli
