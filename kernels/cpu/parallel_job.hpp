#pragma once

#include <array>
#include <atomic>
#include <cfenv>
#include <cstdint>
#include <exception>

namespace argand::kernels::cpu {

/// The tasks of one parallel loop. Each member takes tasks until none is left, so the loop ends even if only one member
/// ever gets a core. Which member runs a task has no effect on the result.
class ParallelJob {
 public:
  static constexpr int most_members = 1024;

  /// There must be a task for each member. Member 0 is the thread that makes the job.
  ParallelJob(int64_t tasks, int members, void (*call)(const void*, int64_t), const void* context);

  int members() const { return members_; }
  /// Returns when every task has been taken, though other members may still be running theirs.
  void work(int member) noexcept;
  /// For when all members have returned.
  void rethrow_failure() const;

  /// Whether this thread is inside `work`.
  static bool is_working();

 private:
  void take_tasks(int member);
  void run_if_unclaimed(int owner);
  void run(int64_t batch);

  void (*call_)(const void*, int64_t);
  const void* context_;
  int64_t tasks_;
  int64_t batch_size_;
  int members_;
  bool delays_fork_;
  std::fenv_t floating_point_{};
  std::atomic_flag has_failed_;
  std::exception_ptr failure_;
  /// Batch i below `members_` is meant for member i, and has a bit here. Later ones go out in order.
  alignas(128) std::atomic<int64_t> next_batch_;
  std::array<std::atomic<std::uint64_t>, most_members / 64> claimed_{};
};

}  // namespace argand::kernels::cpu
