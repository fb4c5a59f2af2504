// These shuffles move numbers between lanes. The file is included once for each instruction set.
#if defined(ARGAND_KERNELS_CPU_SHUFFLES_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef ARGAND_KERNELS_CPU_SHUFFLES_INL
#undef ARGAND_KERNELS_CPU_SHUFFLES_INL
#else
#define ARGAND_KERNELS_CPU_SHUFFLES_INL
#endif

#include <argand/kernels/cpu/simd/lanes-inl.hpp>

#include <utility>

HWY_BEFORE_NAMESPACE();
namespace argand::kernels::cpu::HWY_NAMESPACE {

// Both transpositions are between a square of `width` rows in memory, which `row(i)` points to, and its columns as
// vectors. Loads and stores of half a vector make one of the steps without a shuffle.

#if HWY_TARGET == HWY_SCALAR

template <class T, class Row, class Take>
HWY_INLINE void load_columns(const Row& row, const Take& take) {
  take(0, Lanes<T>::load(row(0)));
}

template <class T, class Row, class Give>
HWY_INLINE void store_columns(const Give& give, const Row& row) {
  give(0).store(row(0));
}

#else

/// Interleaves the lanes of `a` and `b` within each half: those of its lower quarter, or of its upper one.
template <bool Upper, class T, int... Lane>
HWY_INLINE Lanes<T> interleaved_halves(Lanes<T> a, Lanes<T> b, std::integer_sequence<int, Lane...> /*lanes*/) {
  constexpr int half = sizeof...(Lane) / 2;
  constexpr auto source = [](int lane) {
    return lane % 2 * 2 * half + lane / half * half + (Upper ? half / 2 : 0) + lane % half / 2;
  };
  typename Lanes<T>::Tag tag;
  auto result = hn::Undefined(tag);
#if HWY_TARGET == HWY_EMU128
  ((result.raw[Lane] = (Lane % 2 == 0 ? a : b).vector.raw[source(Lane) % (2 * half)]), ...);
#else
  result.raw = __builtin_shufflevector(a.vector.raw, b.vector.raw, source(Lane)...);  // Highway has no such shuffle
#endif
  return result;
}

/// Transposes the square that the lower halves of `width / 2` vectors make, and that of the upper halves.
template <class T>
HWY_INLINE void transpose_halves(Lanes<T>* vectors) {
  constexpr int half = Lanes<T>::width / 2;
  constexpr auto lanes = std::make_integer_sequence<int, 2 * half>();
  HWY_UNROLL(3)
  for (int done = 1; done < half; done *= 2) {
    Lanes<T> next[half];
    HWY_UNROLL(4)
    for (int i = 0; i < half - 1; i += 2) {
      next[i] = interleaved_halves<false>(vectors[i / 2], vectors[(i + half) / 2], lanes);
      next[i + 1] = interleaved_halves<true>(vectors[i / 2], vectors[(i + half) / 2], lanes);
    }
    HWY_UNROLL(8)
    for (int i = 0; i < half; ++i) vectors[i] = next[i];
  }
}

/// Calls `take(j, column)` for each column.
template <class T, class Row, class Take>
HWY_INLINE void load_columns(const Row& row, const Take& take) {
  constexpr int half = Lanes<T>::width / 2;
  const typename Lanes<T>::Tag tag;
  const hn::Half<typename Lanes<T>::Tag> half_tag;
  Lanes<T> vectors[2 * half];
  // Row by row, since rows that lie a power of two apart evict each other.
  HWY_UNROLL(8)
  for (int i = 0; i < half; ++i) {
    vectors[i] = hn::Combine(tag, hn::LoadU(half_tag, row(i + half)), hn::LoadU(half_tag, row(i)));
    vectors[i + half] = hn::Combine(tag, hn::LoadU(half_tag, row(i + half) + half), hn::LoadU(half_tag, row(i) + half));
  }
  transpose_halves(vectors);
  transpose_halves(vectors + half);
  HWY_UNROLL(16)
  for (int j = 0; j < 2 * half; ++j) take(j, vectors[j]);
}

/// `give(j)` is column j.
template <class T, class Row, class Give>
HWY_INLINE void store_columns(const Give& give, const Row& row) {
  constexpr int half = Lanes<T>::width / 2;
  const hn::Half<typename Lanes<T>::Tag> half_tag;
  Lanes<T> vectors[2 * half];
  HWY_UNROLL(16)
  for (int j = 0; j < 2 * half; ++j) vectors[j] = give(j);
  transpose_halves(vectors);
  transpose_halves(vectors + half);
  HWY_UNROLL(8)
  for (int i = 0; i < half; ++i) {
    hn::StoreU(hn::LowerHalf(half_tag, vectors[i].vector), half_tag, row(i));
    hn::StoreU(hn::LowerHalf(half_tag, vectors[i + half].vector), half_tag, row(i) + half);
    hn::StoreU(hn::UpperHalf(half_tag, vectors[i].vector), half_tag, row(i + half));
    hn::StoreU(hn::UpperHalf(half_tag, vectors[i + half].vector), half_tag, row(i + half) + half);
  }
}

#endif

template <class T>
HWY_INLINE Complex<Lanes<T>> reversed(Complex<Lanes<T>> z) {
  const typename Lanes<T>::Tag tag;
  return {hn::Reverse(tag, z.re.vector), hn::Reverse(tag, z.im.vector)};
}

}  // namespace argand::kernels::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
