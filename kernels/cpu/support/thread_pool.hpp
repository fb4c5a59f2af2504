#pragma once

#include <argand/kernels/cpu/support/parallel_job.hpp>

#include <chrono>
#include <memory>
#include <vector>

namespace argand::kernels::cpu {

/// The threads that help one calling thread with its jobs. The caller works too, and never waits for a worker that has
/// not started. Idle workers give their cores to whoever wants them, and soon sleep.
class ThreadPool {
 public:
  ThreadPool();
  ThreadPool(const ThreadPool&) = delete;
  ThreadPool& operator=(const ThreadPool&) = delete;
  ~ThreadPool();

  /// Starts the workers that the job lacks, or as many as the system allows.
  void run(ParallelJob& job);

  /// Returns the CPU time that the workers have used so far.
  std::chrono::nanoseconds cpu_time();

 private:
  class Worker;

  void forget_workers_after_fork();
  void grow(int count);

  std::vector<std::unique_ptr<Worker>> workers_;
  int fork_generation_;
};

}  // namespace argand::kernels::cpu
