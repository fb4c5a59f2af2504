// This is the mixed-radix FFT of arrays of vectors, in which each lane is a signal of its own. It computes only forward
// transforms. The file is included once for each instruction set.
#if defined(ARGAND_KERNELS_CPU_BUTTERFLIES_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef ARGAND_KERNELS_CPU_BUTTERFLIES_INL
#undef ARGAND_KERNELS_CPU_BUTTERFLIES_INL
#else
#define ARGAND_KERNELS_CPU_BUTTERFLIES_INL
#endif

#include <argand/kernels/cpu/fft/fft_plans.hpp>

#include <argand/kernels/cpu/simd/lanes-inl.hpp>

#include <utility>

HWY_BEFORE_NAMESPACE();
namespace argand::kernels::cpu::HWY_NAMESPACE {

template <class T>
using Points = Complex<Lanes<T>>;

/// Lists memory that is prefetched a little with each butterfly, so that it arrives while the arithmetic runs.
struct Lookahead {
  /// A Stream is prefetched in pairs of cache lines.
  struct Stream {
    const std::byte* next = nullptr;
    int64_t step = 0;
    int64_t left = 0;
  };

  template <int Pairs>
  HWY_INLINE void advance() {
    for (Stream& stream : streams) {
      if (stream.left < Pairs) continue;
      HWY_UNROLL(16)
      for (int i = 0; i < 2 * Pairs; ++i) __builtin_prefetch(stream.next + i / 2 * stream.step + i % 2 * 64, 0, 2);
      stream.left -= Pairs;
      if (stream.left > 0) stream.next += Pairs * stream.step;
    }
  }

