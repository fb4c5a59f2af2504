#include <argand/core/fork_safety.hpp>
#include <argand/kernels/cpu/support/cpu_time.hpp>
#include <argand/kernels/cpu/support/thread_pool.hpp>

#include <omp.h>
#include <pthread.h>
#include <sched.h>

#include <algorithm>

namespace argand::kernels::cpu {
namespace {

using namespace std::chrono_literals;
using Clock = std::chrono::steady_clock;

/// Waking a thread takes tens of microseconds, so a worker stays awake through the serial parts of a training step.
constexpr Clock::duration longest_spin = 2ms;
constexpr Clock::duration shortest_spin = 50us;

void relax() {
  for (int i = 0; i < 8; ++i) {
#if defined(__x86_64__) || defined(__i386__)
    __builtin_ia32_pause();
#elif defined(__aarch64__)
    asm volatile("yield");
#endif
  }
}

/// Under OMP_PROC_BIND, OpenMP ties the main thread to one place, and a new thread inherits that.
void allow_all_places(pthread_t thread) {
  cpu_set_t allowed;
  CPU_ZERO(&allowed);
  for (int place = 0; place < omp_get_num_places(); ++place) {
    std::vector<int> cpus(omp_get_place_num_procs(place));
    omp_get_place_proc_ids(place, cpus.data());
    for (const int cpu : cpus) CPU_SET(cpu, &allowed);
  }
  pthread_setaffinity_np(thread, sizeof allowed, &allowed);
}

}  // namespace

class alignas(128) ThreadPool::Worker {
 public:
  explicit Worker(int index) : index_(index) {}

  bool start() {
    const auto main = [](void* self) -> void* {
      static_cast<Worker*>(self)->serve();
      return nullptr;
    };
    return pthread_create(&thread_, nullptr, main, this) == 0;
  }

  void stop() {
    stopping_ = true;
    state_ += round;
    wake();
    pthread_join(thread_, nullptr);
  }

  pthread_t thread() const { return thread_; }

  void invite(ParallelJob& job) {
    job_ = &job;
    state_ += round + invited;
    wake();
  }

  /// Withdraws the invitation or, if the worker has accepted it, waits until it has left the job.
  void dismiss(Clock::duration spin) {
    std::uint32_t seen = state_;
    if (seen % round == invited && state_.compare_exchange_strong(seen, seen - invited)) return;
    // The caller does not yield, which would cost it a whole time slice beside a process that never does.
    if (seen % round == working) await_change(seen, spin, relax);
  }

 private:
  // The state is a phase plus a count of rounds. So a worker that wakes too late for a job still sees a change, and
  // stays awake for the next.
  static constexpr std::uint32_t invited = 1;
  static constexpr std::uint32_t working = 2;
  static constexpr std::uint32_t round = 4;

  void serve() {
    for (std::uint32_t seen = state_; !stopping_; seen = state_) {
      if (seen % round != invited) {
        await_change(seen, longest_spin, [] {
          sched_yield();
          relax();
        });
      } else if (state_.compare_exchange_strong(seen, seen - invited + working)) {
        job_->work(index_);
        state_ -= working;
        wake();
      }
    }
  }

  void await_change(std::uint32_t seen, Clock::duration spin, void (*pause)()) {
    for (const Clock::time_point end = Clock::now() + spin; state_ == seen; pause()) {
      if (Clock::now() < end) continue;
      ++sleepers_;
      state_.wait(seen);
      --sleepers_;
      return;
    }
  }

  /// The standard library shares its count of waiters between addresses, and would make needless system calls.
  void wake() {
    if (sleepers_ > 0) state_.notify_all();
  }

  std::atomic<std::uint32_t> state_ = 0;
  std::atomic<int> sleepers_ = 0;
  std::atomic<bool> stopping_ = false;
  ParallelJob* job_ = nullptr;
  int index_;
  pthread_t thread_{};
};

ThreadPool::ThreadPool() : fork_generation_(detail::fork_generation()) {}

ThreadPool::~ThreadPool() {
  forget_workers_after_fork();
  for (const auto& worker : workers_) worker->stop();
}

void ThreadPool::run(ParallelJob& job) {
  forget_workers_after_fork();
  grow(job.workers() - 1);
  const int helpers = std::min(job.workers() - 1, static_cast<int>(workers_.size()));
  const Clock::time_point start = Clock::now();
  for (int i = 0; i < helpers; ++i) workers_[i]->invite(job);
  job.work(0);
  // A worker that needs much longer than the caller did has probably lost its core, and could use this one.
  const Clock::duration spin = std::clamp((Clock::now() - start) / 2, shortest_spin, longest_spin);
  for (int i = 0; i < helpers; ++i) workers_[i]->dismiss(spin);
}

std::chrono::nanoseconds ThreadPool::cpu_time() {
  forget_workers_after_fork();
  std::chrono::nanoseconds total{};
  for (const auto& worker : workers_) total += thread_cpu_time(worker->thread());
  return total;
}

void ThreadPool::forget_workers_after_fork() {
  if (fork_generation_ == detail::fork_generation()) return;
  fork_generation_ = detail::fork_generation();
  workers_.clear();
}

void ThreadPool::grow(int count) {
  workers_.reserve(count);
  while (static_cast<int>(workers_.size()) < count) {
    auto worker = std::make_unique<Worker>(static_cast<int>(workers_.size()) + 1);
    if (!worker->start()) return;
    workers_.push_back(std::move(worker));
    if (omp_get_num_places() > 0) allow_all_places(workers_.back()->thread());
  }
}

}  // namespace argand::kernels::cpu
