#include <argand/core/fork_safety.hpp>
#include <argand/kernels/cpu/support/cpu_time.hpp>
#include <argand/kernels/cpu/support/scheduler.hpp>

#include <omp.h>

#include <algorithm>
#include <cfenv>

namespace argand::kernels::cpu {
namespace {

using namespace std::chrono_literals;

constexpr auto review_period = 20ms;
/// A thread that loses its core is away for a time slice, which is longer than this.
constexpr auto shortest_stall = 500us;
/// OpenMP's team is left when its stalls exceed a part of the elapsed time by `most_stalled`.
constexpr int tolerated_part = 6;
constexpr auto most_stalled = 8ms;
/// This is long enough that the next try, which may cost `most_stalled` again, matters little.
constexpr auto time_away = 300ms;
constexpr auto trial_period = 3s;

}  // namespace

void Scheduler::run(int64_t tasks, int threads, void (*call)(const void*, int64_t), const void* context) {
  if (const Clock::time_point now = Clock::now(); now >= next_review_) review(now);
  const auto workers =
      static_cast<int>(std::min<int64_t>(tasks, std::min({threads, cores_, ParallelJob::most_workers})));
  ParallelJob job(tasks, workers, call, context);
  suits_openmp(workers) ? run_on_openmp(job) : pool_.run(job);
  job.rethrow_failure();
}

void Scheduler::review(Clock::time_point now) {
  next_review_ = now + review_period;
  cores_ = omp_get_num_procs();
  const std::chrono::nanoseconds pool = pool_.cpu_time();
  const std::chrono::nanoseconds caller = thread_cpu_time(pthread_self());
  const std::chrono::nanoseconds others = process_cpu_time() - caller - pool;
  // The first reading has nothing to be compared with.
  others_are_busy_ = caller_time_ > 0ns && others - others_time_ > (caller - caller_time_) / 8;
  // OpenMP's threads count as others, so our own jobs on them would keep them busy for ever. Now and then the jobs stay
  // away until those threads have had time to fall asleep, and for one period more.
  if (!others_are_busy_) busy_since_ = now;
  if (now - busy_since_ > trial_period) trial_reviews_ = 2;
  if (trial_reviews_ > 0) {
    --trial_reviews_;
    others_are_busy_ = false;
    busy_since_ = now;
  }
  caller_time_ = caller;
  others_time_ = others;
}

bool Scheduler::suits_openmp(int workers) const {
  // After a fork, GNU OpenMP would wait for ever for the threads that the parent had.
  if (!others_are_busy_ || workers == 1 || detail::is_forked_child()) return false;
  return workers <= omp_get_max_threads() && omp_get_max_threads() <= cores_;
}

void Scheduler::run_on_openmp(ParallelJob& job) {
  const Clock::time_point start = Clock::now();
  Clock::duration worked{};
  // A new thread keeps its creator's floating-point modes for life, and other libraries share OpenMP's threads. So the
  // modes that a kernel has set, such as flushing subnormals, are put aside while the team starts.
  std::fenv_t own;
  std::fegetenv(&own);
  std::fesetenv(FE_DFL_ENV);
  // The team has its usual size, since GNU OpenMP ends the threads that a smaller one leaves out.
#pragma omp parallel
  if (const int worker = omp_get_thread_num(); worker < job.workers()) {
    if (worker == 0) std::fesetenv(&own);
    const Clock::time_point begin = Clock::now();
    job.work(worker);
    if (worker == 0) worked = Clock::now() - begin;
  }
  const Clock::time_point end = Clock::now();
  const Clock::duration waited = end - start - worked;
  if (waited < shortest_stall) return;
  stalled_ = std::max(Clock::duration(), stalled_ - (end - last_stall_) / tolerated_part) + waited;
  last_stall_ = end;
  if (stalled_ < most_stalled) return;
  others_are_busy_ = false;
  next_review_ = end + time_away;
}

}  // namespace argand::kernels::cpu
