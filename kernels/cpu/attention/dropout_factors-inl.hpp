// These functions draw attention's dropout. The file is included once for each instruction set.
#if defined(ARGAND_KERNELS_CPU_DROPOUT_FACTORS_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef ARGAND_KERNELS_CPU_DROPOUT_FACTORS_INL
#undef ARGAND_KERNELS_CPU_DROPOUT_FACTORS_INL
#else
#define ARGAND_KERNELS_CPU_DROPOUT_FACTORS_INL
#endif

#include <argand/kernels/attention.hpp>

#include <cstring>

#include <argand/kernels/cpu/simd/lanes-inl.hpp>

HWY_BEFORE_NAMESPACE();
namespace argand::kernels::cpu::HWY_NAMESPACE::tiled_attention {

#include <argand/kernels/math/philox.inl>

/// Writes the words that `philox` gives for `count` counters of stream 0, rounded up to a whole vector of them. Both
/// passes draw every word, and this is several times as fast as what compilers make of a loop over `philox`.
HWY_INLINE void draw_counters(std::uint64_t seed, std::uint64_t first, int64_t count, std::uint32_t* words) {
#if HWY_TARGET == HWY_SCALAR
  for (int64_t i = 0; i < count; ++i) {
    const PhiloxWords drawn = philox(seed, 0, first + i);
    std::memcpy(words + 4 * i, &drawn, sizeof(drawn));
  }
#else
  // Each word is the low half of a lane of 64 bits, whose high half does not matter.
  const hn::ScalableTag<std::uint64_t> wide;
  const hn::Repartition<std::uint32_t, decltype(wide)> narrow;
  for (int64_t i = 0; i < count; i += hn::Lanes(wide)) {
    auto a = hn::Add(hn::Set(wide, first + i), hn::Iota(wide, 0));
    auto b = hn::ShiftRight<32>(a);
    auto c = hn::Zero(wide);
    auto d = c;
    HWY_UNROLL(10)
    for (std::uint64_t round = 0; round < 10; ++round) {
      const auto left = hn::MulEven(hn::BitCast(narrow, a), hn::Set(narrow, 0xD2511F53));
      const auto right = hn::MulEven(hn::BitCast(narrow, c), hn::Set(narrow, 0xCD9E8D57));
      a = hn::Xor(hn::ShiftRight<32>(right), hn::Xor(b, hn::Set(wide, seed + round * 0x9E3779B9)));
      c = hn::Xor(hn::ShiftRight<32>(left), hn::Xor(d, hn::Set(wide, (seed >> 32) + round * 0xBB67AE85)));
      b = right;
      d = left;
    }
    const auto low_half = hn::Set(wide, 0xFFFFFFFF);
    hn::StoreInterleaved2(hn::Or(hn::And(a, low_half), hn::ShiftLeft<32>(b)),
                          hn::Or(hn::And(c, low_half), hn::ShiftLeft<32>(d)), wide,
                          reinterpret_cast<std::uint64_t*>(words + 4 * i));
  }
#endif
}

/// Writes dropout's factors for `size` weights from the row-major position `first` on. `words` is room to work in.
template <class T>
HWY_NOINLINE void draw_factors(const AttentionProblem& problem, int64_t first, int64_t size, std::uint32_t* words,
                               T* HWY_RESTRICT factors) {
  std::uint64_t seed = 0;
  std::memcpy(&seed, problem.seed.data, sizeof(seed));
  const int64_t skipped = first % 4;
  draw_counters(seed, first / 4, detail::ceil_div(skipped + size, 4), words);
  const auto least = static_cast<std::int32_t>(std::ceil(static_cast<float>(problem.dropout_p) * 0x1p24F));
  const auto kept = static_cast<T>(problem.kept_scale());
#pragma omp simd
  for (int64_t i = 0; i < size; ++i) {
    std::uint32_t word = 0;
    std::memcpy(&word, words + skipped + i, sizeof(word));
    factors[i] = static_cast<std::int32_t>(word >> 8) >= least ? kept : 0;
  }
}

}  // namespace argand::kernels::cpu::HWY_NAMESPACE::tiled_attention
HWY_AFTER_NAMESPACE();

#endif
