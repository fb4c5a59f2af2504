#pragma once

#include <argand/core/geometry.hpp>

#include <algorithm>
#include <array>
#include <cstddef>
#include <span>

namespace argand::kernels::cpu {

/// Memory that will be read or written next.
using Upcoming = std::array<std::span<const std::byte>, 2>;

/// Returns one of `count` even shares.
inline Upcoming share_of(Upcoming whole, int64_t index, int64_t count) {
  for (auto& bytes : whole) bytes = bytes.subspan(bytes.size() / count * index, bytes.size() / count);
  return whole;
}

/// Prefetches memory into the L2 cache a little at a time, so that the transfer overlaps a kernel's arithmetic.
class Prefetcher {
 public:
  Prefetcher(Upcoming upcoming, int64_t most_steps) {
    if (upcoming[0].size() < upcoming[1].size()) std::swap(upcoming[0], upcoming[1]);
    if (upcoming[0].empty()) return;
    lines_ = detail::ceil_div(std::ssize(upcoming[0]), 64 * most_steps);
    for (int i = 0; i < 2; ++i) {
      next_[i] = upcoming[upcoming[i].empty() ? 0 : i].data();  // a null pointer would cost a page walk
      advance_[i] = std::ssize(upcoming[i]) / (lines_ * most_steps);
    }
  }

  void step() {
    for (int64_t line = 0; line < lines_; ++line) {
      for (int i = 0; i < 2; ++i) {
        __builtin_prefetch(next_[i], 0, 2);
        next_[i] += advance_[i];
      }
    }
  }

 private:
  int64_t lines_ = 0;
  std::array<const std::byte*, 2> next_{};
  std::array<int64_t, 2> advance_{};
};

}  // namespace argand::kernels::cpu
