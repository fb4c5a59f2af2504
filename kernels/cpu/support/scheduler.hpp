#pragma once

#include <argand/kernels/cpu/support/thread_pool.hpp>

namespace argand::kernels::cpu {

/// Chooses the threads that run the jobs of one calling thread.
///
/// As a rule they are those of our pool. But OpenMP's threads spin for milliseconds after each loop of a program that
/// uses OpenMP itself, as PyTorch does, and the pool would have to share its cores with them. So while other threads of
/// the process are busy, jobs go to the caller's OpenMP team. That team waits for every worker, which is slow on shared
/// cores, so when it stalls they go back to the pool for a while.
class Scheduler {
 public:
  /// Runs the tasks on at most `threads` threads, and on no more than there are cores.
  void run(int64_t tasks, int threads, void (*call)(const void*, int64_t), const void* context);

 private:
  using Clock = std::chrono::steady_clock;

  void review(Clock::time_point now);
  bool suits_openmp(int workers) const;
  void run_on_openmp(ParallelJob& job);

  ThreadPool pool_;
  int cores_ = 1;
  Clock::time_point next_review_;
  /// These are the CPU times at the last review, of the caller and of the threads that are neither it nor the pool's.
  std::chrono::nanoseconds caller_time_{};
  std::chrono::nanoseconds others_time_{};
  bool others_are_busy_ = false;
  Clock::time_point busy_since_;
  /// The number of reviews for which jobs stay in the pool, whatever the other threads do.
  int trial_reviews_ = 0;
  /// The time lost in waiting for OpenMP's threads, less what is tolerated, as it was at `last_stall_`.
  Clock::duration stalled_{};
  Clock::time_point last_stall_;
};

}  // namespace argand::kernels::cpu
