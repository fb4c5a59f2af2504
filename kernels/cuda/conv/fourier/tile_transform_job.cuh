#pragma once

#include <argand/kernels/cuda/conv/fourier/tile_points.cuh>
#include <argand/kernels/cuda/support/block_fold.cuh>

// What the host works out for the kernels that transform Fourier tiles. A block takes a few *units*, each a chunk of
// the channels in one phase of one tile, and transforms them in shared memory. Each of their lanes has a *slot* there,
// and the slots of a point are adjacent.
//
// All sizes are powers of two, so a thread's elements differ from its first by amounts that are the same in all
// threads. The host lists those, which leaves the kernels a few additions for each address.
namespace argand::kernels::cuda {

/// The logarithm of the largest butterfly.
inline constexpr int most_radix_bits = 4;
/// The elements that a thread moves.
template <class T>
inline constexpr int most_steps = block_spectra_bytes / sizeof(NumberPair<T>) / block_threads;

/// Butterflies of 2^`radix_bits` points that lie 2^`shift` places apart, within transforms of 2^`span_bits` times as
/// many points.
struct TransformStage {
  int radix_bits;
  int span_bits;
  int shift;
  /// The distance from a butterfly's first point to each, in padded places.
  int places[1 << most_radix_bits];
};

/// The distance from a thread's first element of the operand to another.
struct TransformStep {
  int64_t bytes;
  Point positions;
  int places;
};

/// How the threads of a block share its units.
struct TransformLayout {
  constexpr int slot_bits() const { return lane_bits + unit_bits; }

  int lane_bits;
  int unit_bits;
  /// Whether neighbouring threads take neighbouring points of the operand, rather than channels. If `pair_bits` is 1
  /// they alternate between two units as well, whose phases interleave in memory.
  bool points_first;
  int pair_bits;
  /// How many of the low bits of a point's place along each axis tell the threads of a lane apart, in the operand.
  int thread_bits[3];
};

template <class T>
struct TransformJob {
  TileSpectra<T> tiles;
  TransformLayout layout;
  Divisor<int> phases;
  Divisor<int> chunks;
  int units;
  /// The logarithm of the order of the roots of unity that stages need, or 0 if they need none.
  int root_bits;
  int stage_count;
  TransformStage stages[6];
  int step_count;
  TransformStep steps[most_steps<T>];
};

/// A spare place after every few keeps the threads of a warp in different banks, whichever way they run. The
/// padded places of numbers that share no bit add up.
constexpr int padded(int place, int slot_bits) { return place + (place >> (slot_bits > 4 ? slot_bits : 4)); }

template <class T>
TransformJob<T> plan_transform(const TileSpectra<T>& tiles);

}  // namespace argand::kernels::cuda
