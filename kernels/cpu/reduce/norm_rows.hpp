#pragma once

#include <argand/kernels/norm.hpp>

namespace argand::kernels::cpu {

/// The most vectors that a row may have, and the most rows whose sums go to one place: no lane adds more in a row.
inline constexpr int64_t longest_norm_sum = 64;

/// Describes some rows of a NormProblem's data, in its arithmetic dtype. Each is read and written in whole vectors.
///
/// A table that runs along the rows starts at the first row's entry. One that runs along the columns starts at the
/// first column's, and has a vector for each number of an entry.
struct NormRows {
  struct Array {
    std::byte* data = nullptr;
    /// The step counts bytes.
    int64_t row_step = 0;
  };

  Array x{}, cotangent{}, result{};
  int64_t rows = 0;
  int64_t columns = 0;
  /// Where sets run along the rows, these say how many rows a set has, and how many of those precede the first.
  int64_t rows_per_set = 1;
  int64_t rows_before = 0;
  /// The weight of one element in a mean.
  double share = 0;
  const void* pivots = nullptr;
  const void* frames = nullptr;
  const void* affines = nullptr;
  const void* slopes = nullptr;
  /// The kernel writes these, unless the layout is interleaved.
  void* row_sums = nullptr;
  /// The kernel adds to these, unless they are null.
  void* column_sums = nullptr;
  /// Whether the result is written with non-temporal stores.
  bool streamed = false;
};

struct NormKernel {
  void (*run)(const NormRows&);
  /// The number of elements in a vector.
  int64_t width;
};

/// Returns the kernel of a step that passes over the data.
NormKernel find_norm_kernel(const NormProblem& problem);

}  // namespace argand::kernels::cpu