  Stream streams[2];
};

/// g++ would copy the pair as a whole in pieces of 16 bytes, and the next load would wait for them all.
template <class T>
HWY_INLINE Points<T> copy_of(const Points<T>& z) {
  return {z.re.vector, z.im.vector};
}

/// Returns c - a b.
template <class T>
HWY_INLINE Lanes<T> fnma(Lanes<T> a, Lanes<T> b, Lanes<T> c) {
  return hn::NegMulAdd(a.vector, b.vector, c.vector);
}

template <class T>
HWY_INLINE Points<T> broadcast(const std::complex<T>& z) {
  const T* parts = reinterpret_cast<const T*>(&z);
  return {Lanes<T>::broadcast(parts[0]), Lanes<T>::broadcast(parts[1])};
}

#include <argand/kernels/math/butterflies.inl>

/// Transforms x[0], x[step], ..., for an odd radix of at most `Most`. Bins k and radix - k share their products.
template <int Most, class T>
HWY_INLINE void odd_butterfly(const Points<T>* x, int64_t step, Points<T>* bins, int radix,
                              const std::complex<T>* roots) {
  Points<T> sums[Most / 2];
  Points<T> differences[Most / 2];
  const Points<T> first = x[0];
  const int pairs = radix / 2;
  bins[0] = first;
  for (int j = 0; j < pairs; ++j) {
    join<0>(x[(j + 1) * step], x[(radix - j - 1) * step], sums[j], differences[j]);
    bins[0] = bins[0] + sums[j];
  }
  HWY_UNROLL(4)
  for (int k = 1; k <= pairs; ++k) {
    Points<T> root = broadcast(roots[k]);
    Points<T> even{fma(root.re, sums[0].re, first.re), fma(root.re, sums[0].im, first.im)};
    Points<T> odd = root.im * differences[0];
    for (int j = 1, turn = k; j < pairs; ++j) {
      turn = turn + k < radix ? turn + k : turn + k - radix;
      root = broadcast(roots[turn]);
      even = {fma(root.re, sums[j].re, even.re), fma(root.re, sums[j].im, even.im)};
      odd = {fma(root.im, differences[j].re, odd.re), fma(root.im, differences[j].im, odd.im)};
    }
    join<4>(even, odd, bins[radix - k], bins[k]);
  }
}

/// Transforms x[0], x[1], ... for any small length. Its even and odd factors are coprime, so they need no twiddles
/// between them (the prime-factor algorithm). `roots` are those of the odd factor.
template <int Length, class T>
HWY_INLINE void butterfly(const Points<T>* x, Points<T>* bins, const std::complex<T>* roots) {
  constexpr int even = Length & -Length;
  constexpr int odd = Length / even;
  if constexpr (odd == 1) {
    even_butterfly<Length>(x, 1, bins);
  } else {
    Points<T> halfway[even][odd];
    HWY_UNROLL(4)
    for (int i = 0; i < even; ++i) {
      Points<T> line[odd];
      HWY_UNROLL(9)
      for (int j = 0; j < odd; ++j) line[j] = copy_of(x[(i * odd + j * even) % Length]);
      odd_butterfly<odd, T>(line, 1, halfway[i], odd, roots);
    }
    Points<T> columns[odd][even];
    HWY_UNROLL(9)
    for (int j = 0; j < odd; ++j) {
      Points<T> line[even];
      HWY_UNROLL(4)
      for (int i = 0; i < even; ++i) line[i] = copy_of(halfway[i][j]);
      even_butterfly<even>(line, 1, columns[j]);
    }
    HWY_UNROLL(16)
    for (int k = 0; k < Length; ++k) bins[k] = copy_of(columns[k % odd][k % even]);
  }
}

/// Runs one stage of `blocks` transforms that lie one after another. A radix of 0 stands for the stage's own. The last
/// stage has a span of 1, and so constant offsets and no twiddles.
template <int Radix, class T, bool Last = false>
HWY_NOINLINE void run_stage(const typename RadixPlan<T>::Stage& stage, Points<T>* x, int64_t blocks,
                            Lookahead& lookahead) {
  Lookahead ahead = lookahead;
  constexpr int most = Radix > 0 ? Radix : largest_radix;
  const int radix = Radix > 0 ? Radix : stage.radix;
  const int64_t span = Last ? 1 : stage.span;
  const std::complex<T>* roots = stage.roots.data();
  const std::complex<T>* all_twiddles = stage.twiddles.data();
  for (int64_t block = 0; block < blocks; ++block, x += radix * span) {
    for (int64_t j = 0; j < span; ++j) {
      // At this rate three stages fetch as much as they work on.
      ahead.advance<(3 * std::max(Radix, 2) * sizeof(Points<T>) + 1023) / 1024>();
      Points<T> bins[most];
      if constexpr (most % 2 == 0) {
        even_butterfly<Radix>(x + j, span, bins);
      } else {
        odd_butterfly<most, T>(x + j, span, bins, radix, roots);
      }
      const std::complex<T>* twiddles = all_twiddles + j * (radix - 1);
      x[j] = copy_of(bins[0]);
      HWY_UNROLL(16)
      for (int r = 1; r < radix; ++r)
        x[j + r * span] = j == 0 ? copy_of(bins[r]) : turned(copy_of(bins[r]), broadcast(twiddles[r - 1]));
    }
  }
  lookahead = ahead;
}

template <class T>
HWY_INLINE void run_any_stage(const typename RadixPlan<T>::Stage& stage, Points<T>* x, int64_t blocks,
                              Lookahead& ahead) {
  switch (stage.radix) {
    case 2: return run_stage<2, T>(stage, x, blocks, ahead);
    case 3: return run_stage<3, T>(stage, x, blocks, ahead);
    case 4: return run_stage<4, T>(stage, x, blocks, ahead);
    case 5: return run_stage<5, T>(stage, x, blocks, ahead);
    case 7: return run_stage<7, T>(stage, x, blocks, ahead);
    case 8: return (stage.span == 1 ? run_stage<8, T, true> : run_stage<8, T>)(stage, x, blocks, ahead);
    case 16: return (stage.span == 1 ? run_stage<16, T, true> : run_stage<16, T>)(stage, x, blocks, ahead);
    default: return run_stage<0, T>(stage, x, blocks, ahead);
  }
}

/// Transforms in place, and leaves bin k at `plan.places[k]`, in digit-reversed order. It goes depth first, until what
/// is left fits the L1 cache.
template <class T>
void transform_points(const RadixPlan<T>& plan, Points<T>* x, Lookahead& ahead, std::size_t first_stage = 0) {
  constexpr int64_t cached_points = 24 * 1024 / sizeof(Points<T>);
  int64_t blocks = 1;
  for (std::size_t i = first_stage; i < plan.stages.size(); ++i) {
    const auto& stage = plan.stages[i];
    run_any_stage<T>(stage, x, blocks, ahead);
    if (stage.radix * stage.span > cached_points) {
      for (int r = 0; r < stage.radix; ++r) transform_points(plan, x + r * stage.span, ahead, i + 1);
      return;
    }
    blocks *= stage.radix;
  }
}

// These are compiled once, in fft_kernels.cpp.
extern template void transform_points(const RadixPlan<float>&, Points<float>*, Lookahead&, std::size_t);
extern template void transform_points(const RadixPlan<double>&, Points<double>*, Lookahead&, std::size_t);

template <class T>
struct MirrorPair {
  Points<T> low;
  Points<T> high;
};

/// The split step of a real FFT. It converts between bins k and n / 2 - k of a real signal, and the same two of the
/// complex signal whose parts are its even and odd samples. With the twiddle of a RealPlan it gives twice the former,
/// and with its conjugate twice the latter.
template <class T>
HWY_INLINE MirrorPair<T> exchanged(Points<T> low, Points<T> high, Points<T> twiddle) {
  const Points<T> sum{low.re + high.re, low.im - high.im};
  const Points<T> rest{low.re - high.re, low.im + high.im};
  return {{fnma(rest.im, twiddle.im, fma(rest.re, twiddle.re, sum.re)),
           fma(rest.re, twiddle.im, fma(rest.im, twiddle.re, sum.im))},
          {fma(rest.im, twiddle.im, fnma(rest.re, twiddle.re, sum.re)),
           fma(rest.re, twiddle.im, fma(rest.im, twiddle.re, -sum.im))}};
}

}  // namespace argand::kernels::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
