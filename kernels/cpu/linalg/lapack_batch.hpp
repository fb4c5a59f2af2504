#pragma once

#include <argand/core/check.hpp>
#include <argand/core/precision.hpp>
#include <argand/kernels/cost.hpp>
#include <argand/kernels/cpu/linalg/column_major.hpp>
#include <argand/kernels/cpu/linalg/lapack.hpp>
#include <argand/kernels/cpu/linalg/linalg.hpp>

namespace argand::kernels::cpu {

/// Throws unless LAPACK's 32-bit integers can count the `elements` of an array that it needs for the matrices `a`.
inline void check_lapack_size(double elements, const View& a, std::string_view op) {
  if (elements < std::numeric_limits<int>::max()) return;
  detail::fail(op, "a matrix of {} by {} is too large for LAPACK, whose arrays hold fewer than 2^31 elements",
               a.shape[1], a.shape[2]);
}

/// Runs a batch in parallel over its matrices. Each task makes a `Worker`, which holds its buffers, and calls it with
/// indices into the batch. The worker returns false for a matrix that has the `fault`.
template <class Worker, class Problem>
void for_each_matrix(const Problem& problem, double multiply_adds, MatrixFault fault) {
  const View& a = problem.a;
  const double cycles = 2000 + multiply_adds * to_double(element_size(a.dtype) * detail::parts(a.dtype)) / 16;
  const int64_t batch = a.shape[0];
  FirstFault first;
  parallel_ranges(batch, 1, threads_for(cycles * to_double(batch)), [&](Range range) {
    Worker worker(problem);
    for (int64_t i = range.begin; i < range.end && !first.precedes(i); ++i) {
      if (!worker(i)) first.note(i);
    }
  });
  first.throw_if_any(fault, problem.origin);
}

}  // namespace argand::kernels::cpu
