#pragma once

#include <argand/core/dtype.hpp>

#include <cstddef>

// The innermost loops of GEMM and convolution. They multiply real numbers only: a complex row of the left factor is
// two real rows, a complex row of the right factor two real columns, and `combine` folds the up to four real sums into
// one result. So one kernel serves every mix of real and complex, and never multiplies by a padded zero.
namespace argand::kernels::cpu {

/// `rows` x `depth` elements of a factor, in the arithmetic type. Steps count real numbers.
struct Block {
  const void* data;
  int64_t rows;
  int64_t depth;
  int64_t row_step;
  int64_t depth_step;
  /// 2 if complex.
  int parts;
};

/// Rows of real sums, `row_step` numbers apart. Kernels may write up to a multiple of `MicroKernels::row_multiple`
/// rows and of `MicroKernels::lanes` columns.
struct Sums {
  void* data;
  int64_t row_step;
};

/// Which real sums make up a result.
struct Pairing {
  int left_parts;
  int right_parts;
  bool conjugate_left;
  bool conjugate_right;
};

struct MicroKernels {
  static constexpr int64_t row_multiple = 12;
  int64_t lanes;

  /// Lays a block of the right factor out for `multiply`: depth x its real rows, rounded up to `lanes`.
  void (*pack)(const Block& right, void* panels);
  /// sums (+)= left x panels, for `columns` real columns.
  void (*multiply)(const Block& left, const void* panels, int64_t columns, const Sums& sums, bool accumulate);

  /// Gives each part of each row a row of its own, `row_step` numbers long, with every number `repeats` times.
  void (*spread)(const Block& block, int repeats, void* rows, int64_t row_step);
  /// `multiply` for very few columns, which are spread to match a left factor that is packed along its depth.
  /// Needs two lanes or more, and a vector of numbers in each row.
  void (*multiply_narrow)(const Block& left, const void* spread, int64_t columns, const Sums& sums, bool accumulate);
  /// sums[row, part][i] (+)= the sum over depth of signal[row, depth][i] * spread[depth, part][i], for i below
  /// `sums.row_step`, a multiple of `lanes`. `parts` describes the spread factor.
  void (*multiply_channels)(const Block& signal, const void* spread, int parts, const Sums& sums, bool accumulate);

  /// Folds the sums into packed elements and adds `bias`, which has the results' sizes and packed rows, and may be
  /// the results' own memory.
  void (*combine)(const Sums& sums, const Pairing& pairing, const Block& bias, void* results);
  void (*add)(void* sums, const void* terms, int64_t count);
};

/// For f32 or f64.
const MicroKernels& micro_kernels(DType arithmetic);

}  // namespace argand::kernels::cpu
