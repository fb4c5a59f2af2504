// Computes doubtful pivots again, as doubtful_pivots.hpp describes, in the precision of the matrix. Only the product
// a x cancels, so only that is summed in double-word arithmetic.
//
// The work needs no memory of its own: -x takes the place of the pivot's column in the factors, and -y that of its row.
// An earlier pivot needs neither, so the pivots are taken from last to first.
#pragma once

#include <argand/kernels/cuda/linalg/pivot_rule.cuh>

namespace argand::kernels::cuda::linalg {

/// A sum of products with twice the digits of Z. This is Dot2 of Ogita, Rump and Oishi.
template <class Z>
struct AccurateDot {
  ARGAND_LANE void add(Z a, Z b) {
    const Z product = a * b;
    const Pair<Z> sum = Pair<Z>::exact_sum(high, product);
    high = sum.high;
    low += sum.low + fma(a, b, -product);
  }
  ARGAND_LANE Z minus(Z c) const { return (high - c) + low; }

  Z high = 0, low = 0;
};

template <class T>
struct AccurateDot<Complex<T>> {
  ARGAND_LANE void add(Complex<T> a, Complex<T> b) {
    re.add(a.re, b.re);
    re.add(-a.im, b.im);
    im.add(a.re, b.im);
    im.add(a.im, b.re);
  }
  ARGAND_LANE Complex<T> minus(Complex<T> c) const { return {re.minus(c.re), im.minus(c.im)}; }

  AccurateDot<T> re, im;
};

/// One matrix of a batch, as it was before its factorization.
template <class Z>
struct OriginalMatrix {
  ARGAND_LANE Z operator()(int row, int column) const {
    const bool mirrored = is_hermitian && row < column;
    const Z z = memory.read<Z>(memory.offset(index, mirrored ? column : row, mirrored ? row : column));
    if constexpr (!std::is_arithmetic_v<Z>) {
      if (is_hermitian && row == column) return {z.re, 0};
    }
    return mirrored ? conj(z) : z;
  }

  const MatrixOperand& memory;
  int64_t index;
  /// Whether only the lower triangle counts, and the factor is Cholesky's.
  bool is_hermitian;
};

/// Returns the place of the doubtful pivot that has `earlier` such before it. Pivot 0 is never one, and stands for
/// none.
ARGAND_LANE int find_doubtful(const Verdict* verdicts, int order, int earlier) {
#pragma unroll 1
  for (int j = 1; j < order; ++j) {
    if (verdicts[j] == Verdict::doubtful && earlier-- == 0) return j;
  }
  return 0;
}

/// Replaces column and row `j` of the factors by -x and -y.
template <class Z, class Team>
ARGAND_LANE void solve_for_null_vectors(const Team& f, bool is_hermitian, int j, int steps) {
  // Each element waits for its division until the end, which saves a barrier in each step.
#pragma unroll 1
  for (int k = steps - 1; k > 0; --k) {
    if (f.rank < k && k < j) {
      const Z x = is_hermitian ? Z{} : -(f(k, j) / f(k, k));
      const Z y = is_hermitian ? -(f(j, k) / real_of(f(k, k))) : -f(j, k);
#pragma unroll 1
      for (int i = f.rank; i < k; i += f.threads) {
        if (!is_hermitian) f(i, j) = multiply_add(f(i, k), x, f(i, j));
        f(j, i) = multiply_add(f(k, i), y, f(j, i));
      }
    }
    f.synchronize();
  }
#pragma unroll 1
  for (int i = f.rank; i < j; i += f.threads) {
    if (is_hermitian) f(j, i) = f(j, i) / real_of(f(i, i));
    f(i, j) = is_hermitian ? conj(f(j, i)) : f(i, j) / f(i, i);
  }
  f.synchronize();
}

/// Returns the row of the matrix that the swaps have brought to `row`.
template <class Team>
ARGAND_LANE int row_before_swaps(const Team& f, int row) {
#pragma unroll 1
  for (int step = row; step >= 0; --step) {
    const int other = f.swapped_with(step);
    row = row == step ? other : row == other ? step : row;
  }
  return row;
}

/// Returns to the thread of rank 0 whether pivot `j` is faulty after all. The team `f` holds the factors. The whole
/// block calls this with one number of `steps`, which is at least `j`. A team that has nothing to do gives 0 for `j`.
template <class Z, class Team>
ARGAND_LANE bool vanishes_when_recomputed(const Team& f, const OriginalMatrix<Z>& a, int j, int steps) {
  using T = Part<Z>;
  const bool decides = f.rank == 0 && j > 0;
  T least = 0;
  if (decides) least = a.is_hermitian ? least_pivot_ratio<T> * subtracted_squares<T>(f, j) : least_lu_pivot<T>(f, j, j);
  f.synchronize();
  solve_for_null_vectors<Z>(f, a.is_hermitian, j, steps);

  // Row j gets the terms of y^T (P a x).
#pragma unroll 1
  for (int i = f.rank; j > 0 && i <= j; i += f.threads) {
    const int row = a.is_hermitian ? i : row_before_swaps(f, i);
    AccurateDot<Z> dot;
#pragma unroll 1
    for (int k = 0; k < j; ++k) dot.add(a(row, k), f(k, j));
    const Z negated = dot.minus(a(row, j));
    f(j, i) = i == j ? -negated : f(j, i) * negated;
  }
  f.synchronize();
  if (!decides) return false;

  Z pivot = f(j, j);
  T from_rounding = 0;
#pragma unroll 1
  for (int i = 0; i < j; ++i) {
    pivot = pivot + f(j, i);
    if (a.is_hermitian) from_rounding += least_pivot_ratio<T> * squared_modulus(f(i, j) * sqrt(real_of(a(i, i))));
  }
  return a.is_hermitian ? real_of(pivot) <= larger_of(least, from_rounding) : modulus(pivot) <= least;
}

}  // namespace argand::kernels::cuda::linalg
