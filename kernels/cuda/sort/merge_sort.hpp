#pragma once

#include <argand/core/allocator.hpp>

#include <cstdint>

namespace argand::kernels::cuda {

/// A key of 128 bits, for a 64-bit number with its position.
struct alignas(16) WideKey {
  friend constexpr bool operator<(const WideKey& a, const WideKey& b) {
    return a.high < b.high || (a.high == b.high && a.low < b.low);
  }

  std::uint64_t high, low;
};

/// Sorts `lines` packed lines of `length` keys, which are std::uint64_t or WideKey, and are distinct within a line.
/// Only the first `wanted` of each line mean anything afterwards. The buffer may be exchanged for another.
template <class Key>
void merge_sort(Device device, detail::Buffer& keys, std::int64_t lines, std::int64_t length, std::int64_t wanted);

}  // namespace argand::kernels::cuda
