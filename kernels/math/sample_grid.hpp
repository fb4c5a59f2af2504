// This file finds where the outputs of a resampling lie among its inputs. Positions are exact fractions, so weights are
// as precise at the far end as at the start. The kernels need neither a division nor, for float weights, a double.
#pragma once

#include <algorithm>
#include <cstdint>

namespace argand::kernels {

enum class Sampling : std::uint8_t {
  /// Output i reads input i.
  counting,
  /// An output reads the last input that is not beyond it.
  nearest,
  /// This is like `nearest`, but computes the position as a product of two floats.
  nearest_in_floats,
  /// An output reads the inputs on both sides, weighted by their nearness.
  linear,
};

class SampleGrid {
 public:
  using Long = __int128_t;

  /// A Place is the position below + past / unit.
  struct Place {
    std::int64_t below;
    std::uint64_t past;
  };

  SampleGrid() = default;
  /// Output i lies at (start + i * step) / unit, but within [0, inputs - 1]. The unit is below 2^58, and the start
  /// is above -unit.
  SampleGrid(Long start, Long step, std::int64_t unit, std::int64_t inputs)
      : start_{static_cast<std::int64_t>((start + unit) / unit - 1), static_cast<std::uint64_t>((start + unit) % unit)},
        step_{static_cast<std::int64_t>(step / unit), static_cast<std::uint64_t>(step % unit)},
        unit_(unit),
        last_(inputs - 1),
        step_fraction_(static_cast<std::uint64_t>((Product{step_.past} << 64) / unit_)),
        reciprocal_high_(static_cast<std::uint64_t>(~Product{0} / unit_ >> 64)),
        reciprocal_low_(static_cast<std::uint64_t>(~Product{0} / unit_)) {}

  constexpr std::int64_t last() const { return last_; }

  constexpr Place place(std::int64_t output) const {
    // The estimate of the quotient is at most 2 too small, so the remainder is right although its terms wrap around.
    const auto i = static_cast<std::uint64_t>(output);
    const std::uint64_t estimate = high_product(i, step_fraction_);
    Place at{start_.below + output * step_.below + static_cast<std::int64_t>(estimate),
             start_.past + i * step_.past - estimate * unit_};
    for (int correction = 0; correction < 2; ++correction) {
      if (at.past >= unit_) at = {at.below + 1, at.past - unit_};
    }
    // A factor such as 0.2 is a rounded double. An output that only this rounding keeps from an input lies on it.
    if (at.past > 0 && static_cast<std::int64_t>(fraction(unit_ - at.past) >> 11) <= at.below) at = {at.below + 1, 0};
    if (at.below < 0) return {0, 0};
    return at.below < last_ ? at : Place{last_, 0};
  }

  /// Returns the weight of the input below (side 0) or above (side 1) a place that lies between two.
  template <class T>
  constexpr T weight(Place at, int side) const {
    const std::uint64_t nearness = side == 0 ? unit_ - at.past : at.past;
    constexpr T word = 0x1p-64F;
    const auto low = static_cast<T>(nearness * reciprocal_low_);
    return (static_cast<T>(fraction(nearness)) + low * word) * word;
  }

 private:
  using Product = __uint128_t;

  static constexpr std::uint64_t high_product(std::uint64_t a, std::uint64_t b) {
    return static_cast<std::uint64_t>(Product{a} * b >> 64);
  }
  /// Returns the first 64 binary digits of part / unit, which is below 1.
  constexpr std::uint64_t fraction(std::uint64_t part) const {
    return part * reciprocal_high_ + high_product(part, reciprocal_low_);
  }

  Place start_{};
  Place step_{};
  std::uint64_t unit_ = 1;
  std::int64_t last_ = 0;
  /// These hold step_.past / unit in 64 binary digits, and 1 / unit in 128.
  std::uint64_t step_fraction_ = 0;
  std::uint64_t reciprocal_high_ = 0;
  std::uint64_t reciprocal_low_ = 0;
};

/// Writes the tables of a PositionsProblem, with weights of type T.
template <class T>
struct SampleTable {
  template <class Problem>
  explicit SampleTable(const Problem& problem)
      : sampling(problem.sampling),
        grid(problem.grid),
        scale(problem.scale),
        outputs(problem.sources.shape.back()),
        sources(reinterpret_cast<std::int64_t*>(problem.sources.data)),
        weights(reinterpret_cast<T*>(problem.weights.data)) {}

  constexpr void write(std::int64_t output) const {
    if (sampling == Sampling::counting) {
      sources[output] = output;
    } else if (sampling == Sampling::nearest_in_floats) {
      sources[output] = std::min(static_cast<std::int64_t>(static_cast<float>(output) * scale), grid.last());
    } else {
      const SampleGrid::Place at = grid.place(output);
      sources[output] = at.below;
      if (sampling == Sampling::nearest) return;
      // An output that lies on an input takes it twice: a weight of 0 would turn an infinite neighbour into NaN.
      const bool between = at.past > 0;
      sources[outputs + output] = between ? at.below + 1 : at.below;
      for (int side = 0; side < 2; ++side) weights[side * outputs + output] = between ? grid.weight<T>(at, side) : 0.5F;
    }
  }

  Sampling sampling;
  SampleGrid grid;
  float scale;
  std::int64_t outputs;
  std::int64_t* sources;
  T* weights;
};

}  // namespace argand::kernels
