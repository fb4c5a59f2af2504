#pragma once

#include <argand/core/check.hpp>
#include <argand/kernels/cost.hpp>
#include <argand/kernels/cpu/linalg/lapack_strips.hpp>
#include <argand/kernels/cpu/linalg/linalg.hpp>

namespace argand::kernels::cpu {

/// Throws unless LAPACK's 32-bit integers can count the `elements` of an array that it needs for the matrices `a`.
inline void check_lapack_size(double elements, const View& a, std::string_view op) {
  if (elements < std::numeric_limits<int>::max()) return;
  detail::fail(op, "a matrix of {} by {} is too large for LAPACK, whose arrays hold fewer than 2^31 elements",
               a.shape[1], a.shape[2]);
}

/// Every problem costs this much, for its buffers and for the library's cold code. So a program with only a few tiny
/// matrices does not open the library.
inline constexpr double lapack_problem_cycles = 20'000;

enum class MatrixOutcome : std::uint8_t {
  done,
  faulty,
  /// OpenBLAS multiplies by the reciprocal of a pivot, which overflows or underflows at the ends of the range.
  extreme_pivot,
};

/// Runs a batch in parallel over its matrices. Each task makes a `Worker`, which holds its buffers, and calls it with
/// indices into the batch. Returns false if a pivot was extreme, and the results are of no use.
template <class Worker, class Problem>
bool for_each_matrix(const Problem& problem, double cycles, MatrixFault fault) {
  const Lapack::Scope scope(problem.origin.op);
  const int64_t batch = problem.a.shape[0];
  const int threads = std::min(Lapack::most_threads, threads_for(cycles));
  // A few large matrices keep more threads busy with their strips.
  const int rows = static_cast<int>(problem.a.shape[1]);
  const bool shares_strips = Worker::has_strips(problem) && 2 * batch < std::min(threads, rows / strip_width(rows));
  FirstFault first;
  std::atomic<bool> is_in_range = true;
  parallel_ranges(batch, 1, shares_strips ? 1 : threads, [&](Range range) {
    Worker worker(problem);
    for (int64_t i = range.begin; i < range.end && !first.precedes(i); ++i) {
      const MatrixOutcome outcome = worker(i);
      if (outcome == MatrixOutcome::faulty) first.note(i);
      if (outcome == MatrixOutcome::extreme_pivot) is_in_range = false;
    }
  });
  if (is_in_range) first.throw_if_any(fault, problem.origin);
  return is_in_range;
}

}  // namespace argand::kernels::cpu
