#pragma once

#include <argand/core/view.hpp>
#include <argand/kernels/math/pool_window.hpp>

#include <array>
#include <cstdint>

namespace argand::kernels {

using detail::View;

enum class Pooling : std::uint8_t {
  average,
  /// Computes `input` as the gradient, from the cotangent in `output`.
  average_gradient,
  /// Copies the largest element, by modulus if complex. NaN wins, and the first wins a tie.
  max,
  /// Computes `input` as the gradient, from the cotangent in `output` and the `indices`. Sums have 32 bits or more.
  max_gradient,
};

/// Average or max pooling, or the gradient of either. There are always three spatial axes; unused leading ones have
/// size 1. No window is empty.
struct PoolProblem {
  Pooling pooling{};
  View input{};   ///< [N, C, D, H, W]
  View output{};  ///< [N, C, D', H', W'], in the input's dtype
  /// The row-major position of each maximum within [D, H, W], as i32 or i64 in the output's shape. `max` writes it only
  /// if it is present.
  View indices{};
  std::array<PoolAxis, 3> axes{};

  const View& result() const { return pooling == Pooling::average || pooling == Pooling::max ? output : input; }
};

void pool(const PoolProblem& problem);

}  // namespace argand::kernels
