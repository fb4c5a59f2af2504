// This is the CPU's average and max pooling. Both are separable, so it makes one row of results at a time, in two
// vectorised steps: it first combines the source rows in the window into one, and then the windows along that row. A
// row holds a few channels where they are adjacent in memory. The gradient of an average is the same sum, over the
// transposed windows.
//
// pool_rows.* cuts the work into strips and converts the rows, pool_windows-inl.hpp loads the windows along a row, and
// pool_gradient.cpp has the gradient of max pooling.
#include <argand/core/precision.hpp>
#include <argand/kernels/cpu/backend.hpp>
#include <argand/kernels/cpu/pool/pool_rows.hpp>
#include <argand/kernels/cpu/support/caches.hpp>

#include <optional>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "argand/kernels/cpu/pool/pool.cpp"
#include <hwy/foreach_target.h>

#include <argand/kernels/cpu/pool/pool_windows-inl.hpp>

HWY_BEFORE_NAMESPACE();
namespace argand::kernels::cpu::HWY_NAMESPACE {
namespace {

/// This many vectors are summed side by side, so that their additions overlap.
constexpr int together = 4;

/// Sets sums[i] to the sum of the lines, plus sums[i] unless they are the first, for `Count` vectors from number `i`
/// on.
template <int Count, class T>
HWY_INLINE void add_lines(const void* const* lines, int count, bool is_first, T* sums, int64_t i) {
  using L = Lanes<T>;
  L sum[Count];
  for (int v = 0; v < Count; ++v) sum[v] = is_first ? L(0) : L::load(sums + i + v * L::width);
  for (int k = 0; k < count; ++k) {
    for (int v = 0; v < Count; ++v) sum[v] = sum[v] + load_elements<T, false>(lines[k], i + v * L::width);
  }
  for (int v = 0; v < Count; ++v) sum[v].store(sums + i + v * L::width);
}

/// Stores `Count` vectors of window sums from vector `first` on, over `factor` times the `divisors` if there are any.
template <int Count, Reach Kind, class T>
HWY_INLINE void add_taps(const RowWindows<T>& windows, const T* sums, const T* divisors, Lanes<T> factor, T* result,
                         int64_t first) {
  using L = Lanes<T>;
  L sum[Count];
  for (int v = 0; v < Count; ++v) sum[v] = L(0);
  const int64_t taps = windows.vectors[first].taps;
  HWY_UNROLL(1)
  for (int64_t tap = 0; tap < taps; ++tap) {
    for (int v = 0; v < Count; ++v) sum[v] = sum[v] + Taps<T, Kind>(windows, first + v).load(sums, tap, L(0));
  }
  for (int v = 0; v < Count; ++v) {
    const int64_t i = (first + v) * L::width;
    (divisors != nullptr ? sum[v] / (factor * L::load(divisors + i)) : sum[v]).store(result + i);
  }
}

template <class T>
void average_rows(const PoolRows& rows, const PoolStrip& strip, Range row_range) {
  using L = Lanes<T>;
  const bool gradient = rows.problem.pooling == Pooling::average_gradient;
  const DType dtype = detail::with_domain(detail::dtype_of<T>(), is_complex(rows.source.dtype));
  const int64_t width = strip.channels.size() * detail::parts(dtype);
  const int64_t source_size = strip.source.size() * width;
  const RowWindows<T> windows(strip, width);
  // Divisors belong to the pooling's outputs, which are the gradient's source.
  const Range outputs = gradient ? strip.source : strip.result;
  const PaddedArray<T> divisors(outputs.size() * width, 1);
  for (int64_t i = 0; i < outputs.size(); ++i) {
    std::fill_n(&divisors[i * width], width, static_cast<T>(rows.forward_window(2, outputs.begin + i).divisor));
  }
  const PaddedArray<T> sum_array(source_size);
  T* const sums = sum_array.data();
  const auto divide_line = [&](const void* terms, void* shares, double divisor) HWY_ATTR {
    for (int64_t i = 0; i < source_size; i += L::width) {
      store_elements(load_elements<T, false>(terms, i) / (L(divisor) * L::load(&divisors[i])), shares, i);
    }
  };
  LineReader reader(rows, strip, dtype, L::width);
  RowWriter writer(rows, rows.result, strip, dtype, L::width);
  const T* const result_divisors = gradient ? nullptr : divisors.data();
  const int64_t vectors = std::ssize(windows.vectors);
  for (PoolRow row(rows, row_range); row.left > 0; row.advance()) {
    reader.for_each_group(row, divide_line, [&](int count, bool is_first) HWY_ATTR {
      int64_t i = 0;
      for (; i + (together - 1) * L::width < source_size; i += together * L::width) {
        add_lines<together>(reader.lines.data(), count, is_first, sums, i);
      }
      for (; i < source_size; i += L::width) add_lines<1>(reader.lines.data(), count, is_first, sums, i);
    });
    const L factor(static_cast<double>(rows.windows[0][row.at[2]].divisor) *
                   static_cast<double>(rows.windows[1][row.at[3]].divisor));
    T* const result = static_cast<T*>(writer.open(row));
    for (int64_t v = 0; v < vectors; ++v) {
      const auto& vector = windows.vectors[v];
      if (vector.alike >= together) {
        add_taps<together, Reach::adjacent>(windows, sums, result_divisors, factor, result, v);
        v += together - 1;
      } else if (vector.reach == Reach::adjacent) {
        add_taps<1, Reach::adjacent>(windows, sums, result_divisors, factor, result, v);
      } else if (vector.reach == Reach::shuffled) {
        add_taps<1, Reach::shuffled>(windows, sums, result_divisors, factor, result, v);
      } else {
        add_taps<1, Reach::scattered>(windows, sums, result_divisors, factor, result, v);
      }
    }
    writer.close();
  }
}

/// Holds the largest element so far in each lane.
template <class T, bool IsComplex>
struct Winners {
  using L = Lanes<T>;
  using Integer = hwy::MakeSigned<T>;
  using Integers = Lanes<Integer>;
  /// These are rows of keys, indices, real parts and imaginary parts, all as the bits of a T.
  using Rows = std::array<T*, 4>;

