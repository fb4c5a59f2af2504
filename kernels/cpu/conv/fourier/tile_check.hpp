#pragma once

#include <argand/kernels/cpu/conv/fourier/position_set.hpp>
#include <argand/kernels/cpu/conv/fourier/tile_transform.hpp>
#include <argand/kernels/cpu/conv/fourier/weight_profile.hpp>

namespace argand::kernels::cpu {

/// A TileCheck finds, on one thread, the results of a tile that its rounding noise may have spoilt, in the forward pass
/// or the data gradient. The work grows with the positions times the channels. kernels/math/own_sum_bounds.inl has the
/// bound.
class TileCheck final : public TileObserver {
 public:
  /// Holds what is known of a tile between its forward transform and its results.
  struct Findings {
    /// Holds the own sums that one phase of the results needs, in units of the gains.
    struct Needs {
      /// What is needed against rounding errors that add up at random.
      double random;
      /// The most that the loudest result can raise this to.
      double most;
    };

    explicit Findings(const TileCheck& check);

    /// There is a lower bound for each phase of the results and each point. It is -1 if all terms are zero, and minus
    /// infinity or NaN if a term was left out.
    detail::Buffer bounds;
    detail::RecycledVector<Needs> needs;
    /// Whether every result is known to be within the error bound.
    bool passed = false;
  };

  /// `floors` has, for each group, the least |bias| of any channel in units of its gain.
  TileCheck(const Tiling& tiling, const WeightProfile& profile, DType arithmetic, const double* floors);

  /// Returns whether white noise would pass in most places. It does not where the output channels depend on different
  /// inputs.
  bool suits_weight(int64_t group) const;

  /// Transforms a tile's signal into `row`, and bounds the own sums of its results. If a few spikes would spoil most of
  /// them, it blanks those, so that only the results that they reach need direct sums.
  void transform_and_assess(int64_t group, const Tiling::Corners& corners, TileTransform& transform, const Spectra& row,
                            Findings& findings);

  struct Count {
    int64_t results = 0;
    /// The number of results that are sure to fail.
    int64_t failures = 0;
  };
  Count count(int64_t group, const Tiling::Corners& corners, const Findings& findings) const;

  /// Call this for a tile that has not passed, once its results are stored. It lists those that fail, and sets those
  /// without terms to `bias`. It may overwrite the results' spectra.
  void check_results(int64_t group, const Tiling::Corners& corners, const Findings& findings, TileTransform& transform,
                     const Spectra& spectra, std::byte* bias, PositionSet& failed);

 private:
  void observe(const std::byte* data, const Triple& steps, const std::array<Range, 3>& points, Range lanes) override;
  std::span<const int64_t> blanked() const override { return blanked_; }
  void assess(const Tiling::Corners& corners, Findings& findings);
  /// Lists the spikes of the tile that was assessed last, if leaving them out saves time.
  void choose_blanks(Count count);

  /// Returns the sums (0) or energies (1) of a phase of the signal, over 2^level taps.
  std::byte* table(int level, int64_t phase, int kind) const;
  std::byte* bounds_of(const Findings& findings, int64_t phase) const;
  Findings::Needs needs_of(const WeightSpread& spread, double energy, double peak_energy, int64_t taps) const;
  /// Returns the segments of taps that reach a phase of the results.
  Range segments_of(int64_t phase) const;
  int64_t taps_of(int64_t phase) const;
  /// Calls `visit(point, bound)` for each result of a box.
  template <class Visit>
  void for_each_bound(const Findings& findings, int64_t phase, const Lattice::Box& box, const Visit& visit) const;
  double loudest_result(int64_t group, int64_t phase) const;

  const Tiling& tiling_;
  const WeightProfile& profile_;
  const TileWindow& window_;
  DType arithmetic_;
  const CheckKernels& kernels_;
  TileNoise<double> noise_;
  const double* floors_;
  int64_t number_bytes_;
  int64_t points_;
  /// These count the numbers in each table, and in a level.
  int64_t pitch_;
  int64_t level_pitch_;
  detail::Buffer tables_;
  detail::Buffer peaks_;
  /// Holds for each segment the distance from the first table to its sums, in numbers.
  detail::RecycledVector<int64_t> offsets_;
  int64_t group_ = 0;
  detail::RecycledVector<int64_t> blanked_;
  /// Workspace for finding the median energy of a tile.
  detail::Buffer ranking_;
};

}  // namespace argand::kernels::cpu
