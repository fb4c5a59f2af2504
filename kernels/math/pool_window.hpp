#pragma once

#include <argand/core/geometry.hpp>

#include <algorithm>

namespace argand::kernels {

/// The input positions first, first + dilation, ... that one output pools along one axis.
template <class Index>
struct BasicPoolWindow {
  Index first = 0;
  Index count = 0;
  /// This axis's factor of an average's divisor.
  Index divisor = 1;
};

/// The geometry of pooling along one axis. A `Step` is an `Index` that others are divided by. A GPU has no instruction
/// for that, so its `Step` also holds a reciprocal.
template <class Index, class Step = Index>
struct BasicPoolAxis {
  using Window = BasicPoolWindow<Index>;

  /// A kernel size of 0 means adaptive pooling.
  Index kernel = 1;
  Step stride{1};
  Step dilation{1};
  /// The padding is added at each end.
  Index padding = 0;
  bool count_padding = true;

  constexpr Window window(Index position, Step input_size, Step output_size) const {
    if (kernel == 0) {
      const Index first = position * input_size / output_size;
      const Index count = steps_across((position + 1) * input_size, output_size) - first;
      return {first, count, count};
    }
    const Index start = position * stride - padding;
    const Index skipped = steps_across(-start, dilation);
    const Index count = std::min(kernel, steps_across(input_size - start, dilation)) - skipped;
    return {start + skipped * dilation, count, count_padding ? std::min(kernel, input_size + padding - start) : count};
  }

  /// Returns the outputs, perhaps none, whose windows span an input position.
  constexpr Window covering(Index position, Step input_size, Step output_size) const {
    // Adaptive windows are their own transpose.
    if (kernel == 0) return window(position, output_size, input_size);
    const Index outputs = output_size;
    const Index first = std::min(steps_across(position + padding - (kernel - 1) * dilation, stride), outputs);
    return {first, std::min(steps_across(position + padding + 1, stride), outputs) - first};
  }

 private:
  /// Returns the quotient rounded up, or 0 for a negative length. Most steps are 1, and need no division.
  static constexpr Index steps_across(Index length, Step step) {
    if (length <= 0) return 0;
    return step > 1 ? (length - 1) / step + 1 : length;
  }
};

using PoolAxis = BasicPoolAxis<int64_t>;
using PoolWindow = PoolAxis::Window;

}  // namespace argand::kernels
