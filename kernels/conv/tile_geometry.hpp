#pragma once

#include <argand/kernels/conv.hpp>

// This is the geometry of FFT convolution by overlap-save, which both back ends share. A *tile* is one block of the
// signal that is transformed as a whole; neighbouring tiles overlap by the kernel's size less one.
//
// A polyphase decomposition turns any stride and dilation into dense correlations of stride 1. With g the greatest
// common divisor of stride and dilation, the outputs of an axis fall into dilation / g *classes*, which are independent
// like samples, and its taps into stride / g *phases*, which are summed like channels. The elements of one class and
// phase lie on a lattice, in all three operands.
namespace argand::kernels {

using Triple = std::array<int64_t, 3>;

/// Returns whether some phase has more than one tap, and offsets are far from overflowing.
bool has_overlapping_taps(const ConvProblem& problem);

/// One spatial axis after the polyphase decomposition.
struct GridAxis {
  /// Returns how many tiles of a length cover all classes.
  int64_t tiles(int64_t length) const { return classes * detail::ceil_div(points, length - taps + 1); }
  bool fits_one_tile(int64_t length) const { return length >= points + taps - 1; }
  /// A shorter tile is nearly all overlap.
  bool is_worth_a_tile(int64_t length) const { return fits_one_tile(length) || 3 * length >= 4 * taps; }

  int64_t classes;
  int64_t phases;
  /// The number of taps in the phase that has the most.
  int64_t taps;
  /// The lattice points that tiles cover: the input's if that is computed, else the output's.
  int64_t first_point;
  int64_t points;
};

/// The sizes of a problem that do not depend on the tiles' lengths, and from which its cost follows. The *signal* is
/// the activation that is read with its neighbours: the output if the input is computed, and otherwise the input.
struct TileGrid {
  explicit TileGrid(const ConvProblem& problem);

  int64_t phases() const { return axes[0].phases * axes[1].phases * axes[2].phases; }

  std::array<GridAxis, 3> axes{};
  int64_t samples;
  int64_t groups;
  /// These count the channels of a group. The one on the input's side is multiplied by the number of phases.
  int64_t signal_channels;
  int64_t other_channels;
  /// Whether tiles reach every element of the result.
  bool covers_result = true;
};

/// Says where the points of tiles lie along one axis of an operand.
struct LatticeAxis {
  /// Returns the position of point 0 in phase 0, for the tile at `place` in the class `residue`.
  constexpr int64_t corner(int64_t residue, int64_t place) const {
    return origin + residue * class_step + place * place_step;
  }

  /// Positions outside [0, size) are read as zero, and are not written.
  int64_t size = 0;
  int64_t byte_step = 0;
  /// This step and the following ones count positions, not bytes.
  int64_t point_step = 1;
  int64_t phases = 1;
  int64_t phase_step = 0;
  int64_t origin = 0;
  int64_t class_step = 0;
  int64_t place_step = 0;
};

/// A problem that is cut into tiles of given lengths. The weight is one tile for each pair of channels.
struct TileGeometry {
  TileGeometry(const ConvProblem& problem, const TileGrid& grid, const Triple& tile_lengths);

  /// The number of points of a tile along each axis: in the signal, in the other activation, and in the weight.
  Triple lengths;
  Triple kept{};
  Triple taps{};
  /// The number of tiles along each axis. The class varies fastest in a tile's index.
  Triple counts{};
  std::array<LatticeAxis, 3> signal_axes{};
  std::array<LatticeAxis, 3> other_axes{};
  std::array<LatticeAxis, 3> weight_axes{};
  /// The offset in bytes from the weight's first tap to its position 0, which is the last tap in a data gradient.
  int64_t weight_start = 0;
};

inline int64_t bytes_along(const View& view, int dim) { return view.strides[dim] * element_size(view.dtype); }

}  // namespace argand::kernels
