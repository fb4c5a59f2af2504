#pragma once

#include <argand/kernels/cpu/linalg/column_major.hpp>
#include <argand/kernels/cpu/linalg/lapack.hpp>

// The work on one matrix is cut into strips of columns, which our threads share. OpenBLAS's own threads wait for each
// other, which is slow on shared cores and hangs in the child of a fork. The strips depend only on the sizes, so the
// results do not depend on the number of threads.
namespace argand::kernels::cpu {

/// Estimates the cycles for multiply-adds of the dtype at the speed of a matrix product.
double blas_cycles(DType dtype, double multiply_adds);

/// Calls `task(lapack, first, count)` in parallel, for each strip of the columns of `x`.
template <class Task>
void for_each_strip(const ColumnMajor& x, Range columns, int width, double multiply_adds, const Task& task) {
  // A strip is worth a thread only if it is long enough to make up for that thread's cold cache.
  const int threads = std::min(Lapack::most_threads, threads_for(blas_cycles(x.dtype(), multiply_adds) / 4));
  parallel_for(columns.pieces(width), threads, [&](int64_t i) {
    const Range strip = columns.piece(i, width);
    task(Lapack(x.dtype()), static_cast<int>(strip.begin), static_cast<int>(strip.size()));
  });
}

/// Returns the width of the strips for a matrix with this many rows.
constexpr int strip_width(int rows) { return rows <= 768 ? 64 : 128; }

/// Does what LAPACK's getrf does.
void lu_in_strips(const ColumnMajor& a, int* pivots);
/// Does what potrf does to the lower triangle, and returns whether it succeeded. The upper triangle is overwritten.
bool cholesky_in_strips(const ColumnMajor& a);

}  // namespace argand::kernels::cpu
