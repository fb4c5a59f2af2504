#include <argand/core/fork_safety.hpp>
#include <argand/kernels/cpu/support/parallel.hpp>
#include <argand/kernels/cpu/support/scheduler.hpp>
#include <argand/kernels/real_time.hpp>

#include <omp.h>

#include <atomic>

namespace argand::kernels::cpu {
namespace {

/// Returns OpenMP's thread count. LLVM's runtime starts at its first call, and from then on takes its locks at a fork.
int start_openmp() {
  const int threads = omp_get_max_threads();
  [[maybe_unused]] static const bool once = (detail::precede_other_fork_handlers(), true);
  return threads;
}

std::atomic<int>& limit() {
  static std::atomic<int> count = start_openmp();
  return count;
}

/// Destructors of static and thread-local objects may compute after the thread's scheduler has gone.
thread_local constinit bool is_thread_ending = false;

struct ThreadScheduler : Scheduler {
  ~ThreadScheduler() { is_thread_ending = true; }
};

bool is_nested() { return ParallelJob::is_working() || omp_get_level() > 0; }

}  // namespace

int thread_limit() { return std::min(limit().load(), omp_get_thread_limit()); }

void set_thread_limit(int count) { limit() = count; }

int threads_for(double cycles) {
  // Waking a thread and moving its share of the data to another core's cache costs several microseconds.
  constexpr double cycles_per_thread = 20'000;
  if (cycles < 2 * cycles_per_thread || is_nested() || is_real_time()) return 1;
  return static_cast<int>(std::min<double>(cycles / cycles_per_thread, thread_limit()));
}

void run_in_parallel(int64_t tasks, int threads, void (*call)(const void*, int64_t), const void* context) {
  if (threads == 1 || tasks <= 1 || is_nested() || is_thread_ending) {
    for (int64_t i = 0; i < tasks; ++i) call(context, i);
    return;
  }
  thread_local ThreadScheduler scheduler;
  scheduler.run(tasks, threads, call, context);
}

TeamSizeScope::TeamSizeScope(int threads) : outer_(start_openmp()), outer_dynamic_(omp_get_dynamic()) {
  omp_set_num_threads(threads);
  omp_set_dynamic(0);
}

TeamSizeScope::~TeamSizeScope() {
  omp_set_num_threads(outer_);
  omp_set_dynamic(outer_dynamic_);
}

}  // namespace argand::kernels::cpu
