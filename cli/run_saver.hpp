#pragma once

#include <argand/cli/output_file.hpp>
#include <argand/cli/run_record.hpp>
#include <argand/distributed/communicator.hpp>
#include <argand/io/checkpoint.hpp>

#include <chrono>
#include <map>
#include <optional>

namespace argand::cli {

/// Saves a run between its steps: to `file` every minute and at the end, and in any case on SIGINT, SIGTERM and SIGHUP.
/// Every rank has one, and that of rank 0 writes.
class RunSaver {
 public:
  RunSaver(RunRecord record, std::optional<OutputFile> file, const Communicator& ranks);
  RunSaver(const RunSaver&) = delete;
  RunSaver& operator=(const RunSaver&) = delete;
  ~RunSaver() { release_signals(); }

  /// Throws Interrupted once a signal has come to any rank and the run is saved. Throws Error instead of saving a run
  /// that has diverged.
  void between_steps(const Checkpoint& state, int64_t done);
  /// Why the last save failed; empty if it did not. Training goes on, since there may be room for the next.
  const std::string& failure() const { return failure_; }

 private:
  using Handler = void (*)(int);

  void catch_signals();
  void release_signals();
  int agreed_signal() const;
  void save(const Checkpoint& state, OutputFile& file) const;
  /// Returns the message for the user.
  /// Saves in the working folder, under a name that is free, and returns that.
  std::string save_elsewhere(const Checkpoint& state) const;
  std::string save_interrupted(const Checkpoint& state);

  RunRecord record_;
  std::optional<OutputFile> file_;
  Communicator ranks_;
  std::chrono::steady_clock::time_point saved_at_ = std::chrono::steady_clock::now();
  std::string failure_;
  /// Those of before the first step. Until then there is nothing to lose, and a signal ends the program at once.
  std::map<int, Handler> outer_handlers_;
};

}  // namespace argand::cli
