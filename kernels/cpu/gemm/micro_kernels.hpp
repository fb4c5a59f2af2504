#pragma once

#include <argand/core/dtype.hpp>
#include <argand/kernels/cpu/support/fetch_queue.hpp>

#include <cstddef>

// These are the innermost loops of GEMM and convolution. They multiply real numbers only: a complex row of the left
// factor is two real rows, a complex row of the right factor is two real columns, and `combine` folds the up to four
// real sums into one result. So one kernel serves every mix of real and complex, and never multiplies by a padded zero.
//
// The same kernel gives a complex product in three multiplications, by Gauss's 3M method. Each factor is split into
// three real *planes*: re, im and re + im. With the planes' products p, q and r, the result is p - q + i (r - p - q).
namespace argand::kernels::cpu {

/// A Block is `rows` x `depth` elements of a factor. Steps count real numbers.
struct Block {
  const void* data;
  int64_t rows;
  int64_t depth;
  int64_t row_step;
  int64_t depth_step;
  /// An element has 2 parts if it is complex, and otherwise 1.
  int parts;
  /// This is f16 or bf16 for the kernels that widen as they load. Any other value means the arithmetic type.
  DType storage = f32;

  Block transposed() const { return {data, depth, rows, depth_step, row_step, parts, storage}; }
  bool is_packed_along_depth() const { return depth_step == parts; }
};

/// The accumulators of a block are rows of real sums, `row_step` numbers apart. Kernels may write up to a multiple of
/// `MicroKernels::row_multiple` rows and of `MicroKernels::lanes` columns.
struct Sums {
  void* data;
  int64_t row_step;
};

/// The destination of a complex block's three planes. Steps count real numbers.
struct SplitPlanes {
  void* data;
  int64_t row_step;
  /// A step of zero means that only the third plane is wanted.
  int64_t plane_step;
};

/// Says which real sums make up a result.
struct Pairing {
  int left_parts;
  int right_parts;
  bool conjugate_left;
  bool conjugate_right;
  /// Whether the 3M method is used. Each result row then has a row of sums for each pair of planes.
  bool in_planes = false;

  int sum_rows() const { return in_planes ? 3 : left_parts; }
  int sum_columns() const { return in_planes ? 1 : right_parts; }
};

/// The table of the kernels for one instruction set and one arithmetic type.
struct MicroKernels {
  static constexpr int64_t row_multiple = 12;
  int64_t lanes;
  /// The number of real columns in a full panel.
  int64_t panel_width;

  /// Packs a block of the right factor into panels for `multiply`, as depth x its real rows, rounded up to `lanes`. The
  /// block must be contiguous in one direction or the other.
  void (*pack)(const Block& right, void* panels);
  /// Packs each plane of a complex block in the same way, one after the other.
  void (*pack_planes)(const Block& right, bool conjugate, void* panels);
  /// Computes the planes of a complex block that is contiguous along its depth.
  void (*split)(const Block& block, bool conjugate, const SplitPlanes& planes);
  /// Computes sums (+)= left x panels, for `columns` real columns. No running sum takes more than `most_terms`.
  void (*multiply)(const Block& left, const void* panels, int64_t columns, const Sums& sums, bool accumulate,
                   int64_t most_terms, FetchQueue& ahead);

  /// Gives each part of each row a row of its own, `row_step` numbers long, with every number `repeats` times.
  void (*spread)(const Block& block, int repeats, void* rows, int64_t row_step);
  /// Replaces `multiply` for at most `lanes` columns, which are spread to match a left factor that is contiguous along
  /// its depth and may have 16 bits. It needs two lanes or more, and a vector of numbers in each row.
  void (*multiply_narrow)(const Block& left, const void* spread, int64_t columns, const Sums& sums, bool accumulate);
  /// Replaces `multiply` for at most `flat_rows` real rows and a depth of `flat_depth`. The right factor is read in
  /// place: it is contiguous across its rows, and may have 16 bits.
  void (*multiply_flat)(const Block& left, const Block& right, const Sums& sums, bool accumulate);
  static constexpr int64_t flat_rows = 16;
  static constexpr int64_t flat_depth = 8;

  /// Folds the sums into rows of packed elements, `row_step` numbers apart, and adds `bias`. That has the results'
  /// sizes and packed rows, and may be the results' own memory. Returns false if the 3M method gave an infinity or a
  /// NaN.
  bool (*combine)(const Sums& sums, const Pairing& pairing, const Block& bias, void* results, int64_t row_step);
  void (*add)(void* sums, const void* terms, int64_t count);
};

/// Returns the kernels for f32 or f64.
const MicroKernels& micro_kernels(DType arithmetic);

}  // namespace argand::kernels::cpu
