#pragma once

#include <argand/core/recycler.hpp>
#include <argand/kernels/cpu/conv/fourier/tile_grid.hpp>

namespace argand::kernels::cpu {

/// A TileWindow lists the taps of a kernel as distances between the points of a tile, for the accuracy check's window
/// sums. Along a long axis, neighbouring taps form a *segment*, over which a sum is taken in one step from a table of
/// sums of 2, 4, 8... points. So a window costs a handful of additions whatever its length, and unlike a running sum it
/// subtracts nothing that a loud sample could have spoilt.
struct TileWindow {
  struct Segment {
    int64_t phase;
    /// The segment has 2^level taps.
    int level;
    /// The distance from a result's point to the segment's first, counted through the tile in row-major order.
    int64_t offset;
  };

  TileWindow(const ConvProblem& problem, const Tiling& tiling);

  /// The number of phases, on the side that has them.
  int64_t phases;
  /// This is one more than the highest level.
  int levels = 1;
  /// The distance between the taps of a segment.
  int64_t tap_pitch;
  /// The distances between neighbouring points of a tile.
  Triple pitches;
  /// The segments are sorted by phase.
  detail::RecycledVector<Segment> segments;
  /// The segment of each tap of the weight, in row-major order.
  detail::RecycledVector<int64_t> segment_of;
  /// The weight's taps, sorted by phase.
  detail::RecycledVector<int64_t> taps;
  /// These give the range of each phase in `segments` and in `taps`.
  detail::RecycledVector<Range> phase_segments;
  detail::RecycledVector<Range> phase_taps;
};

}  // namespace argand::kernels::cpu