  static HWY_INLINE Integers bits_of(L x) { return hn::BitCast(typename Integers::Tag(), x.vector); }
  static HWY_INLINE L with_bits(Integers x) { return hn::BitCast(typename L::Tag(), x.vector); }

  /// Keys are integers in the order of the values or moduli, with every NaN just above infinity.
  static HWY_INLINE Winners of_line(const void* line, int64_t i, Integers index) {
    auto value = load_elements<T, IsComplex>(line, i);
    const Integers size = bits_of(abs(modulus(value)));
    const Integers infinite = bits_of(infinity<L>());
    const Integers key = hn::Min(size.vector, (infinite + Integers(1)).vector);
    if constexpr (IsComplex) {
      return {key, index, value.re, value.im};
    } else {
      return {select(bits_of(value) < Integers(0) && size <= infinite, -key, key), index, value, value};
    }
  }

  static HWY_INLINE Winners load(const Rows& rows, int64_t i) {
    return {bits_of(L::load(rows[0] + i)), bits_of(L::load(rows[1] + i)), L::load(rows[2] + i), L::load(rows[3] + i)};
  }

  template <Reach Kind>
  static HWY_INLINE Winners of_tap(const Rows& rows, const Taps<T, Kind>& taps, int64_t tap) {
    const L loses = with_bits(Integers::broadcast(std::numeric_limits<Integer>::min()));
    return {bits_of(taps.load(rows[0], tap, loses)), bits_of(taps.load(rows[1], tap)), taps.load(rows[2], tap),
            IsComplex ? taps.load(rows[3], tap) : loses};
  }

  HWY_INLINE void store(const Rows& rows, int64_t i) const {
    with_bits(key).store(rows[0] + i);
    with_bits(index).store(rows[1] + i);
    re.store(rows[2] + i);
    if constexpr (IsComplex) im.store(rows[3] + i);
  }

  HWY_INLINE void replace(Condition<Integer> where, const Winners& rival) {
    const Condition<T> lanes{hn::RebindMask(typename L::Tag(), where.mask)};
    key = select(where, rival.key, key);
    index = select(where, rival.index, index);
    re = select(lanes, rival.re, re);
    im = select(lanes, rival.im, im);
  }

  /// Stores vector `v` of a row of results, and of their indices if those are wanted.
  template <Reach Kind>
  static HWY_INLINE void pick(const RowWindows<T>& windows, const Rows& rows, void* result, void* indices, int64_t v) {
    Taps<T, Kind> taps(windows, v);
    Winners best = of_tap(rows, taps, 0);
    prefetch_ahead<(IsComplex ? 2 : 1) * sizeof(L)>(static_cast<T*>(result) + (IsComplex ? 2 : 1) * v * L::width);
    if (indices != nullptr) prefetch_ahead<sizeof(L)>(static_cast<Integer*>(indices) + v * L::width);
    HWY_UNROLL(1)
    for (int64_t tap = 1; tap < taps.count; ++tap) {
      Winners rival = of_tap(rows, taps, tap);
      best.replace(rival.key > best.key || (rival.key == best.key && rival.index < best.index), rival);
    }
    if constexpr (IsComplex) {
      store_elements(Complex<L>{best.re, best.im}, result, v * L::width);
    } else {
      store_elements(best.re, result, v * L::width);
    }
    if (indices != nullptr) store_elements(best.index, indices, v * L::width);
  }

