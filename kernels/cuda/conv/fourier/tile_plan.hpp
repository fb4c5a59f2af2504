#pragma once

#include <argand/kernels/conv/tile_geometry.hpp>

#include <vector>

namespace argand::kernels::cuda {

/// The size of the spectra that one block holds in shared memory. A tile may take half of that.
inline constexpr int block_spectra_bytes = 32 << 10;
/// The shared memory for the tables from which a tile's windows are summed.
inline constexpr int window_table_bytes = 36 << 10;

/// Says how a convolution is cut into overlap-save tiles, and those into pieces.
struct TilePlan {
  int64_t points() const { return lengths[0] * lengths[1] * lengths[2]; }
  int64_t pieces() const { return detail::ceil_div(tiles, piece_tiles); }

  /// The lengths are powers of two.
  Triple lengths;
  /// These count the tiles of each group, in all and in one piece.
  int64_t tiles;
  int64_t piece_tiles;
  /// A weight gradient sums a piece's tiles in this many equal shares, side by side.
  int64_t shares;
};

/// Lists the plans that fit shared memory and the workspace. There are none if overlap-save does not apply.
std::vector<TilePlan> tile_plans(const ConvProblem& problem);

}  // namespace argand::kernels::cuda
