#pragma once

#include <argand/core/allocator.hpp>
#include <argand/kernels/cpu/tile_grid.hpp>

#include <span>

namespace argand::kernels::cpu {

/// What the tiles of one group have shown of the noise in its weight gradient.
struct GradientNoise {
  /// In the arithmetic type, a bound in units of epsilon for each signal lane and output channel.
  const void* errors;
  /// The numbers between its rows.
  int64_t pitch;
  /// For each tile, the product of the norms of its input and its cotangent.
  std::span<const double> loudness;
};

/// Holds a group's weight gradient to its promise, and computes the channels that may miss it again by direct sums.
///
/// An element's own sum of |x||g| is at least its own modulus, and at least the sum over any part of the positions. The
/// noise grows only with the root of the positions, so on ordinary data a few dozen of them prove the promise. On other
/// data the loudest tiles do.
void check_weight_gradient(const ConvProblem& problem, const Tiling& tiling, int64_t group, const GradientNoise& noise);

/// A tap that only ever meets padding has no gradient, and an optimizer such as Adam would take noise for one.
void clear_idle_taps(const ConvProblem& problem, int64_t group);

}  // namespace argand::kernels::cpu
