#pragma once

#include <argand/kernels/conv.hpp>
#include <argand/kernels/cpu/support/parallel.hpp>

#include <numeric>

namespace argand::kernels::cpu {

/// One axis of a correlation in polyphase form: the signal under some results is seen as runs of positions that are a
/// stride apart. Run r starts at tap r, and serves every `runs`th tap from there, each `shift` entries further on. So
/// neighbouring results meet neighbouring entries, whatever the stride and the dilation.
struct TapAxis : ConvAxis {
  void choose_runs(int64_t most_results) {
    const int64_t common = std::gcd(stride, dilation);
    shift = dilation / common;
    // Taps that lie further apart than the results reach have nothing to share.
    runs = shift > most_results ? taps : std::min(stride / common, taps);
  }

  /// Returns how many more entries a run has than there are results.
  int64_t margin(int64_t run = 0) const { return (taps - 1 - run) / runs * shift; }
  /// Returns where a tap meets the first result, among runs that start `run_step` apart and have entries `step` apart.
  int64_t offset(int64_t tap, int64_t run_step, int64_t step) const {
    return tap % runs * run_step + tap / runs * shift * step;
  }

  /// Returns the signal position that a tap meets.
  int64_t origin(int64_t result, int64_t tap) const { return result * stride + tap * dilation - padding; }
  /// Returns the range from the first signal position that these results meet to the last, padding included.
  Range reach(Range results) const { return {origin(results.begin, 0), origin(results.end - 1, taps - 1) + 1}; }
  /// Returns which of `count` entries, the first at position `first`, lie in a signal of this size.
  Range inside(int64_t first, int64_t count, int64_t size) const {
    const auto entries = [&](int64_t distance) { return stride == 1 ? distance : detail::ceil_div(distance, stride); };
    const int64_t begin = std::clamp<int64_t>(entries(-first), 0, count);
    return {begin, std::clamp(entries(size - first), begin, count)};
  }

  int64_t taps = 1;
  int64_t runs = 1;
  int64_t shift = 1;
};

}  // namespace argand::kernels::cpu
