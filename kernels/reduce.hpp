#pragma once

#include <argand/core/view.hpp>

#include <cstdint>

namespace argand::kernels {

using detail::View;

enum class Reducer : std::uint8_t { sum, max, min, argmax, argmin };

/// Reduces the dimensions in which `output`, of the same rank as `input`, has size 1.
///
/// Sums accumulate in 32 bits or more. The other reducers take real, non-empty input; NaN wins, and the first wins a
/// tie. argmax and argmin write the row-major position within the reduced dimensions.
struct ReduceProblem {
  Reducer reducer;
  const View& input;
  const View& output;
  /// A floating sum is divided by this before it is rounded.
  double divisor = 1;
};

void reduce(const ReduceProblem& problem);

}  // namespace argand::kernels
