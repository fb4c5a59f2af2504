#pragma once

#include <argand/ops/pad.hpp>

namespace argand::conformance {

inline constexpr std::array pad_modes = {PadMode::zeros, PadMode::reflect, PadMode::replicate, PadMode::circular};

/// The element that stands at a position, which may lie beyond the ends; -1 for a zero.
inline int64_t padded_source(int64_t position, int64_t size, PadMode mode) {
  if (position >= 0 && position < size) return position;
  switch (mode) {
    case PadMode::reflect: return position < 0 ? -position : 2 * (size - 1) - position;
    case PadMode::replicate: return position < 0 ? 0 : size - 1;
    case PadMode::circular: return (position + size) % size;
    default: return -1;
  }
}

}  // namespace argand::conformance
