#include <argand/cli/console.hpp>
#include <argand/cli/ranks.hpp>
#include <argand/cli/training_run.hpp>
#include <argand/io/audio.hpp>
#include <argand/io/file.hpp>

#include <nlohmann/json.hpp>

#include <cmath>

namespace argand::cli {
namespace {

/// A resumed run supplies the defaults. Only its length can be changed.
models::Training settings_for(const TrainFlags& flags, const RunRecord& earlier, const Communicator& ranks) {
  models::Training training{flags.dtype ? parse_dtype(*flags.dtype) : earlier.dtype, device_for(flags.device, ranks),
                            flags.seed.value_or(earlier.seed), flags.steps.value_or(earlier.steps)};
  training.ranks = ranks;
  if (!flags.resume) return training;
  if (complex_dtype(training.dtype) != earlier.dtype || training.seed != earlier.seed) {
    throw ValueError(fmt::format("--resume: the run has --dtype {} and --seed {}, which cannot change; leave them out",
                                 to_string(earlier.dtype), earlier.seed));
  }
  if (training.steps < earlier.steps_done) {
    throw ValueError(fmt::format("--resume: --steps counts from the start of the run, which has done {}, but is {}",
                                 earlier.steps_done, training.steps));
  }
  training.resume_from = *flags.resume;
  return training;
}

std::optional<RunRecord> resumed_run(const TrainFlags& flags, std::string_view model) {
  if (!flags.resume) return std::nullopt;
  RunRecord record = RunRecord::read(*flags.resume);
  if (record.model != model) {
    throw FileError(fmt::format("--resume: the checkpoint is of the model {}, not of '{}'",
                                detail::quoted_text(record.model), model));
  }
  return record;
}

std::string described_data(const RunRecord& record) {
  return fmt::format("{}{} with a mean modulus of {:.6g}", detail::printable(record.data),
                     record.sample_rate > 0 ? fmt::format(" at {} Hz", record.sample_rate) : "", record.data_level);
}

}  // namespace

TrainingRun::TrainingRun(const TrainFlags& flags, std::string_view model, int64_t default_steps)
    : flags_(flags),
      ranks_(join_ranks()),
      model_(model),
      resumed_(resumed_run(flags, model)),
      training_(settings_for(flags, resumed_.value_or(RunRecord{.model = model_, .steps = default_steps}), ranks_)) {
  if (reports()) files_ = std::make_unique<RunFiles>(flags, model_);
}

RunRecord TrainingRun::record_for(const TrainingData& data) const {
  RunRecord record{.model = model_,
                   .dtype = complex_dtype(training_.dtype),
                   .seed = training_.seed,
                   .steps = training_.steps,
                   .data = data.description + (flags_.data ? "" : ", simulated"),
                   .data_level = mean(abs(data.samples)).item<double>(),
                   .data_digest = data.digest,
                   .sample_rate = data.sample_rate};
  // Another machine may round the data differently.
  if (resumed_ && (resumed_->data != record.data || resumed_->sample_rate != record.sample_rate ||
                   std::abs(resumed_->data_level - record.data_level) > 1e-5 * record.data_level)) {
    throw FileError(fmt::format("--resume: the run was on {}, but this is {}; give the same --data",
                                described_data(*resumed_), described_data(record)));
  }
  if (resumed_ && !resumed_->data_digest.empty() && resumed_->data_digest != record.data_digest) {
    throw FileError(
        "--resume: the data has changed since the run began, in a sample, a label or their order; give the same "
        "--data");
  }
  record.steps_done = resumed_ ? resumed_->steps_done : 0;
  require_same_run(record, ranks_);
  return record;
}

double TrainingRun::seconds() const {
  return std::chrono::duration<double>(std::chrono::steady_clock::now() - start_).count();
}

void TrainingRun::announce(std::string_view data) {
  if (!flags_.data) say("No --data given, so the data is simulated.\n");
  say("Training on {} for {} steps, in {} on {}{}.\n", data, training_.steps, to_string(complex_dtype(training_.dtype)),
      to_string(training_.device), described_ranks(ranks_));
  if (resumed_) say("Resuming after step {} of {}.\n", resumed_->steps_done, resumed_->steps);
  files_->announce();
}

std::string TrainingRun::write_plot(const std::vector<Chart>& charts, const std::vector<HeatMap>& maps) {
  const auto draw = [&](const std::filesystem::path& path) { write_svg(path, charts, maps); };
  keep_failure([&] { files_->plots_to_stream ? draw(files_->plot.path()) : files_->plot.write(draw); });
  return files_->plot.path().string();
}

std::vector<std::string> TrainingRun::write_sounds(const std::vector<Tensor>& sounds, int64_t sample_rate,
                                                   const WriteAudioOptions& options) {
  std::vector<OutputFile>& files = files_->sounds;
  // Another run may have taken one of the names by now.
  files.front().number_like(files.back());
  std::vector<std::string> names;
  for (std::size_t i = 0; i < files.size(); ++i) {
    const auto write = [&](const std::filesystem::path& path) {
      write_audio(path, sounds.at(i), sample_rate, options);
    };
    keep_failure([&] { files[i].write(write); });
    names.push_back(files[i].path().string());
  }
  return names;
}

void TrainingRun::keep_failure(const std::function<void()>& write) {
  try {
    write();
  } catch (const FileError& error) {
    if (failure_.empty()) failure_ = error.what();
  }
}

void TrainingRun::report(const nlohmann::ordered_json& results, const Module& net) const {
  nlohmann::ordered_json all = results;
  all.update({{"real_parameters", net.real_parameter_count()},
              {"seconds", seconds()},
              {"dtype", to_string(complex_dtype(training_.dtype))},
              {"device", to_string(training_.device)},
              {"ranks", ranks_.size()},
              {"seed", training_.seed},
              {"steps", training_.steps},
              {"simulated", !flags_.data}});
  // A file name need not be UTF-8.
  if (flags_.json) say("{}\n", all.dump(-1, ' ', true, nlohmann::json::error_handler_t::replace));
  if (saver_ && !saver_->failure().empty()) throw FileError(saver_->failure());
  if (!failure_.empty()) throw FileError(failure_);
}

Curve loss_curve(const std::vector<std::pair<int64_t, double>>& history) {
  Curve curve{.name = "training"};
  for (const auto& [step, loss] : history) {
    curve.x.push_back(static_cast<double>(step));
    curve.y.push_back(loss);
  }
  return curve;
}

}  // namespace argand::cli
