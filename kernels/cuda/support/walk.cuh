// A Walk maps the linear index of an item to its place in memory. Everything is 64 bits wide, so there is one path for
// all sizes.
#pragma once

#include <argand/kernels/cuda/runtime/launch.cuh>
#include <argand/kernels/cuda/support/axes.hpp>

namespace argand::kernels::cuda {

/// Returns the remainder, and leaves the quotient in `index`.
ARGAND_LANE int64_t peel(int64_t& index, const Divider& by) {
  const auto dividend = static_cast<std::uint64_t>(index);
  const auto quotient = static_cast<int64_t>((__umul64hi(dividend, by.multiplier) + dividend) >> by.shift);
  const int64_t remainder = index - quotient * by.divisor;
  index = quotient;
  return remainder;
}

template <int N>
struct Offsets {
  int64_t of[N];
};

/// Holds the first N operands of some Axes, as a kernel's argument.
template <int N>
struct Walk {
  Walk() = default;
  explicit Walk(const Axes& axes) : count(axes.count()), last(std::max(axes.rank() - 1, 0)) {
    for (int axis = 0; axis <= last; ++axis) {
      sizes[axis] = Divider(axes[axis].size);
      std::copy_n(axes[axis].strides.begin(), N, strides[axis]);
    }
  }

  ARGAND_LANE Offsets<N> offsets(int64_t index) const {
    Offsets<N> result{};
#pragma unroll 1
    for (int axis = 0; axis <= last; ++axis) {
      const int64_t position = axis == last ? index : peel(index, sizes[axis]);
#pragma unroll
      for (int operand = 0; operand < N; ++operand) result.of[operand] += position * strides[axis][operand];
    }
    return result;
  }

  int64_t count = 0;
  int last = 0;
  Divider sizes[Axes::most]{};
  int64_t strides[Axes::most][N]{};
};

}  // namespace argand::kernels::cuda