  Integers key, index;
  L re, im;
};

template <class T, bool IsComplex>
void max_rows(const PoolRows& rows, const PoolStrip& strip, Range row_range) {
  using Best = Winners<T, IsComplex>;
  using Integer = typename Best::Integer;
  constexpr int64_t lanes = Lanes<T>::width;
  constexpr int64_t parts = IsComplex ? 2 : 1;
  const DType dtype = detail::with_domain(detail::dtype_of<T>(), IsComplex);
  const int64_t channels = strip.channels.size();
  const int64_t source_size = strip.source.size() * channels;
  const RowWindows<T> windows(strip, channels);
  const PaddedArray<Integer> positions(source_size);
  for (int64_t i = 0; i < strip.source.size(); ++i) {
    std::fill_n(&positions[i * channels], channels, static_cast<Integer>(strip.source.begin + i));
  }
  const int64_t pitch = detail::round_up(source_size, widest_vector) + widest_vector;
  const PaddedArray<T> storage(4 * pitch);
  const typename Best::Rows columns = {storage.data(), &storage[pitch], &storage[2 * pitch], &storage[3 * pitch]};

  LineReader reader(rows, strip, dtype, parts * lanes);
  const int64_t lead = reader.lead();
  RowWriter writer(rows, rows.result, strip, dtype, parts * lanes);
  std::optional<RowWriter> index_writer;
  if (rows.problem.indices) index_writer.emplace(rows, rows.problem.indices, strip, sizeof(T) == 4 ? i32 : i64, lanes);
  const auto compare_lines = [&reader, columns, lead, source_size, first = positions.data()](int count,
                                                                                             bool is_first) HWY_ATTR {
    const typename Best::Rows held = columns;  // a local copy, which no store can be thought to change
    const auto of_line = [&](int k, int64_t i) HWY_ATTR __attribute__((always_inline)) {
      prefetch_ahead<parts * lanes * sizeof(T), Cache::second>(static_cast<const T*>(reader.lines[k]) + parts * i,
                                                               lead);
      const auto start = Best::Integers::broadcast(static_cast<Integer>(reader.indices[k]));
      return Best::of_line(reader.lines[k], i, start + Best::Integers::load(first + i));
    };
    for (int64_t i = 0, size = source_size; i < size; i += lanes) {
      Best best = is_first ? of_line(0, i) : Best::load(held, i);
      HWY_UNROLL(1)
      for (int k = is_first ? 1 : 0; k < count; ++k) {
        Best rival = of_line(k, i);
        best.replace(rival.key > best.key, rival);
      }
      best.store(held, i);
    }
  };
  const int64_t vectors = std::ssize(windows.vectors);
  for (PoolRow row(rows, row_range); row.left > 0; row.advance()) {
    reader.for_each_group(row, [](const void*, void*, double) {}, compare_lines);
    void* const result = writer.open(row);
    void* const indices = index_writer ? index_writer->open(row) : nullptr;
    for (int64_t v = 0; v < vectors; ++v) {
      switch (windows.vectors[v].reach) {
        case Reach::adjacent: Best::template pick<Reach::adjacent>(windows, columns, result, indices, v); break;
        case Reach::shuffled: Best::template pick<Reach::shuffled>(windows, columns, result, indices, v); break;
        case Reach::scattered: Best::template pick<Reach::scattered>(windows, columns, result, indices, v);
      }
    }
    writer.close();
    if (index_writer) index_writer->close();
  }
}

template <class T>
PoolRows::Kernel typed_row_kernel(const PoolProblem& problem) {
  if (problem.pooling != Pooling::max) return average_rows<T>;
  return is_complex(problem.input.dtype) ? max_rows<T, true> : max_rows<T, false>;
}

PoolRows::Kernel row_kernel(const PoolProblem& problem, bool in_double) {
  return in_double ? typed_row_kernel<double>(problem) : typed_row_kernel<float>(problem);
}

}  // namespace
}  // namespace argand::kernels::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace argand::kernels::cpu {

HWY_EXPORT(row_kernel);

void pool_rows(const PoolProblem& problem) {
  if (problem.pooling == Pooling::max_gradient) return max_pool_gradient(problem);
  const PoolRows rows(problem);
  // In a large window float sums lose digits, and in a huge plane 32-bit lanes cannot hold the indices.
  const bool in_double = real_dtype(problem.input.dtype) == f64 || rows.window_extent() > 4096 ||
                         (problem.pooling == Pooling::max && detail::product(detail::part(problem.input.shape, 2, 5)) >
                                                                 std::numeric_limits<std::int32_t>::max());
  rows.run(HWY_DYNAMIC_DISPATCH(row_kernel)(problem, in_double));
}

}  // namespace argand::kernels::cpu
#endif
