#pragma once

#include <argand/core/allocator.hpp>
#include <argand/kernels/cpu/conv/fourier/tile_grid.hpp>

#include <span>

namespace argand::kernels::cpu {

/// Holds what the tiles of one group have shown of the noise in its weight gradient.
struct GradientNoise {
  /// There is an error bound for each signal lane and output channel, in the arithmetic type and in units of epsilon.
  const void* errors;
  /// The distance between the rows of `errors`, in numbers.
  int64_t pitch;
  /// Holds for each tile the product of the norms of its input and its cotangent.
  std::span<const double> loudness;
};

/// Checks a group's weight gradient against the error bound of Accuracy::checked, and computes the channels that may
/// miss it again by direct sums.
///
/// An element's own sum of |x||g| is at least its own modulus, and at least the sum over any part of the positions. The
/// noise grows only with the root of the positions, so on ordinary data a few dozen of them prove the bound. On other
/// data the loudest tiles do.
void check_weight_gradient(const ConvProblem& problem, const Tiling& tiling, int64_t group, const GradientNoise& noise);

/// Zeroes the gradient of each tap that only ever meets padding, since an optimizer such as Adam would take the noise
/// there for a gradient.
void clear_idle_taps(const ConvProblem& problem, int64_t group);

}  // namespace argand::kernels::cpu
