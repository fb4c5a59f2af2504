#pragma once

#include <argand/core/dtype.hpp>

#include <cstddef>
#include <limits>
#include <vector>

// These kernels work on tiny matrices, with one matrix in each lane of a vector, so they need no shuffles and no
// padding whatever the sizes. No lane's results depend on another lane.
namespace argand::kernels::cpu {

/// A LaneMatrices is `groups` matrices whose elements are vectors; a complex element is two vectors. Lane l of group g
/// holds matrix l * groups + g of a chunk of the batch. Steps are in bytes.
struct LaneMatrices {
  std::byte* data;
  int64_t groups, rows, columns;
  int64_t group_step, row_step, column_step;

  std::byte* at(int64_t group, int64_t row, int64_t column) const {
    return data + group * group_step + row * row_step + column * column_step;
  }
  LaneMatrices block(int64_t row, int64_t column, int64_t height, int64_t width) const {
    return {at(0, row, column), groups, height, width, group_step, row_step, column_step};
  }
  LaneMatrices transposed() const { return {data, groups, columns, rows, group_step, column_step, row_step}; }
  /// Returns the real parts (0) or the imaginary parts (1) of complex matrices.
  LaneMatrices plane(int index, int64_t vector_bytes) const {
    return {data + index * vector_bytes, groups, rows, columns, group_step, row_step, column_step};
  }
};

/// The table of the kernels for one instruction set and one dtype. Those that find faults return the position in the
/// chunk of the first faulty matrix, or else `no_fault`.
struct LaneKernels {
  static constexpr int64_t no_fault = std::numeric_limits<int64_t>::max();
  int64_t lanes;

  /// These transpose between a run of `count` real numbers for each lane, and `count` vectors. There must be at least
  /// `lanes` of them. Meanwhile they prefetch as many bytes from `upcoming`.
  void (*into_lanes)(std::byte* runs, std::byte* vectors, int64_t count, const std::byte* upcoming);
  void (*out_of_lanes)(std::byte* runs, std::byte* vectors, int64_t count, const std::byte* upcoming);

  void (*conjugate)(const LaneMatrices& a);
  /// Computes c = a b.
  void (*multiply)(const LaneMatrices& a, const LaneMatrices& b, const LaneMatrices& c);
  /// Factorizes in place, with partial pivoting. The `pivots` are a real column, and count from 1.
  void (*lu)(const LaneMatrices& a, const LaneMatrices& pivots);
  /// Appends the positions in the chunk of the LU factors with a pivot within `doubtful_lu_ratio`.
  void (*find_doubtful_pivots)(const LaneMatrices& factors, std::vector<int64_t>& positions);
  /// Factorizes in place, and appends a position for each pivot that does not exceed `doubtful_cholesky_ratio`.
  void (*cholesky)(const LaneMatrices& a, std::vector<int64_t>& positions);
  int64_t (*find_zero_on_diagonal)(const LaneMatrices& a);
  /// Makes the row swaps of an LU factorization in `x`, or undoes them.
  void (*swap_rows)(const LaneMatrices& x, const LaneMatrices& pivots, bool undo);
  /// Overwrites `x` with the solution of the system in the lower or the upper triangle of `a`.
  void (*substitute)(const LaneMatrices& a, const LaneMatrices& x, bool lower, bool unit_diagonal);
};

/// Returns the kernels for f32, f64, cf32 or cf64.
const LaneKernels& lane_kernels(DType dtype);

}  // namespace argand::kernels::cpu
