#pragma once

#include <argand/core/dtype.hpp>
#include <argand/kernels/conv/tile_geometry.hpp>
#include <argand/kernels/cpu/support/parallel.hpp>

#include <array>
#include <cstddef>
#include <span>

// These are the vector loops of overlap-save convolution. Each lane is a channel, and a *point* is one complex number
// for each lane. It is interleaved in tensors, and everywhere else is a vector of real parts followed by one of
// imaginary parts.
namespace argand::kernels::cpu {

/// These lengths are one butterfly each. A line may also have any longer length that is smooth.
inline constexpr std::array<int64_t, 7> butterfly_lengths = {4, 6, 8, 9, 10, 12, 16};

/// Describes lines of points on a grid. Steps are in bytes.
struct TileLines {
  /// The first of `points` in the first line.
  std::byte* data;
  int64_t point_step;
  Triple line_steps;
  /// Other points are read as zero, or not written.
  Range points;
};

/// A Pass is a forward Fourier transform of each line, which may be in place.
struct Pass {
  int64_t length;
  /// The last of the counts is that of the vectors of channels.
  Triple counts;
  TileLines from;
  TileLines to;
  /// Whether the interleaved side is conjugated.
  bool conjugate = false;
  /// The distance in bytes from an interleaved point to the same one of the next tile, which is prefetched meanwhile.
  int64_t ahead = 0;
  /// Whether an interleaved result, which must then be whole cache lines, is stored past the caches.
  bool streams = false;
  /// An interleaved result is scaled, and then gets the point of `bias` that belongs to its channels.
  double scale = 1;
  const std::byte* bias = nullptr;
  /// A length that is not one butterfly needs its RadixPlan, and a buffer for a line.
  const void* plan = nullptr;
  std::byte* line = nullptr;
};

/// A complex matrix whose rows are cut into points, with those of one vector of columns following one another.
struct PointMatrix {
  std::byte* data;
  /// The step counts bytes.
  int64_t vector_step;
};

/// Describes result (+)= conj(left) right, which takes three real products by Gauss's 3M method.
struct PointProduct {
  PointMatrix left;
  PointMatrix right;
  PointMatrix result;
  /// The result has room for a multiple of `TileKernels::row_multiple`, and so has a left factor that is not
  /// transposed.
  int64_t rows;
  int64_t depth;
  int64_t vectors;
  /// Whether the left factor's rows run along the depth.
  bool transposed;
  bool accumulate;
  /// The scratch buffer has `TileKernels::product_scratch_bytes(rows)`.
  std::byte* scratch;
  /// This memory is prefetched evenly while the product runs.
  std::span<const std::byte> upcoming{};
};

struct TileKernels {
  /// A product is summed in blocks of at most this depth.
  static constexpr int64_t most_depth = 128;

  int64_t product_scratch_bytes(int64_t rows) const {
    return (rows + std::max(lanes, row_multiple)) * most_depth * point_bytes / (2 * lanes);
  }

  int64_t lanes;
  int64_t point_bytes;
  int64_t row_multiple;

  void (*from_interleaved)(const Pass&);
  void (*between_points)(const Pass&);
  /// Returns false if a result is not finite, or so large that a sum on the way to it might not have been.
  bool (*to_interleaved)(const Pass&);
  void (*multiply)(const PointProduct&);
};

/// Returns the kernels for f32 or f64.
const TileKernels& tile_kernels(DType arithmetic);

}  // namespace argand::kernels::cpu
