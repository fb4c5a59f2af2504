#include <argand/kernels/cpu/conv/fourier/check_kernels.hpp>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "argand/kernels/cpu/conv/fourier/check_kernels.cpp"
#include <hwy/foreach_target.h>

#include <argand/kernels/cpu/simd/lanes-inl.hpp>

HWY_BEFORE_NAMESPACE();
namespace argand::kernels::cpu::HWY_NAMESPACE {
namespace {

template <class T>
HWY_INLINE Lanes<T> greater(Lanes<T> a, Lanes<T> b) {
  return hn::Max(a.vector, b.vector);
}
template <class T>
HWY_INLINE T sum_of_lanes(Lanes<T> a) {
  return hn::GetLane(hn::SumOfLanes(typename Lanes<T>::Tag(), a.vector));
}
template <class T>
HWY_INLINE T greatest_lane(Lanes<T> a) {
  return hn::GetLane(hn::MaxOfLanes(typename Lanes<T>::Tag(), a.vector));
}

#include <argand/kernels/math/own_sum_bounds.inl>

#if HWY_TARGET != HWY_SCALAR
template <class Tag, class T>
HWY_INLINE void add_pairs(Tag tag, hn::Vec<Tag> pairs, T& first, T& second) {
  if constexpr (hn::MaxLanes(Tag()) == 2) {
    first += hn::GetLane(pairs);
    second += hn::GetLane(hn::Reverse2(tag, pairs));
  } else {
    const hn::Half<Tag> half;
    add_pairs(half, hn::Add(hn::LowerHalf(half, pairs), hn::UpperHalf(half, pairs)), first, second);
  }
}

template <class Tag>
HWY_INLINE void add_blocks(Tag tag, hn::Vec<Tag> blocks, float* totals) {
  if constexpr (hn::MaxLanes(Tag()) == 4) {
    hn::StoreU(hn::Add(hn::LoadU(tag, totals), blocks), tag, totals);
  } else {
    const hn::Half<Tag> half;
    add_blocks(half, hn::Add(hn::LowerHalf(half, blocks), hn::UpperHalf(half, blocks)), totals);
  }
}

/// Adds the sum across the lanes of each of four vectors to four adjacent totals.
HWY_INLINE void add_four_sums(const Lanes<float> (&rows)[4], float* totals) {
  const Lanes<float>::Tag tag;
  const Lanes<double>::Tag pairs;
  const auto fold = [&](Lanes<float> a, Lanes<float> b) HWY_ATTR {
    return hn::BitCast(
        pairs, hn::Add(hn::InterleaveLower(tag, a.vector, b.vector), hn::InterleaveUpper(tag, a.vector, b.vector)));
  };
  const auto first = fold(rows[0], rows[1]);
  const auto second = fold(rows[2], rows[3]);
  add_blocks(tag,
             hn::Add(hn::BitCast(tag, hn::InterleaveLower(pairs, first, second)),
                     hn::BitCast(tag, hn::InterleaveUpper(pairs, first, second))),
             totals);
}
#endif

/// Takes two sums across lanes, which share their shuffles.
template <class T>
HWY_INLINE void add_sums_of_lanes(Lanes<T> a, Lanes<T> b, T& first, T& second) {
#if HWY_TARGET == HWY_SCALAR
  first += sum_of_lanes(a);
  second += sum_of_lanes(b);
#else
  const typename Lanes<T>::Tag tag;
  add_pairs(tag, hn::Add(hn::InterleaveLower(tag, a.vector, b.vector), hn::InterleaveUpper(tag, a.vector, b.vector)),
            first, second);
#endif
}

/// Several points at once share the loads of the weights, and hide the latency of each other's sums.
template <class T, int Points>
HWY_INLINE void sum_points(const ChannelSums& job, const std::byte* data, T* sums, T* energies) {
  using L = Lanes<T>;
  const T* weights = static_cast<const T*>(job.weights);
  const int64_t step = job.steps[2];
  const int64_t numbers = job.numbers;
  L sum[Points];
  L energy[Points];
  HWY_UNROLL(4)
  for (int p = 0; p < Points; ++p) sum[p] = energy[p] = L(0);
  const auto add = [&](int64_t i, const auto& masked) HWY_ATTR __attribute__((always_inline)) {
    const L weight = L::load(weights + i);
    HWY_UNROLL(4)
    for (int p = 0; p < Points; ++p) {
      const L size = masked(abs(L::load(reinterpret_cast<const T*>(data + p * step) + i)) * weight);
      sum[p] = sum[p] + size;
      energy[p] = fma(size, size, energy[p]);
    }
  };
  int64_t i = 0;
  for (; i + L::width <= numbers; i += L::width) add(i, [](L size) HWY_ATTR { return size; });
  if (i < numbers) {
    const Condition<T> inside{hn::FirstN(typename L::Tag(), numbers - i)};
    add(i, [&](L size) HWY_ATTR { return select(inside, size, L(0)); });
  }
#if HWY_TARGET != HWY_SCALAR
  if constexpr (Points == 4 && std::is_same_v<T, float>) {
    add_four_sums(sum, sums);
    return add_four_sums(energy, energies);
  }
#endif
  HWY_UNROLL(4)
  for (int p = 0; p < Points; ++p) add_sums_of_lanes(sum[p], energy[p], sums[p], energies[p]);
}

template <class T>
void sum_channels(const ChannelSums& job) {
  for (int64_t z = 0; z < job.counts[0]; ++z) {
    for (int64_t y = 0; y < job.counts[1]; ++y) {
      const std::byte* line = job.data + z * job.steps[0] + y * job.steps[1];
      T* sums = static_cast<T*>(job.sums) + z * job.pitches[0] + y * job.pitches[1];
      T* energies = static_cast<T*>(job.energies) + z * job.pitches[0] + y * job.pitches[1];
      int64_t x = 0;
      for (; x + 4 <= job.counts[2]; x += 4) sum_points<T, 4>(job, line + x * job.steps[2], sums + x, energies + x);
      for (; x + 2 <= job.counts[2]; x += 2) sum_points<T, 2>(job, line + x * job.steps[2], sums + x, energies + x);
      for (; x < job.counts[2]; ++x) sum_points<T, 1>(job, line + x * job.steps[2], sums + x, energies + x);
    }
  }
}

template <class T>
TileLevel level(const void* sums, const void* energies, int64_t count) {
  using L = Lanes<T>;
  L sum(0);
  L energy(0);
  L peak(0);
  for (int64_t i = 0; i < count; i += L::width) {
    const L own = L::load(static_cast<const T*>(energies) + i);
    sum = sum + L::load(static_cast<const T*>(sums) + i);
    energy = energy + own;
    peak = greater(peak, own);
  }
  return {sum_of_lanes(sum), sum_of_lanes(energy), greatest_lane(peak)};
}

template <class T>
void add_shifted(const void* from, int64_t shift, void* to, int64_t count) {
  using L = Lanes<T>;
  const T* numbers = static_cast<const T*>(from);
  for (int64_t i = 0; i < count; i += L::width) {
    (L::load(numbers + i) + L::load(numbers + i + shift)).store(static_cast<T*>(to) + i);
  }
}

template <class T>
void bound_windows(const WindowBounds& job) {
  using L = Lanes<T>;
  constexpr int vectors = 4;
  L roots[level_count];
  for (int k = 0; k < level_count; ++k) roots[k] = L(std::sqrt(job.spread.shortfalls[k]));
  const L least(job.spread.least);
  for (int64_t first = 0; first < job.count; first += vectors * L::width) {
    L sum[vectors];
    L energy[vectors];
    HWY_UNROLL(4)
    for (int v = 0; v < vectors; ++v) {
      sum[v] = L(0);
      energy[v] = L(job.lost_energy);
    }
    for (std::size_t term = 0; term < job.offsets.size(); ++term) {
      const L weight(job.weights[term]);
      const L square = weight * weight;
      const int64_t start = first + job.offsets[term];
      HWY_UNROLL(4)
      for (int v = 0; v < vectors; ++v) {
        sum[v] = fma(L::load(static_cast<const T*>(job.sums) + start + v * L::width), weight, sum[v]);
        energy[v] = fma(L::load(static_cast<const T*>(job.energies) + start + v * L::width), square, energy[v]);
      }
    }
    HWY_UNROLL(4)
    for (int v = 0; v < vectors; ++v) {
      const L bound = own_sum_bound(sum[v], sqrt(energy[v]), least, roots);
      select(sum[v] == L(0), L(-1), bound).store(static_cast<T*>(job.bounds) + first + v * L::width);
    }
  }
}

template <class T>
double least(const void* numbers, const std::array<Range, 3>& box, const Triple& pitches) {
  using L = Lanes<T>;
  const int64_t whole = (box[2].size() - 1) / L::width * L::width;
  const Condition<T> inside{hn::FirstN(typename L::Tag(), box[2].size() - whole)};
  L lowest = infinity<L>();
  for (int64_t z = box[0].begin; z < box[0].end; ++z) {
    for (int64_t y = box[1].begin; y < box[1].end; ++y) {
      const T* line = static_cast<const T*>(numbers) + z * pitches[0] + y * pitches[1] + box[2].begin;
      L own = select(inside, L::load(line + whole), infinity<L>());
      for (int64_t x = 0; x < whole; x += L::width) own = hn::Min(own.vector, L::load(line + x).vector);
      lowest = hn::Min(lowest.vector, own.vector);
    }
  }
  return -greatest_lane(-lowest);
}

template <class T>
double moduli(const void* elements, void* moduli, int64_t count) {
  using L = Lanes<T>;
  L total(0);
  for (int64_t i = 0; i < count; i += L::width) {
    const L modulus = modulus_estimate(load_elements<T, true>(elements, i));
    modulus.store(static_cast<T*>(moduli) + i);
    total = total + modulus;
  }
  return sum_of_lanes(total);
}

template <class T>
double row_sums(const void* elements, int64_t rows, int64_t count) {
  using L = Lanes<T>;
  double total = 0;
  for (int64_t row = 0; row < rows; ++row) {
    Complex<L> sum{L(0), L(0)};
    for (int64_t i = 0; i < count; i += L::width) {
      const auto z = load_elements<T, true>(elements, row * count + i);
      sum = {sum.re + z.re, sum.im + z.im};
    }
    T re = 0;
    T im = 0;
    add_sums_of_lanes(sum.re, sum.im, re, im);
    total += std::max(std::abs(re), std::abs(im));
  }
  return total;
}

template <class T>
WeightSpread spread(const WeightRow& row) {
  using L = Lanes<T>;
  const L top(weight_levels.front());
  L shortfalls[level_count] = {L(0), L(0), L(0)};
  L least = top;
  L loudest(0);
  L total(0);
  for (int64_t c = 0; c < row.channels; c += L::width) {
    const L scale = L::load(static_cast<const T*>(row.channel_scales) + c);
    // A channel that is absent adds nothing to a window, so its weights cannot fall short.
    const L absent_offset = select(scale == L(0), top, L(0));
    L energy(0);
    for (const int64_t tap : row.taps) {
      if (row.tap_scales[tap] == 0) continue;
      const L size = L::load(static_cast<const T*>(row.moduli) + tap * row.channels + c) * L(row.row_scale) * scale;
      energy = fma(size, size, energy);
      const L relative = fma(size, L(row.tap_scales[tap]), absent_offset);
      least = hn::Min(least.vector, relative.vector);
      add_shortfalls(relative, shortfalls);
    }
    loudest = greater(loudest, energy);
    total = total + energy;
  }
  return {{sum_of_lanes(shortfalls[0]), sum_of_lanes(shortfalls[1]), sum_of_lanes(shortfalls[2])},
          -greatest_lane(-least),
          greatest_lane(loudest),
          sum_of_lanes(total)};
}

template <class T>
void add_outer_product(const void* column, int64_t rows, const void* row, int64_t count, void* totals) {
  using L = Lanes<T>;
  T* total = static_cast<T*>(totals);
  for (int64_t i = 0; i < rows; ++i, total += count) {
    const L factor = L::broadcast(static_cast<const T*>(column)[i]);
    for (int64_t j = 0; j < count; j += L::width) {
      fma(factor, L::load(static_cast<const T*>(row) + j), L::load(total + j)).store(total + j);
    }
  }
}

/// Folds the real and the imaginary parts of each vector by `step(total, part)`, and calls `finish(lane, even, odd)`
/// with the sums of the two, over the even and over the odd frequencies.
template <class T, class Step, class Finish>
HWY_INLINE void fold_frequencies(const SpectrumLanes& spectra, const Step& step, const Finish& finish) {
  using L = Lanes<T>;
  for (int64_t v = 0; v < spectra.vectors; ++v) {
    // Even and odd frequencies have totals of their own, which halves the wait for each step.
    L totals[2][2] = {{L(0), L(0)}, {L(0), L(0)}};
    const std::byte* point = spectra.data + v * spectra.vector_step;
    const auto take = [&](L(&parts)[2]) HWY_ATTR __attribute__((always_inline)) {
      parts[0] = step(parts[0], L::load(reinterpret_cast<const T*>(point)));
      parts[1] = step(parts[1], L::load(reinterpret_cast<const T*>(point) + L::width));
      point += spectra.frequency_step;
    };
    for (int64_t k = 1; k < spectra.frequencies; k += 2) {
      take(totals[0]);
      take(totals[1]);
    }
    if (spectra.frequencies % 2 == 1) take(totals[0]);
    finish(v * L::width, totals[0][0] + totals[0][1], totals[1][0] + totals[1][1]);
  }
}

template <class T>
double energies(const SpectrumLanes& spectra, void* energies) {
  using L = Lanes<T>;
  const L scale(1 / static_cast<double>(spectra.frequencies));
  L total(0);
  fold_frequencies<T>(
      spectra, [](L sum, L part) HWY_ATTR { return fma(part, part, sum); },
      [&](int64_t lane, L even, L odd) HWY_ATTR {
        const L mean = (even + odd) * scale;
        mean.store(static_cast<T*>(energies) + lane);
        total = total + mean;
      });
  return sum_of_lanes(total);
}

template <class T>
void peaks(const SpectrumLanes& spectra, void* peaks) {
  using L = Lanes<T>;
  fold_frequencies<T>(
      spectra, [](L peak, L part) HWY_ATTR { return greater(peak, abs(part)); },
      [&](int64_t lane, L even, L odd) HWY_ATTR { greater(even, odd).store(static_cast<T*>(peaks) + lane); });
}

template <class T>
void add_magnitudes(const PointMatrix& matrix, int64_t rows, int64_t vectors, void* totals, int64_t pitch) {
  using L = Lanes<T>;
  for (int64_t v = 0; v < vectors; ++v) {
    const T* point = reinterpret_cast<const T*>(matrix.data + v * matrix.vector_step);
    T* total = static_cast<T*>(totals) + v * L::width;
    for (int64_t row = 0; row < rows; ++row, point += 2 * L::width, total += pitch) {
      (L::load(total) + (abs(L::load(point)) + abs(L::load(point + L::width)))).store(total);
    }
  }
}

template <class T>
constexpr CheckKernels table{.sum_channels = sum_channels<T>,
                             .level = level<T>,
                             .add_shifted = add_shifted<T>,
                             .bound_windows = bound_windows<T>,
                             .least = least<T>,
                             .moduli = moduli<T>,
                             .row_sums = row_sums<T>,
                             .spread = spread<T>,
                             .add_outer_product = add_outer_product<T>,
                             .energies = energies<T>,
                             .peaks = peaks<T>,
                             .add_magnitudes = add_magnitudes<T>};

const CheckKernels* kernels_for(DType arithmetic) { return arithmetic == f64 ? &table<double> : &table<float>; }

}  // namespace
}  // namespace argand::kernels::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace argand::kernels::cpu {

HWY_EXPORT(kernels_for);

const CheckKernels& check_kernels(DType arithmetic) { return *HWY_DYNAMIC_DISPATCH(kernels_for)(arithmetic); }

}  // namespace argand::kernels::cpu
#endif
