#pragma once

#include <argand/kernels/cpu/conv/fourier/tile_plan.hpp>

#include <cmath>

namespace argand::kernels::cpu {

/// The counts of a plan's work, on all threads together. conv_prices.hpp has a price for each.
struct TileWork {
  double cycles() const;

  /// Vector multiply-adds, counted apart for panels of two vectors and of one.
  double multiply_adds = 0;
  double narrow_multiply_adds = 0;
  /// Points that products read from a left factor or write, in each block of their depth.
  double product_points = 0;
  double register_tiles = 0;
  /// Points that go through a butterfly, counted once for each stage.
  double butterfly_points = 0;
  /// Points of lines that are too long for a single butterfly.
  double long_line_points = 0;
  /// Calls of a transform or a copy along one axis.
  double passes = 0;
  /// Points that pass through the buffer, and elements that get there one by one.
  double staged_points = 0;
  double gathered_elements = 0;
  double tiles = 0;
  /// Bytes that pass between the L2 cache and what lies beyond it, and those of them that reach main memory.
  double activation_bytes = 0;
  double weight_bytes = 0;
  double spilled_bytes = 0;
  double memory_bytes = 0;
  /// Bytes of a tile's intermediate points that do not fit the L1 cache.
  double scratch_bytes = 0;
};

/// Estimates the time and the memory of plans for one problem, from its shapes and the size of the L2 cache.
class TileCost {
 public:
  TileCost(const ConvProblem& problem, const TileGrid& grid);

  /// The number of tiles in each group.
  int64_t tiles(const Triple& lengths) const;
  /// The rows of a slab that leave most of the cache to the spectra of the activations.
  int64_t slab_rows(const TilePlan& plan) const;
  double workspace_bytes(const TilePlan& plan) const;
  TileWork work(const TilePlan& plan) const;
  double cycles(const TilePlan& plan) const;

  const TileKernels& kernels;

 private:
  struct Operand {
    double vectors;
    double lanes;
    bool staged;
    bool gathered;
  };

  void add_transforms(TileWork& work, const Operand& operand, double count, const Triple& counts, const Triple& lengths,
                      int plain_axis = -1) const;
  double panels() const { return std::ceil(other_.vectors / 2); }
  double busiest_share(const TilePlan& plan) const;
  double weight_bytes(const TilePlan& plan) const;
  double block_bytes(const TilePlan& plan) const;

  const TileGrid& grid_;
  bool computes_weight_;
  Triple taps_{};
  Operand signal_{};
  Operand other_{};
  double activation_bytes_;
};

}  // namespace argand::kernels::cpu
