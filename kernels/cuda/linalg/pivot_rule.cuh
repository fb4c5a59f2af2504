// The rules in doubtful_pivots.hpp, and how a kernel reports a matrix that breaks them.
#pragma once

#include <argand/kernels/cuda/index/index_faults.hpp>
#include <argand/kernels/cuda/linalg/operands.cuh>
#include <argand/kernels/cuda/support/pair.cuh>
#include <argand/kernels/linalg/doubtful_pivots.hpp>
#include <argand/kernels/linalg/matrix_fault.hpp>

namespace argand::kernels::cuda::linalg {

/// Returns |re| + |im|, by which LAPACK chooses its pivots. It lies between the modulus and 1.5 times that.
template <class Z>
ARGAND_LANE Part<Z> one_norm(Z z) {
  if constexpr (std::is_arithmetic_v<Z>) {
    return abs(z);
  } else {
    return abs(z.re) + abs(z.im);
  }
}

enum class Verdict : std::uint8_t { sound, doubtful, faulty };

/// Returns the sum of the moduli of the first `terms` products that were subtracted for LU pivot `j`, times
/// `least_pivot_ratio`. Its terms are scaled first, so that it cannot overflow.
template <class T, class Matrix>
ARGAND_LANE T least_lu_pivot(const Matrix& lu, int j, int terms) {
  T bound = 0;
#pragma unroll 1
  for (int k = 0; k < terms; ++k) bound = fma(least_pivot_ratio<T> * modulus(lu(j, k)), modulus(lu(k, j)), bound);
  return bound;
}

/// Judges pivot `j` of the LU factors `lu(row, column)`, from which `terms` products were subtracted. With none, it
/// finds a zero on the diagonal of a triangular matrix.
template <class T, class Matrix>
ARGAND_LANE Verdict judge_lu_pivot(const Matrix& lu, int order, int j, int terms) {
  // A bound without square roots clears nearly every pivot.
  const T ratio = doubtful_lu_ratio<T>(order);
  T doubt = 0;
#pragma unroll 2
  for (int k = 0; k < terms; ++k) doubt = fma(ratio * one_norm(lu(j, k)), one_norm(lu(k, j)), doubt);
  const T size = one_norm(lu(j, j));
  if (size > doubt || !is_finite(size)) return Verdict::sound;
  return modulus(lu(j, j)) <= least_lu_pivot<T>(lu, j, terms) ? Verdict::faulty : Verdict::doubtful;
}

template <class T, class Matrix>
ARGAND_LANE T subtracted_squares(const Matrix& factor, int j) {
  T sum = 0;
#pragma unroll 2
  for (int k = 0; k < j; ++k) sum += squared_modulus(factor(j, k));
  return sum;
}

/// Judges the pivot behind row `j` of the Cholesky factor `factor(row, column)`.
template <class T, class Matrix>
ARGAND_LANE Verdict judge_cholesky_pivot(const Matrix& factor, int order, int j) {
  const T subtracted = subtracted_squares<T>(factor, j);
  const T pivot = squared_modulus(real_of(factor(j, j)));
  if (pivot > doubtful_cholesky_ratio<T>(order) * subtracted) return Verdict::sound;
  return pivot > least_pivot_ratio<T> * subtracted ? Verdict::doubtful : Verdict::faulty;
}

/// Lets a kernel record a fault. As on the CPU, the error names the first matrix of the batch that has it.
class MatrixAlarm {
 public:
  MatrixAlarm() = default;
  /// The kernel's matrices start at the position `first` of the batch.
  MatrixAlarm(const FaultWatch& watch, const MatrixOrigin& origin, int64_t first = 0)
      : record_(watch.record()), site_(watch.site()), launch_(watch.launch()), first_(first), batch_(origin.batch) {}

  ARGAND_LANE bool is_armed() const { return record_ != nullptr; }

  ARGAND_LANE void raise(int64_t matrix) const {
    const int earlier_site = atomicCAS(&record_->site, 0, site_);
    if (earlier_site != 0 && earlier_site != site_) return;
    const int earlier_launch = atomicCAS(&record_->launch, 0, launch_);
    if (earlier_launch != 0 && earlier_launch != launch_) return;
    if (earlier_launch == 0) record_->batch = batch_;
    atomicMax(&record_->inverted_position, ~static_cast<unsigned long long>(first_ + matrix));
  }

 private:
  FaultRecord* record_ = nullptr;
  int site_ = 0;
  int launch_ = 0;
  int64_t first_ = 0;
  Shape batch_;
};

}  // namespace argand::kernels::cuda::linalg
