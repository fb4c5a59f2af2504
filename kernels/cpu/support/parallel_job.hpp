#pragma once

#include <array>
#include <atomic>
#include <cfenv>
#include <cstdint>
#include <exception>

namespace argand::kernels::cpu {

/// A ParallelJob holds the tasks of one parallel loop. Each worker takes tasks until none is left, so the loop ends
/// even if only one worker ever gets a core. Which worker runs a task has no effect on the result.
class ParallelJob {
 public:
  static constexpr int most_workers = 1024;

  /// There must be a task for each worker. Worker 0 is the thread that makes the job.
  ParallelJob(int64_t tasks, int workers, void (*call)(const void*, int64_t), const void* context);

  int workers() const { return workers_; }
  /// Returns when every task has been taken, though other workers may still be running theirs.
  void work(int worker) noexcept;
  /// Rethrows the first exception that a task threw. Call it once all workers have returned.
  void rethrow_failure() const;

  /// Returns whether this thread is inside `work`.
  static bool is_working();

 private:
  void take_tasks(int worker);
  void run_if_unclaimed(int owner);
  void run(int64_t batch);

  void (*call_)(const void*, int64_t);
  const void* context_;
  int64_t tasks_;
  int64_t batch_size_;
  int workers_;
  bool delays_fork_;
  std::fenv_t floating_point_{};
  std::atomic_flag has_failed_;
  std::exception_ptr failure_;
  /// Batch i below `workers_` is meant for worker i, and has a bit here. Later ones go out in order.
  alignas(128) std::atomic<int64_t> next_batch_;
  std::array<std::atomic<std::uint64_t>, most_workers / 64> claimed_{};
};

}  // namespace argand::kernels::cpu
