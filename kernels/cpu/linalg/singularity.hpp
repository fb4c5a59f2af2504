#pragma once

#include <argand/kernels/linalg.hpp>

#include <algorithm>
#include <cstddef>
#include <span>

// A pivot also inherits the errors of earlier steps. So the zero pivot of a singular matrix often comes out too large
// for the rule of `least_pivot_epsilons`, while a wider margin would refuse sound matrices. A pivot that is in doubt is
// therefore computed again from the matrix, in extended precision, and judged by the same rule.
namespace argand::kernels::cpu {

/// A pivot is in doubt up to this many epsilons of the subtracted products. Inherited errors grow with the order.
constexpr double doubtful_pivot_epsilons(int64_t order) {
  return static_cast<double>(std::min<int64_t>(64 * order, 4096));
}

/// One matrix in memory. Steps are in bytes.
struct MatrixPlace {
  const std::byte* data;
  int64_t row_step, column_step;
  /// From the real part of a complex element to its imaginary part.
  int64_t part_step;
};

/// Judges matrix `index` of the batch `a` by its LU factors and their row swaps.
bool is_singular(const View& a, int64_t index, const MatrixPlace& lu, std::span<const int> pivots);

}  // namespace argand::kernels::cpu
