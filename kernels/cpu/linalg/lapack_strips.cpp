#include <argand/core/precision.hpp>
#include <argand/kernels/cost.hpp>
#include <argand/kernels/cpu/linalg/lapack_strips.hpp>

namespace argand::kernels::cpu {
namespace {

/// A right-looking factorization. `factor(lapack, first, count)` factorizes a strip, which is then the panel, and
/// `update(lapack, panel, first, count)` applies a panel to a later strip. The task for the next panel goes on to
/// factorize it while the others still update (look-ahead).
template <class Factor, class Update>
void factor_in_strips(const ColumnMajor& a, const Factor& factor, const Update& update) {
  const int n = a.rows();
  const int width = strip_width(n);
  factor(Lapack(a.dtype()), 0, std::min(n, width));
  for (int next = width; next < n; next += width) {
    const double rest = n - next;
    for_each_strip(a, {next, n}, width, rest * rest * width, [&](const Lapack& lapack, int first, int count) {
      update(lapack, next - width, first, count);
      if (first == next) factor(lapack, first, count);
    });
  }
}

}  // namespace

double blas_cycles(DType dtype, double multiply_adds) {
  return multiply_adds * to_double(element_size(dtype) * detail::parts(dtype)) / 32;
}

void lu_in_strips(const ColumnMajor& a, int* pivots) {
  const int n = a.rows();
  const int width = strip_width(n);
  const int leading = a.leading();
  factor_in_strips(
      a,
      [&](const Lapack& lapack, int first, int count) {
        int info = 0;
        lapack(Lapack::getrf, n - first, count, a.at(first, first), leading, pivots + first, &info);
        for (int i = first; i < first + count; ++i) pivots[i] += first;
      },
      [&](const Lapack& lapack, int panel, int first, int count) {
        const int below = panel + width;
        lapack(Lapack::laswp, count, a.at(0, first), leading, panel + 1, below, pivots, 1);
        lapack(Lapack::trsm, 'L', 'L', 'N', 'U', width, count, lapack.one(), a.at(panel, panel), leading,
               a.at(panel, first), leading);
        lapack(Lapack::gemm, 'N', 'N', n - below, count, width, lapack.minus_one(), a.at(below, panel), leading,
               a.at(panel, first), leading, lapack.one(), a.at(below, first), leading);
      });
  // A panel takes the later swaps only now, when no task reads it.
  for_each_strip(a, {0, (n - 1) / width * width}, width, 4 * to_double(n) * n,
                 [&](const Lapack& lapack, int first, int count) {
                   lapack(Lapack::laswp, count, a.at(0, first), leading, first + count + 1, n, pivots, 1);
                 });
  // OpenBLAS takes a scale of NaN for zero, which would leave finite numbers in the solution.
  a.spread_nan_on_diagonal();
}

bool cholesky_in_strips(const ColumnMajor& a) {
  const int n = a.rows();
  const int leading = a.leading();
  // Only one task at a time factorizes.
  int info = 0;
  factor_in_strips(
      a,
      [&](const Lapack& lapack, int first, int count) {
        if (info == 0) lapack(Lapack::potrf, 'L', count, a.at(first, first), leading, &info);
        if (info != 0 || first + count == n) return;
        lapack(Lapack::trsm, 'R', 'L', 'C', 'N', n - first - count, count, lapack.one(), a.at(first, first), leading,
               a.at(first + count, first), leading);
      },
      [&](const Lapack& lapack, int panel, int first, int count) {
        lapack(Lapack::gemm, 'N', 'C', n - first, count, strip_width(n), lapack.minus_one(), a.at(first, panel),
               leading, a.at(first, panel), leading, lapack.one(), a.at(first, first), leading);
      });
  return info == 0;
}

}  // namespace argand::kernels::cpu
