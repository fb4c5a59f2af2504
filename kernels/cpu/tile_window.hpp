#pragma once

#include <argand/core/recycler.hpp>
#include <argand/kernels/cpu/tile_grid.hpp>

namespace argand::kernels::cpu {

/// The taps of a kernel, as distances between the points of a tile. Along a long axis, neighbouring taps form a
/// *segment*, over which a sum is taken in one step from a table of sums of 2, 4, 8... points. So a window costs a
/// handful of additions whatever its length, and unlike a running sum it subtracts nothing that a loud sample could
/// have spoilt.
struct TileWindow {
  struct Segment {
    int64_t phase;
    /// It has 2 to this power taps.
    int level;
    /// From a result's point to the segment's first, counted through the tile in row-major order.
    int64_t offset;
  };

  TileWindow(const ConvProblem& problem, const Tiling& tiling);

  /// Of the side that has phases.
  int64_t phases;
  /// One more than the highest level.
  int levels = 1;
  /// The distance between the taps of a segment.
  int64_t tap_pitch;
  /// The distances between neighbouring points of a tile.
  Triple pitches;
  /// Sorted by phase.
  detail::RecycledVector<Segment> segments;
  /// For each tap of the weight, in row-major order.
  detail::RecycledVector<int64_t> segment_of;
  /// The weight's taps, sorted by phase.
  detail::RecycledVector<int64_t> taps;
  /// Where each phase lies in `segments` and in `taps`.
  detail::RecycledVector<Range> phase_segments;
  detail::RecycledVector<Range> phase_taps;
};

}  // namespace argand::kernels::cpu
