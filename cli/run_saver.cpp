#include <argand/argand.hpp>
#include <argand/cli/commands.hpp>
#include <argand/cli/console.hpp>
#include <argand/cli/run_saver.hpp>
#include <argand/distributed/world.hpp>
#include <argand/io/file.hpp>
#include <argand/io/safetensors.hpp>

#include <atomic>
#include <cmath>
#include <csignal>

namespace argand::cli {
namespace {

std::atomic<int> received_signal = 0;

void note_signal(int signal) { received_signal = signal; }

/// The history of the loss does not count: in f16, a step that was skipped can leave an infinity there.
void require_finite(const std::filesystem::path& checkpoint, int64_t step) {
  for (const auto& [name, values] : read_safetensors(checkpoint)) {
    const bool is_trained = !name.starts_with('@') || name.starts_with("@optimizer.");
    if (!is_trained || !is_floating(values.dtype())) continue;
    if (std::isfinite(max(abs(values.to(cf64))).item<double>())) continue;
    throw Error(
        fmt::format("train: the run has diverged: after step {}, '{}' is infinite or not a number. It is not saved, "
                    "and any earlier checkpoint is kept; try a wider --dtype",
                    step, name));
  }
}

}  // namespace

RunSaver::RunSaver(RunRecord record, std::optional<OutputFile> file, const Communicator& ranks)
    : record_(std::move(record)), file_(std::move(file)), ranks_(ranks) {}

// A signal reaches the ranks at different steps, or only one of them.
int RunSaver::agreed_signal() const {
  const int signal = received_signal.exchange(0);
  detail::World* const world = detail::World::of(ranks_);
  return world != nullptr ? static_cast<int>(std::ranges::max(world->meet("the next step", {}, signal))) : signal;
}

void RunSaver::between_steps(const Checkpoint& state, int64_t done) {
  if (outer_handlers_.empty()) catch_signals();
  record_.steps_done = done;
  const auto now = std::chrono::steady_clock::now();
  const bool writes = ranks_.rank() == 0;
  if (writes && file_ && (done == record_.steps || now - saved_at_ >= std::chrono::minutes(1))) {
    saved_at_ = now;
    try {
      save(state, *file_);
      failure_.clear();
    } catch (const FileError& error) {
      failure_ = error.what();
      if (done < record_.steps) write_notice(fmt::format("\nargand: {}; trying again in a minute\n", failure_));
      if (done == record_.steps) failure_ += fmt::format("; the model is in {} instead", save_elsewhere(state));
    }
  }
  if (done == record_.steps) release_signals();
  if (const int signal = agreed_signal()) {
    const std::string message = writes ? save_interrupted(state) : "";
    ranks_.barrier();  // a launcher ends all ranks once one has gone
    throw Interrupted(signal, message);
  }
}

void RunSaver::save(const Checkpoint& state, OutputFile& file) const {
  file.write([&](const std::filesystem::path& draft) {
    state.save(draft, {record_.as_metadata()});
    require_finite(draft, record_.steps_done);
  });
}

std::string RunSaver::save_elsewhere(const Checkpoint& state) const {
  OutputFile file("--save", record_.model + "-interrupted.safetensors", OutputFile::Existing::keep);
  save(state, file);
  return detail::printable(file.path().string());
}

std::string RunSaver::save_interrupted(const Checkpoint& state) {
  const auto advice = [&](const std::string& path) {
    return fmt::format("stopped after step {} of {}; to go on, add --resume {}", record_.steps_done, record_.steps,
                       path);
  };
  if (!file_) return advice(save_elsewhere(state));
  try {
    save(state, *file_);
  } catch (const FileError& error) {
    return fmt::format("{}; {}", error.what(), advice(save_elsewhere(state)));
  }
  return advice(detail::printable(file_->path().string()));
}

void RunSaver::catch_signals() {
  // Under nohup, a run is meant to outlive its terminal.
  struct sigaction hang_up{};
  sigaction(SIGHUP, nullptr, &hang_up);
  if (hang_up.sa_handler != SIG_IGN) outer_handlers_[SIGHUP] = std::signal(SIGHUP, note_signal);
  for (const int signal : {SIGINT, SIGTERM}) outer_handlers_[signal] = std::signal(signal, note_signal);
}

void RunSaver::release_signals() {
  for (const auto& [signal, handler] : outer_handlers_) std::signal(signal, handler);
  outer_handlers_.clear();
}

}  // namespace argand::cli
