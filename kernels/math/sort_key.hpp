#pragma once

#include <cstdint>

// Both back ends sort unsigned integers, or *keys*, that are made from the bits of 32-bit or 64-bit numbers and have
// the order of those numbers.
namespace argand::kernels {

template <class Bits>
constexpr Bits key_of_integer(Bits bits) {
  return bits ^ (Bits{1} << (8 * sizeof(Bits) - 1));
}

/// The two zeros share a key, and so do all NaNs, whose key is the greatest.
template <class Bits>
constexpr Bits key_of_float(Bits bits) {
  constexpr Bits zero = key_of_integer(Bits{0});
  constexpr auto infinity = static_cast<Bits>(sizeof(Bits) == 4 ? 0x7F800000 : 0x7FF0000000000000);
  const Bits magnitude = bits & ~zero;
  const Bits key = bits >= zero ? zero - magnitude : zero + magnitude;
  return magnitude > infinity ? zero + infinity + 1 : key;
}

}  // namespace argand::kernels
