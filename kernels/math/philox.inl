// This is the counter-based generator Philox 4x32-10 (Salmon, Moraes, Dror and Shaw, "Parallel random numbers: as easy
// as 1, 2, 3", 2011). Include it in the same way as formulas.inl.

struct PhiloxWords {
  std::uint32_t a, b, c, d;
};

ARGAND_LANE PhiloxWords philox(std::uint64_t seed, std::uint64_t stream, std::uint64_t counter) {
  const auto low = [](std::uint64_t x) { return static_cast<std::uint32_t>(x); };
  const auto high = [](std::uint64_t x) { return static_cast<std::uint32_t>(x >> 32); };
  PhiloxWords words{low(counter), high(counter), low(stream), high(stream)};
  for (std::uint32_t round = 0; round < 10; ++round) {
    const std::uint64_t left = std::uint64_t{0xD2511F53} * words.a;
    const std::uint64_t right = std::uint64_t{0xCD9E8D57} * words.c;
    words = {high(right) ^ words.b ^ (low(seed) + round * 0x9E3779B9U), low(right),
             high(left) ^ words.d ^ (high(seed) + round * 0xBB67AE85U), low(left)};
  }
  return words;
}

/// The Box-Muller transform makes two independent standard normal numbers from two uniform ones in [0, 1).
template <class L>
ARGAND_LANE Complex<L> box_muller(Complex<L> uniform) {
  return Polar<L>().value(sqrt(L(-2) * log(L(1) - uniform.re)), L(2 * std::numbers::pi) * uniform.im);
}
