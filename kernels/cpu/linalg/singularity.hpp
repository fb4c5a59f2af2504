#pragma once

#include <argand/kernels/linalg/doubtful_pivots.hpp>

#include <cstddef>
#include <span>

// The CPU's verdict on a factorization, by the rules in doubtful_pivots.hpp.
namespace argand::kernels::cpu {

/// One matrix in memory. Steps are in bytes.
struct MatrixPlace {
  const std::byte* data;
  int64_t row_step, column_step;
  /// From the real part of a complex element to its imaginary part.
  int64_t part_step;
};

/// Judges matrix `index` of the batch `a` by its LU factors and their row swaps.
bool is_singular(const View& a, int64_t index, const MatrixPlace& lu, std::span<const int> pivots);
/// Judges it by its Cholesky factor, which has NaN for the root of a negative pivot.
bool is_indefinite(const View& a, int64_t index, const MatrixPlace& factor);

}  // namespace argand::kernels::cpu
