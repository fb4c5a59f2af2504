// These helpers find the input and output positions that a convolution's taps join, and add up their products.
#pragma once

#include <argand/kernels/conv.hpp>
#include <argand/kernels/cuda/support/field.cuh>

#include <numeric>

namespace argand::kernels::cuda {

template <class Index>
struct Tap {
  Index number, source;
};

/// Describes the taps along one axis, as they lead from a position of the result to those of the source that it is
/// summed from. If the division leaves no remainder,
///   source = (result * stride + tap * dilation + shift) / thinning - lift.
template <class Index>
struct Taps {
  Taps() = default;
  /// If the result is the input, the taps are counted from the far end.
  Taps(const ConvProblem& problem, int axis) {
    const ConvAxis& rule = problem.axes[axis];
    const bool backward = problem.computed == ConvOperand::input;
    const int64_t taps = problem.weight.shape[2 + axis];
    const int64_t start = backward ? rule.padding - (taps - 1) * rule.dilation : -rule.padding;
    // Only a dividend that is not negative can be divided.
    const int64_t raised = backward && rule.stride > 1 && start < 0 ? detail::ceil_div(-start, rule.stride) : 0;
    count = static_cast<Index>(taps);
    sources = static_cast<Index>((backward ? problem.output : problem.input).shape[2 + axis]);
    stride = static_cast<Index>(backward ? 1 : rule.stride);
    dilation = static_cast<Index>(rule.dilation);
    shift = static_cast<Index>(start + raised * rule.stride);
    lift = static_cast<Index>(raised);
    thinning = Divisor<Index>(backward ? rule.stride : 1);
    const int64_t common = backward ? std::gcd(rule.stride, rule.dilation) : 1;
    step = {static_cast<Index>(thinning.value / common), static_cast<Index>(rule.dilation / common)};
  }

  /// Returns a tap that is past the last one, and outside the source.
  ARGAND_LANE Tap<Index> none() const { return {count, -1}; }
  /// Returns the first tap that meets a position, which may lie in the padding.
  ARGAND_LANE Tap<Index> first(Index result) const {
    const Index start = result * stride + shift;
    if (thinning == 1) return {0, start};
#pragma unroll 1
    for (Index tap = 0; tap < step.number && tap < count; ++tap) {
      Index source = start + tap * dilation;
      if (peel(source, thinning) == 0) return {tap, source - lift};
    }
    return none();
  }
  /// Calls `visit(tap)` for the taps from `tap` on that meet a position outside the padding.
  template <class Visit>
  ARGAND_LANE void for_each(Tap<Index> tap, Visit visit) const {
#pragma unroll 1
    do {
      if (is_within(tap.source, sources)) visit(tap);
      tap = {tap.number + step.number, tap.source + step.source};
    } while (tap.number < count);
  }

  Index count, sources, stride, dilation, shift, lift;
  Divisor<Index> thinning;
  /// The step from a tap that meets a position to the next.
  Tap<Index> step;
};

/// Returns whether 32 bits hold the positions along each axis, with the padding and with `beyond` steps past the last,
/// where a step is the stride times the dilation.
inline bool has_small_positions(const ConvProblem& problem, int beyond) {
  for (int axis = 0; axis < 3; ++axis) {
    const auto size = [&](const View& view) { return static_cast<double>(view.shape[2 + axis]); };
    const auto stride = static_cast<double>(problem.axes[axis].stride);
    const auto dilation = static_cast<double>(problem.axes[axis].dilation);
    const double reach = size(problem.input) + (size(problem.output) + beyond * dilation) * stride +
                         size(problem.weight) * dilation + std::abs(static_cast<double>(problem.axes[axis].padding));
    if (reach > std::numeric_limits<std::int32_t>::max()) return false;
  }
  return true;
}

/// Holds N blocked sums of two levels. Equal terms all round in the same direction, so no running sum may take very
/// many.
template <class Z, int N>
struct LongSums {
  static constexpr int most_recent_terms = 64;

  /// Notes that each of the recent sums has got up to this many more terms.
  ARGAND_LANE void count(int terms) {
    recent_terms += terms;
    if (recent_terms < most_recent_terms) return;
    recent_terms = 0;
#pragma unroll
    for (int i = 0; i < N; ++i) {
      earlier[i] = total(i);
      recent[i] = Z{};
    }
  }
  ARGAND_LANE Z total(int i) const { return earlier[i] + recent[i]; }

  Z recent[N]{};
  Z earlier[N]{};
  int recent_terms = 0;
};

}  // namespace argand::kernels::cuda
