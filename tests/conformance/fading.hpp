#pragma once

#include <argand/tests/conformance/array.hpp>

#include <algorithm>
#include <limits>

// Kinds of `Fading`. The last index is time, or the last axis of a kernel.
namespace argand::conformance {

inline constexpr double to_zero = std::numeric_limits<double>::infinity();

/// Scatters indices over [0, count).
inline int64_t hash_below(const Index& index, int64_t count) {
  std::uint64_t hash = 0;
  for (const int64_t i : index) hash = (hash + i + 1) * 0x9E3779B97F4A7C15;
  return static_cast<int64_t>((hash >> 32) % count);
}

/// Single elements stand out, each in one channel.
inline double spikes(const Index& i) { return hash_below(i, 97) == 0 ? 0 : 1; }
inline double onset(const Index& i) { return i.back() % 50 < 7 ? 1 : 0; }
inline double decay(const Index& i) { return static_cast<double>(i.back() % 30) / 20; }
inline double gaps(const Index& i) { return i.back() % 23 > 3 && i.back() % 23 < 13 ? to_zero : 0; }

inline double uneven_channels(const Index& i) {
  return static_cast<double>(hash_below({i[0]}, 4) + hash_below({i[1], 0}, 4)) / 12;
}
inline double fading_taps(const Index& i) { return static_cast<double>(i.back()) / 8; }
inline double zero_taps(const Index& i) { return i.back() % 2 == 1 ? to_zero : 0; }

}  // namespace argand::conformance
