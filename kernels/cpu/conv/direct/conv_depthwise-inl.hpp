// This is the innermost loop of the depthwise convolution. A tile here is a register tile of sums. The file is included
// once for each instruction set.
#if defined(ARGAND_KERNELS_CPU_CONV_DEPTHWISE_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef ARGAND_KERNELS_CPU_CONV_DEPTHWISE_INL
#undef ARGAND_KERNELS_CPU_CONV_DEPTHWISE_INL
#else
#define ARGAND_KERNELS_CPU_CONV_DEPTHWISE_INL
#endif

#include <argand/kernels/cpu/conv/direct/conv_direct_kernels.hpp>
#include <argand/kernels/cpu/gemm/micro_kernel-inl.hpp>
#include <argand/kernels/cpu/simd/numbers-inl.hpp>

#include <hwy/cache_control.h>

HWY_BEFORE_NAMESPACE();
namespace argand::kernels::cpu::HWY_NAMESPACE {

#if HWY_TARGET == HWY_SCALAR

template <class T>
constexpr void (*multiply_channels)(const ChannelProducts&) = nullptr;

#else

HWY_INLINE void store_narrowed(Lanes<float> x, Half* to) {
#if HWY_ARCH_X86 && HWY_TARGET <= HWY_AVX2  // as in `convert_numbers`
  const hn::Rebind<hwy::float16_t, Lanes<float>::Tag> halves;
  hn::StoreU(hn::DemoteTo(halves, x.vector), halves, reinterpret_cast<hwy::float16_t*>(to));
#else
  for (int i = 0; i < Lanes<float>::width; ++i) to[i] = to_half(hn::ExtractLane(x.vector, i));
#endif
}

/// Rounds as `to_brain_float` does. Arithmetic has made any NaN a quiet one, whose upper half is a NaN too.
HWY_INLINE void store_narrowed(Lanes<float> x, BrainFloat* to) {
  const hn::RebindToSigned<Lanes<float>::Tag> words;
  const hn::Rebind<std::int16_t, decltype(words)> halves;
  const auto bits = hn::BitCast(words, x.vector);
  const auto carry = hn::Add(hn::And(hn::ShiftRight<16>(bits), hn::Set(words, 1)), hn::Set(words, 0x7FFF));
  const auto rounded = hn::Add(bits, hn::IfThenZeroElse(hn::RebindMask(words, hn::IsNaN(x.vector)), carry));
  hn::StoreU(hn::DemoteTo(halves, hn::ShiftRight<16>(rounded)), halves, reinterpret_cast<std::int16_t*>(to));
}

/// A row has two totals: one vector times the factor's real and imaginary parts, or else two vectors.
template <class T, int Rows, bool IsComplex>
HWY_NOINLINE void multiply_channel_rows(const ChannelProducts& products, int64_t row, Prefetcher& prefetcher) {
  using L = Lanes<T>;
  constexpr int vectors = IsComplex ? 1 : 2;
  const T signal_sign = products.conjugate_signal ? -1 : 1;
  const T factor_sign = products.conjugate_factors ? -1 : 1;
  const L straight = hn::OddEven(L(signal_sign).vector, L(1).vector);
  const L crossed = hn::OddEven(L(factor_sign).vector, L(-signal_sign * factor_sign).vector);
  const std::byte* const* tables[Rows];
  HWY_UNROLL(6)
  for (int r = 0; r < Rows; ++r) tables[r] = products.signal + products.row_offsets[row + r];
  const int64_t last = products.width - L::width;
  for (int64_t next = 0; next < last + L::width; next += vectors * L::width) {
    // The last vector overlaps the one before.
    const int64_t at[2] = {std::min(next, last), std::min(next + (vectors - 1) * L::width, last)};
    prefetcher.step();
    RegisterTile<T, Rows, 2> tile;
    tile.clear();
    const T* factor = products.factors.plane<T>(0);
    int64_t k = 0;
    do {
      const int64_t offset = products.depth_offsets[k];
      const L first = IsComplex ? L(hn::DupEven(L::load(factor + at[0]).vector)) : L::load(factor + at[0]);
      const L second = IsComplex ? L(hn::DupOdd(L::load(factor + at[1]).vector)) : L::load(factor + at[1]);
      HWY_UNROLL(6)
      for (int r = 0; r < Rows; ++r) {
        const T* const numbers = reinterpret_cast<const T*>(tables[r][offset]);
        tile.totals[r][0] = fma(L::load(numbers + at[0]), first, tile.totals[r][0]);
        tile.totals[r][1] = fma(L::load(numbers + at[1]), second, tile.totals[r][1]);
      }
      factor += products.factors.step;
    } while (++k < products.depth);

    const T* addends = products.addends.plane<T>(row);
    HWY_UNROLL(6)
    for (int r = 0; r < Rows; ++r, addends += products.addends.step) {
      L(&totals)[2] = tile.totals[r];
      if constexpr (IsComplex) {
        const L swapped = hn::Reverse2(typename L::Tag(), totals[1].vector);
        totals[0] = fma(swapped, crossed, fma(totals[0], straight, L::load(addends + at[0])));
      } else {
        for (int v = 0; v < 2; ++v) totals[v] = totals[v] + L::load(addends + at[v]);
      }
    }
    const auto store_as = [&]<class To>(To* results, const auto& store) HWY_ATTR {
      const int64_t step = products.results.step;
      HWY_UNROLL(6)
      for (int r = 0; r < Rows; ++r, results += step) {
        for (int v = 0; v < vectors; ++v) store(tile.totals[r][v], results + at[v]);
      }
    };
    if constexpr (std::is_same_v<T, float>) {
      const auto narrow = [](L sum, auto* to) HWY_ATTR { store_narrowed(sum, to); };
      if (products.storage == Storage::f16) store_as(products.results.plane<Half>(row), narrow);
      if (products.storage == Storage::bf16) store_as(products.results.plane<BrainFloat>(row), narrow);
    }
    if (products.storage == Storage::cached)
      store_as(products.results.plane<T>(row), [](L sum, T* to) HWY_ATTR { sum.store(to); });
    if (products.storage == Storage::streamed) {
      store_as(products.results.plane<T>(row),
               [](L sum, T* to) HWY_ATTR { hn::Stream(sum.vector, typename L::Tag(), to); });
    }
  }
}

/// The last register tile overlaps the one before.
template <class T, bool IsComplex>
HWY_INLINE void multiply_channel_tiles(const ChannelProducts& products) {
  const int64_t rows = products.rows;
  const int64_t columns = detail::ceil_div(products.width, Lanes<T>::width * (IsComplex ? 1 : 2));
  Prefetcher prefetcher(products.upcoming, std::max<int64_t>(2, detail::ceil_div(rows, 6)) * columns);
  int64_t row = 0;
  for (; rows >= 6 && row + 3 < rows; row += 6) {
    multiply_channel_rows<T, 6, IsComplex>(products, std::min(row, rows - 6), prefetcher);
  }
  for (; rows >= 3 && row + 1 < rows; row += 3) {
    multiply_channel_rows<T, 3, IsComplex>(products, std::min(row, rows - 3), prefetcher);
  }
  for (; row < rows; ++row) multiply_channel_rows<T, 1, IsComplex>(products, row, prefetcher);
}

template <class T>
void multiply_channels(const ChannelProducts& products) {
  products.complex ? multiply_channel_tiles<T, true>(products) : multiply_channel_tiles<T, false>(products);
  if (products.storage == Storage::streamed) hwy::FlushStream();
}

#endif

}  // namespace argand::kernels::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
