#pragma once

// All parallel loops of the CPU's kernels start here. Their tasks may run in any order on any number of threads, so one
// must never wait for another. A loop is a ParallelJob, which a Scheduler gives to a ThreadPool or to OpenMP.

#include <argand/core/geometry.hpp>

#include <algorithm>

namespace argand::kernels::cpu {

struct Range {
  int64_t begin = 0;
  int64_t end = 0;

  int64_t size() const { return end - begin; }
  /// Returns how many pieces of `length` cover the range.
  int64_t pieces(int64_t length) const { return detail::ceil_div(size(), length); }
  Range piece(int64_t index, int64_t length) const {
    return {begin + index * length, std::min(end, begin + (index + 1) * length)};
  }
};

int thread_limit();
void set_thread_limit(int count);

/// Returns how many threads are worth waking for work of about this many CPU cycles.
int threads_for(double cycles);

void run_in_parallel(int64_t tasks, int threads, void (*call)(const void*, int64_t), const void* context);

/// Calls `task(i)` for each i below `tasks`, in any order, and passes on an exception that one throws.
template <class Task>
void parallel_for(int64_t tasks, int threads, const Task& task) {
  run_in_parallel(
      tasks, threads, [](const void* context, int64_t i) { (*static_cast<const Task*>(context))(i); }, &task);
}

/// Calls `task(range)` on one piece of [0, count) for each thread. Pieces start at multiples of `granule`.
template <class Task>
void parallel_ranges(int64_t count, int64_t granule, int threads, const Task& task) {
  const Range all{0, count};
  if (threads == 1) return task(all);
  const int64_t length = detail::round_up(detail::ceil_div(count, threads), granule);
  parallel_for(all.pieces(length), threads, [&](int64_t i) { task(all.piece(i, length)); });
}

/// Fixes the size of the OpenMP teams that a vendor library starts from this thread.
class TeamSizeScope {
 public:
  explicit TeamSizeScope(int threads);
  TeamSizeScope(const TeamSizeScope&) = delete;
  TeamSizeScope& operator=(const TeamSizeScope&) = delete;
  ~TeamSizeScope();

 private:
  int outer_;
  int outer_dynamic_;
};

}  // namespace argand::kernels::cpu
