#include <argand/core/fork_safety.hpp>
#include <argand/kernels/cpu/support/parallel_job.hpp>

#include <algorithm>
#include <optional>

namespace argand::kernels::cpu {
namespace {

thread_local constinit bool working = false;

}  // namespace

ParallelJob::ParallelJob(int64_t tasks, int workers, void (*call)(const void*, int64_t), const void* context)
    : call_(call),
      context_(context),
      tasks_(tasks),
      // Neighbouring tasks share data, so a thread takes several at once; small batches let a slow core catch up.
      batch_size_(std::max<int64_t>(1, tasks / (int64_t{16} * workers))),
      workers_(workers),
      delays_fork_(detail::NoForkScope::is_active()),
      next_batch_(workers) {
  std::fegetenv(&floating_point_);
}

void ParallelJob::work(int worker) noexcept {
  if (worker == 0) return take_tasks(0);
  std::optional<detail::NoForkScope> scope;
  if (delays_fork_) scope.emplace(true);
  // A caller that flushes subnormals, or rounds another way, must get the same bits from every thread.
  std::fenv_t own;
  std::fegetenv(&own);
  std::fesetenv(&floating_point_);
  take_tasks(worker);
  std::fesetenv(&own);
}

void ParallelJob::rethrow_failure() const {
  if (failure_) std::rethrow_exception(failure_);
}

bool ParallelJob::is_working() { return working; }

void ParallelJob::take_tasks(int worker) {
  working = true;
  // The same thread gets the same part of a tensor in one kernel after another, and finds it in its own cache.
  run_if_unclaimed(worker);
  while (next_batch_ * batch_size_ < tasks_) run(next_batch_++);
  for (int turn = 1; turn < workers_; ++turn) run_if_unclaimed((worker + turn) % workers_);
  working = false;
}

void ParallelJob::run_if_unclaimed(int owner) {
  std::atomic<std::uint64_t>& word = claimed_[owner / 64];
  const std::uint64_t bit = std::uint64_t{1} << (owner % 64);
  if ((word & bit) == 0 && (word.fetch_or(bit) & bit) == 0) run(owner);
}

void ParallelJob::run(int64_t batch) {
  const int64_t end = std::min(tasks_, (batch + 1) * batch_size_);
  try {
    for (int64_t i = batch * batch_size_; i < end; ++i) call_(context_, i);
  } catch (...) {
    if (!has_failed_.test_and_set()) failure_ = std::current_exception();
  }
}

}  // namespace argand::kernels::cpu
