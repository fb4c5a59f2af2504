// These are the GEMV-like products, in which one factor is so thin that reading the other is all the work. That one is
// read once, without packing, and 16-bit numbers are widened in registers. The file is included once for each
// instruction set.
#if defined(ARGAND_KERNELS_CPU_THIN_KERNELS_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef ARGAND_KERNELS_CPU_THIN_KERNELS_INL
#undef ARGAND_KERNELS_CPU_THIN_KERNELS_INL
#else
#define ARGAND_KERNELS_CPU_THIN_KERNELS_INL
#endif

#include <argand/kernels/cpu/support/parallel.hpp>

#include <argand/kernels/cpu/gemm/packing-inl.hpp>
#include <argand/kernels/cpu/simd/numbers-inl.hpp>

HWY_BEFORE_NAMESPACE();
namespace argand::kernels::cpu::HWY_NAMESPACE {

/// Prefetching this far ahead keeps memory busy while several passes work on the same lines.
inline constexpr int64_t stream_ahead_bytes = 1024;

template <class T, class Stored>
HWY_INLINE Lanes<T> load_widened(const Stored* from) {
  [[maybe_unused]] const typename Lanes<T>::Tag tag;
  if constexpr (std::is_same_v<T, Stored>) {
    return Lanes<T>::load(from);
  } else if constexpr (std::is_same_v<Stored, BrainFloat>) {
    const auto bits = hn::LoadU(hn::Rebind<std::uint16_t, decltype(tag)>(), reinterpret_cast<const uint16_t*>(from));
    return hn::BitCast(tag, hn::ShiftLeft<16>(hn::PromoteTo(hn::Rebind<std::uint32_t, decltype(tag)>(), bits)));
  } else {
#if HWY_ARCH_X86 && HWY_TARGET <= HWY_AVX2  // elsewhere Highway's conversion may lose infinities
    const hn::Rebind<hwy::float16_t, typename Lanes<T>::Tag> halves;
    return hn::PromoteTo(tag, hn::LoadU(halves, reinterpret_cast<const hwy::float16_t*>(from)));
#else
    T numbers[Lanes<T>::width];
    for (int i = 0; i < Lanes<T>::width; ++i) numbers[i] = widen(from[i]);
    return Lanes<T>::load(numbers);
#endif
  }
}

/// Calls `run` with a number of the type that a block is stored in.
template <class T, class Run>
HWY_INLINE void with_storage(const Block& block, const Run& run) {
  if constexpr (std::is_same_v<T, float>) {
    if (block.storage == f16) return run(Half());
    if (block.storage == bf16) return run(BrainFloat());
  }
  run(T());
}

/// Dot products are taken of this many rows at once, since memory serves several streams faster than a few.
inline constexpr int dot_rows = 6;

/// Adds the products of a stretch of the rows and of `Columns` columns, lane by lane, to a vector for each pair.
/// Meanwhile it prefetches what lies `ahead` numbers further on in each row.
template <class T, class Stored, int Columns>
HWY_NOINLINE void add_dots(const Stored* const (&rows)[dot_rows], const int64_t (&ahead)[dot_rows], const T* columns,
                           int64_t length, Range stretch, T* totals) {
  using L = Lanes<T>;
  const auto column_at = [&](int64_t offset, int64_t k)
                             HWY_ATTR { return L::load(columns + offset / L::width * length + k); };
  RegisterTile<T, dot_rows, Columns> tile;
  tile.clear();
  int64_t k = stretch.begin;
  for (; k + L::width <= stretch.end; k += L::width) {
    tile.for_each([&](L& total, int row, int64_t offset) HWY_ATTR {
      if (offset == 0) __builtin_prefetch(rows[row] + k + ahead[row], 0, 2);
      total = fma(load_widened<T>(rows[row] + k), column_at(offset, k), total);
    });
  }
  if (k < stretch.end) {
    // The last vector overlaps the one before, rather than read past the row.
    const int64_t last = stretch.end - L::width;
    const Condition<T> counted{hn::FirstN(typename L::Tag(), k - last)};
    tile.for_each([&](L& total, int row, int64_t offset) HWY_ATTR {
      total = total + zero_where(counted, load_widened<T>(rows[row] + last) * column_at(offset, last));
    });
  }
  if (stretch.begin > 0) tile.add(totals, L::width * L::width);
  tile.store(totals, L::width * L::width);
}

/// Sums across the lanes. In a complex row, even lanes belong to the real parts and odd lanes to the imaginary.
template <class T>
HWY_NOINLINE void fold_dots(const T* totals, int parts, int64_t columns, T* sums, int64_t row_step, bool accumulate) {
  constexpr int64_t width = Lanes<T>::width;
  for (int row = 0; row < dot_rows; ++row, totals += width * width, sums += parts * row_step) {
    for (int64_t column = 0; column < columns; ++column) {
      T pair[2] = {};
      for (int lane = 0; lane < width; ++lane) pair[lane % 2] += totals[column * width + lane];
      if (parts == 1) pair[0] += pair[1];
      sums[column] = accumulate ? sums[column] + pair[0] : pair[0];
      if (parts == 2) sums[row_step + column] = accumulate ? sums[row_step + column] + pair[1] : pair[1];
    }
  }
}

template <class T>
void multiply_narrow(const Block& left, const void* spread, int64_t columns, const Sums& sums, bool accumulate) {
  constexpr int64_t width = Lanes<T>::width;
  constexpr int widest = full_panel_vectors;
  const Range all{0, left.depth * left.parts};
  // Several passes over the columns share a short stretch of the rows, and take turns in asking for the next.
  const int64_t passes = detail::ceil_div(columns, widest);
  const int64_t stretch = passes == 1 ? all.size() : 16 * width;
  with_storage<T>(left, [&]<class Stored>(Stored) HWY_ATTR {
    for (int64_t first = 0; first < left.rows; first += dot_rows) {
      const Stored* rows[dot_rows];
      for (int r = 0; r < dot_rows; ++r) {
        rows[r] = real_row<Stored>(left, std::min(first + r, left.rows - 1) * left.parts);
      }
      HWY_ALIGN T totals[dot_rows * width * width];
      for (int64_t k = 0; k < all.end; k += stretch) {
        for (int64_t column = 0; column < columns;) {
          int64_t ahead[dot_rows] = {};
          for (int64_t r = column / widest; r < dot_rows; r += passes) ahead[r] = stream_ahead_bytes / sizeof(Stored);
          const int64_t count = columns - column >= widest ? widest : std::min<int64_t>(columns - column, 2);
          const auto fewer = count == 2 ? add_dots<T, Stored, 2> : add_dots<T, Stored, 1>;
          (count == widest ? add_dots<T, Stored, widest> : fewer)(
              rows, ahead, static_cast<const T*>(spread) + column * all.end, all.end,
              {k, std::min(k + stretch, all.end)}, totals + column * width);
          column += count;
        }
      }
      fold_dots(totals, left.parts, columns, static_cast<T*>(sums.data) + first * left.parts * sums.row_step,
                sums.row_step, accumulate);
    }
  });
}

/// Adds multiples of `right`'s lines, `Vectors` long, to every row of sums. The passes over the rows take turns in
/// prefetching what lies further on in the lines.
template <class T, int Rows, int Vectors, class Stored>
HWY_NOINLINE void add_multiples(const Block& left, const Stored* right, int64_t right_step, int64_t columns, T* sums,
                                int64_t row_step, bool accumulate) {
  using L = Lanes<T>;
  const int64_t passes = detail::ceil_div(left.rows * left.parts, Rows);
  const int64_t depth = left.depth;
  T factors[MicroKernels::flat_rows / Rows][MicroKernels::flat_depth][Rows];
  for (int64_t row = 0; row < passes * Rows; ++row) {
    for (int64_t k = 0; k < depth; ++k)
      factors[row / Rows][k][row % Rows] = real_row<T>(left, row)[k * left.depth_step];
  }
  for (int64_t i = 0; i < columns; i += Vectors * L::width) {
    for (int64_t pass = 0; pass < passes; ++pass) {
      for (int64_t k = pass; k < depth; k += passes) {
        const auto* further = reinterpret_cast<const std::byte*>(right + k * right_step + i) + stream_ahead_bytes;
        for (std::size_t j = 0; j < Vectors * L::width * sizeof(Stored); j += 64) __builtin_prefetch(further + j, 0, 2);
      }
      RegisterTile<T, Rows, Vectors> tile;
      tile.clear();
      for (int64_t k = 0; k < depth; ++k) {
        const Stored* numbers = right + k * right_step + i;
        tile.for_each([&](L& total, int row, int64_t column) HWY_ATTR {
          total = fma(L::broadcast(factors[pass][k][row]), load_widened<T>(numbers + column), total);
        });
      }
      T* target = sums + pass * Rows * row_step + i;
      if (accumulate) tile.add(target, row_step);
      tile.store(target, row_step);
    }
  }
}

template <class T>
void multiply_flat(const Block& left, const Block& right, const Sums& sums, bool accumulate) {
  constexpr int64_t width = Lanes<T>::width;
  with_storage<T>(right, [&]<class Stored>(Stored) HWY_ATTR {
    const int64_t columns = right.rows * right.parts;
    const int64_t whole = columns / (4 * width) * (4 * width);
    const auto* source = static_cast<const Stored*>(right.data);
    T* target = static_cast<T*>(sums.data);
    (left.rows * left.parts <= 2 ? add_multiples<T, 2, 4, Stored>
                                 : add_multiples<T, 4, full_panel_vectors, Stored>)(left, source, right.depth_step,
                                                                                    whole, target, sums.row_step,
                                                                                    accumulate);
    if (whole == columns) return;
    Stored rest[MicroKernels::flat_depth][4 * width] = {};
    for (int64_t k = 0; k < right.depth; ++k) {
      std::memcpy(rest[k], source + k * right.depth_step + whole, (columns - whole) * sizeof(Stored));
    }
    add_multiples<T, 4, 1>(left, rest[0], 4 * width, columns - whole, target + whole, sums.row_step, accumulate);
  });
}

}  // namespace argand::kernels::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
