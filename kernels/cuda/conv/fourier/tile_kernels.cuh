#pragma once

#include <argand/kernels/conv/tile_noise.hpp>
#include <argand/kernels/cuda/conv/fourier/tile_plan.hpp>
#include <argand/kernels/cuda/support/field.cuh>

// These are the kernels of overlap-save convolution, which conv_fourier.cu calls in turn. T is float or double, and
// operands are complex numbers of it. A *lane* is a channel in a phase, with the channels counting fastest. A *row* is
// a tile of the current piece in a group, with the tiles counting fastest.
namespace argand::kernels::cuda {

/// Describes an operand as tiles see it. A weight has one tile for each of its samples, which are channels of the other
/// side.
struct TileOperand {
  struct Axis {
    LatticeAxis lattice;
    Divisor<int> tiles{1};
    Divisor<int> classes{1};
    Divisor<int> phases{1};
    /// How many points of a tile belong to this operand. The others are zero, or are dropped.
    Divisor<int> points{1};
  };

  constexpr int phases() const { return axes[0].phases.value * axes[1].phases.value * axes[2].phases.value; }
  constexpr int points() const { return axes[0].points.value * axes[1].points.value * axes[2].points.value; }
  constexpr int lanes() const { return phases() * channels; }

  std::byte* data;
  /// These steps count bytes.
  int64_t sample_step;
  int64_t group_step;
  int64_t channel_step;
  int samples;
  /// The number of channels in a group.
  int channels;
  Axis axes[3];
};

/// A TilePiece is the tiles that go through the kernels together, in every group. Those past the last one are zero.
struct TilePiece {
  constexpr int rows() const { return groups * tiles.value; }
  constexpr int point_bits() const { return length_bits[0] + length_bits[1] + length_bits[2]; }

  int groups;
  int first_tile;
  Divisor<int> tiles;
  /// The base-2 logarithms of a tile's lengths.
  int length_bits[3];
};

/// Describes one side of a transform: an operand's tiles, and their spectra as [frequency, row, lane].
template <class T>
struct TileSpectra {
  TileOperand operand;
  TilePiece piece;
  T* spectra;
  bool conjugate_operand = false;
  /// This applies only on the way to the spectra.
  bool conjugate_spectra = false;
};

/// Returns how many parts the channels of a phase are transformed in, each by one block.
template <class T>
int channel_chunks(const TileOperand& operand, const TilePiece& piece);

/// Receives what the accuracy check needs to know of the tiles that are transformed. Either part may be null.
template <class T>
struct TileMeasures {
  /// Holds, as [3, row, lane], the sums over a tile of |z|^2, of |re| + |im| and of |re| - |im|.
  T* totals = nullptr;
  /// Holds, as [row, chunk, phase, point, 2], the sums over a chunk's channels of |re| + |im| and of |z|^2, for z times
  /// the channel's factor.
  T* levels = nullptr;
  const T* factors = nullptr;
  int factor_pitch = 0;
};

/// Transforms the tiles. Frequencies come in an order of their own, which `transform_back` undoes.
template <class T>
void transform_tiles(Device device, const TileSpectra<T>& tiles, const TileMeasures<T>& measures = {});

template <class T>
struct TileResults {
  /// The spectra are [frequency, group, share, tile, lane], and are summed over the shares.
  int shares = 1;
  View bias{};
  /// Unless null, this receives as [row, lane] the largest |re| + |im| of the circular correlation, which is not finite
  /// if any is not.
  T* peaks = nullptr;
  /// Unless null, this receives as [row, lane] the sum of |re| + |im| over the spectrum.
  T* magnitudes = nullptr;
};

/// Stores the forward transform of the spectra, divided by the points of a tile.
template <class T>
void transform_back(Device device, const TileSpectra<T>& tiles, const TileResults<T>& results);

/// Holds the worst case over all the channels in a phase of the result.
template <class T>
struct WeightStats {
  BasicWeightSpread<T> spread;
  /// The skew is the absolute sum of |re| - |im| over the sum of |re| + |im|, so it is 1 for real or imaginary weights.
  T skew;
};

/// Holds what the check needs to know of a weight. A group with a weight that is not finite has NaN for factors.
template <class T>
struct WeightProfile {
  constexpr int result_phases() const { return reversed ? weight.phases() : 1; }
  /// Counts the taps of all phases, some of which may lie outside the weight.
  constexpr int taps() const { return weight.phases() * weight.points(); }
  constexpr int factor_pitch() const { return weight.channels + taps(); }

  /// The weight's samples are the result's channels.
  TileOperand weight;
  int groups;
  /// Whether the phases are the result's, as in a data gradient.
  bool reversed;
  /// These are [group, result phase].
  WeightStats<T>* phase_stats;
  /// The gains are [group, result channel].
  T* gains;
  /// Each group has the factors of the signal's channels, and then those of the taps.
  T* factors;
};

template <class T>
void measure_weight(Device device, const WeightProfile<T>& profile);

/// Lists, for each row and each phase of the result, the kept points that need direct sums.
struct FailedPoints {
  int* counts;
  /// There is room for all kept points.
  std::uint16_t* points;
};

template <class T>
struct TileCheck {
  TileOperand result;
  TilePiece piece;
  const T* peaks;
  FailedPoints failed;
  /// If this is false, only tiles with a result that is not finite fail, and the following members are not read.
  bool checked;
  WeightProfile<T> profile;
  TileMeasures<T> measures;
  int chunks;
  TileNoise<T> noise;
};

template <class T>
void check_tiles(Device device, const TileCheck<T>& check);

struct TileRepair {
  TileOperand signal;
  /// The weight's samples are the result's channels.
  TileOperand weight;
  TileOperand result;
  TilePiece piece;
  bool reversed;
  bool conjugate_weight;
  FailedPoints failed;
};

/// Computes the failed points again by direct sums.
template <class T>
void repair_points(Device device, const TileRepair& repair, const View& bias);

template <class T>
struct GradientCheck {
  TileOperand input;
  TileOperand output;
  TileOperand weight;
  int groups;
  bool conjugate_input;
  bool conjugate_output;
  /// Holds, as [3, group, output channel, lane], the products of both sides' `totals`, summed over the tiles. If it is
  /// null, only the elements that are not finite, or have no terms, are computed again.
  const T* products;
  /// The magnitudes are [group, output channel, lane].
  const T* magnitudes;
  int tiles;
  WeightGradientNoise<T> noise;
};

/// Checks a weight gradient against the error bound of Accuracy::checked, and computes the elements that may miss it
/// again by direct sums.
template <class T>
void check_gradient(Device device, const GradientCheck<T>& check);

}  // namespace argand::kernels::cuda
