#pragma once

#include <argand/kernels/conv.hpp>
#include <argand/kernels/cpu/conv/fourier/tile_kernels.hpp>

// These classes turn the overlap-save tiles of kernels/conv/tile_geometry.hpp into addresses in the operands.
namespace argand::kernels::cpu {

/// Returns which of the first `count` points from a position lie inside the operand.
Range points_inside(const LatticeAxis& axis, int64_t position, int64_t count);

/// A Corner is where a tile starts: its first channel's element at position 0, and the position of point 0 in phase 0.
struct Corner {
  std::byte* base;
  Triple position;
};

/// A Lattice is an operand in polyphase form, as tiles see it. Lane `phase * channels + channel` belongs to a channel
/// in a phase.
struct Lattice {
  /// A Box is the part of a tile that lies inside the operand, in one phase.
  struct Box {
    bool empty() const { return points[0].size() == 0 || points[1].size() == 0 || points[2].size() == 0; }

    template <class Visit>
    void for_each(const Visit& visit) const {
      for (int64_t z = points[0].begin; z < points[0].end; ++z) {
        for (int64_t y = points[1].begin; y < points[1].end; ++y) {
          for (int64_t x = points[2].begin; x < points[2].end; ++x) visit(Triple{z, y, x});
        }
      }
    }

    /// The address of the box's first element.
    std::byte* data;
    std::array<Range, 3> points;
    /// The position of the tile's point 0 in this phase.
    Triple origin{};
  };

  int64_t phases() const { return axes[0].phases * axes[1].phases * axes[2].phases; }
  int64_t lanes() const { return phases() * channels; }
  Triple phase_of(int64_t index) const;
  Box box(const Corner& corner, int64_t phase, const Triple& counts) const;
  /// These return the first channel's element at a point of a box, and that point's position in the operand.
  std::byte* element(const Box& box, const Triple& point) const;
  Triple position(const Box& box, const Triple& point) const {
    return {box.origin[0] + point[0] * axes[0].point_step, box.origin[1] + point[1] * axes[1].point_step,
            box.origin[2] + point[2] * axes[2].point_step};
  }
  /// Returns the distance between points, in bytes.
  int64_t step(int axis) const { return axes[axis].point_step * axes[axis].byte_step; }

  DType dtype;
  int64_t channels;
  int64_t channel_step;
  std::array<LatticeAxis, 3> axes;
  /// The usual distance from a tile to the next, in bytes.
  int64_t tile_step = 0;
  /// Whether the operand is a result that is better stored past the caches, and each position starts a cache line.
  bool streamed = false;
};

/// A Tiling locates the tiles of all three operands. The weight is a tile for each signal channel, with the other
/// channels in its lanes.
class Tiling : public TileGeometry {
 public:
  struct Corners {
    Corner signal;
    Corner other;
    int64_t sample;
  };

  Tiling(const ConvProblem& problem, const TileGrid& grid, const Triple& tile_lengths);

  /// Returns the number of tiles in each group.
  int64_t tiles() const { return grid_.samples * counts[0] * counts[1] * counts[2]; }
  Corners tile(int64_t group, int64_t index) const;
  /// Calls `visit(position)` for each position of the other activation that belongs to a tile.
  template <class Visit>
  void for_each_kept(const Corners& corners, const Visit& visit) const {
    for (int64_t phase = 0; phase < other.phases(); ++phase) {
      const Lattice::Box box = other.box(corners.other, phase, kept);
      box.for_each([&](const Triple& point) { visit(other.position(box, point)); });
    }
  }
  Corner weight_row(int64_t group, int64_t signal_channel) const;
  /// Returns the taps that exist in a phase of an axis.
  Range taps_of(int axis, int64_t phase) const;

  Lattice signal{};
  Lattice other{};
  Lattice weight{};

 private:
  const ConvProblem& problem_;
  TileGrid grid_;
  bool reversed_;
};

}  // namespace argand::kernels::cpu
