#pragma once

#include <array>
#include <cmath>
#include <cstdint>

// This file holds the error bound that Accuracy::checked promises, and a model of the rounding noise of overlap-save
// tiles. A result's *own sum* is the sum of |x||w| over its terms. Errors are multiples of the arithmetic type's
// epsilon. The factors lie above the worst errors of the seeded sweeps in tests/. Functions are constexpr where GPU
// kernels call them too, with their arithmetic type for T.
namespace argand::kernels {

/// Returns the error that a sum of this many terms may have, in units of its own sum.
template <class T = double>
constexpr T allowed_error(std::int64_t terms) {
  return terms <= 32 * 32 ? T(32) : std::sqrt(static_cast<T>(terms));
}

/// Numbers are *lopsided* if one of their two parts sums to more than this many times the other. Methods that mix the
/// parts lose up to this factor in the smaller one, which the promise has room for.
inline constexpr double most_part_ratio = 8;

/// The sizes, relative to a weight's profile, against which its small elements are counted.
inline constexpr std::array<double, 3> weight_levels = {1, 0.4, 0.1};

/// Measures how far the moduli of some weights stray from their profile, in units of that profile. The *profile* is a
/// separable (rank-one) model of the moduli. It takes each as a product of three means: the gain of its result channel,
/// and factors for its signal channel and its tap.
template <class T>
struct BasicWeightSpread {
  /// Holds, for each of `weight_levels`, the sum of the squares by which weights fall short of it.
  std::array<T, weight_levels.size()> shortfalls;
  T least;
  /// These are sums of squares over the taps, without the taps' profile: the largest of any channel, and that of all.
  T channel_energy;
  T energy;
  /// Whether channels have the same modulus, or nearly the same phase. Their terms can then be equal, and round alike.
  bool alike = false;
};

/// Returns whether the channels have nearly the same phase. `tap_sums` adds up the larger part of each tap's sum over
/// the channels, and `moduli` the moduli of the same weights. Phases that agree give at least 0.7 of that, and random
/// ones about 1 over the root of the channels.
template <class T>
constexpr bool phases_agree(T tap_sums, T moduli) {
  return tap_sums > T(0.6) * moduli;
}

/// Returns whether the channels have the same modulus, from the first `shortfall` of a spread. Random moduli fall short
/// of their mean by a quarter or more, and equal ones by the 8% of their estimate.
template <class T>
constexpr bool moduli_agree(T shortfall, std::int64_t weights) {
  return shortfall < T(0.005) * static_cast<T>(weights);
}

/// Models the noise in the results of a tile whose products take `run` terms in one running sum.
template <class T>
struct TileNoise {
  explicit TileNoise(std::int64_t run)
      : random(static_cast<T>(4.5 + 0.3 * std::sqrt(static_cast<double>(run)))),
        coherent(static_cast<T>(1 + static_cast<double>(run) / 96)),
        equal_terms(static_cast<T>(2 + static_cast<double>(run) / 2)) {}

  // These two give the own sum, in units of the gains, that a result needs to keep the promise. A result beside the
  // padding has few terms, so none is given the allowance of a long sum.

  /// `mean_energy` is that of a point of the tile, summed over the channels with their factors.
  constexpr T random_need(const BasicWeightSpread<T>& spread, T mean_energy) const {
    return random * std::sqrt(spread.channel_energy * mean_energy) / allowed_error<T>(1);
  }
  /// `loudest` is the largest result of the circular correlation, in units of its gain.
  constexpr T coherent_need(const BasicWeightSpread<T>& spread, T loudest) const {
    return (spread.alike ? equal_terms : coherent) * loudest / allowed_error<T>(1);
  }

  /// The largest error in a tile, in units of the root of the mean energy of its products. Errors of that kind add up
  /// at random.
  T random;
  /// The largest error in units of the largest result. Where products add up in phase, as in a matched filter or on a
  /// constant signal, so do their errors.
  T coherent;
  /// Replaces `coherent` where the terms of a product can be equal. Each addition then rounds in the same direction.
  T equal_terms;
};

/// Models the noise in a weight gradient whose tiles are summed in `blocks` of `run` each. Each block adds a rounding.
template <class T>
class WeightGradientNoise {
 public:
  WeightGradientNoise(std::int64_t run, std::int64_t blocks, std::int64_t points)
      : points_(static_cast<T>(points)),
        in_run_(2 * run, run),
        over_blocks_(blocks, run * blocks),
        random_((TileNoise<T>(run).random + std::sqrt(static_cast<T>(blocks))) / std::sqrt(points_)),
        coherent_(TileNoise<T>(run).coherent + std::sqrt(static_cast<T>(blocks) / points_)) {}

  /// Returns the error for a pair of channels. `variance` is the sum over the tiles of the product of their energies,
  /// and `magnitude` the sum of |re| + |im| over their gradient's spectrum. No lag of the circular correlation exceeds
  /// the mean of that spectrum.
  constexpr T error(T variance, T magnitude) const {
    const T loudest = magnitude / points_;
    const T norm = std::sqrt(variance);
    const T likeness = loudest / norm;
    const T equal = in_run_.error(likeness) + over_blocks_.error(likeness);
    const T random = random_ * norm;
    const T coherent = (coherent_ < equal ? equal : coherent_) * loudest;
    return random < coherent ? coherent : random;
  }

 private:
  /// A running sum over tiles that are equal, as those of periodic signals are, rounds in the same direction each time.
  struct EqualTiles {
    EqualTiles(std::int64_t additions, std::int64_t tiles)
        : most(static_cast<T>(additions) * 3 / 16), slope(2 / std::sqrt(static_cast<T>(tiles))) {}

    /// Returns the error in units of the loudest lag. `likeness` is that lag over the root of the variance. It is near
    /// the root of the count of tiles if they are equal, and below 1 if they are unrelated.
    constexpr T error(T likeness) const { return likeness * slope < 1 ? most * likeness * slope : most; }

    /// The worst case, which kernels/long_sums.hpp explains.
    T most;
    T slope;
  };

  T points_;
  EqualTiles in_run_;
  EqualTiles over_blocks_;
  T random_;
  T coherent_;
};

}  // namespace argand::kernels
