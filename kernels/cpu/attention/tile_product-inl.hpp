// These are the small real products of attention, on GEMM's register tile. The
// file is included once for each instruction set.
#if defined(ARGAND_KERNELS_CPU_TILE_PRODUCT_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef ARGAND_KERNELS_CPU_TILE_PRODUCT_INL
#undef ARGAND_KERNELS_CPU_TILE_PRODUCT_INL
#else
#define ARGAND_KERNELS_CPU_TILE_PRODUCT_INL
#endif

#include <argand/kernels/cpu/support/parallel.hpp>
#include <argand/kernels/long_sums.hpp>

#include <argand/kernels/cpu/gemm/micro_kernel-inl.hpp>

HWY_BEFORE_NAMESPACE();
namespace argand::kernels::cpu::HWY_NAMESPACE::tiled_attention {

/// A real matrix whose steps count numbers.
template <class T>
struct TileMatrix {
  T* data;
  int64_t row_step;
  int64_t column_step = 1;

  T* row(int64_t index) const { return data + index * row_step; }
  TileMatrix transposed() const { return {data, column_step, row_step}; }
};

/// Describes sums (+)= left x right. The sums and the right factor have packed rows, and those of the right factor are
/// padded to whole vectors.
template <class T>
struct TileProduct {
  TileMatrix<T> left, right, sums;
  int64_t rows, depth, columns;
  bool accumulates = false;
  /// Whether 0 times infinity or NaN is 0.
  bool zero_wins = false;
};

/// Repeats a register tile without the terms that have a factor of 0. The other terms keep their order, so the sums
/// have the same bits as with finite numbers in the place of those that a zero hides.
template <class T>
HWY_NOINLINE void multiply_without_zeros(const TileProduct<T>& product, Range rows, TileMatrix<T> sums) {
  using L = Lanes<T>;
  for (int64_t r = 0; r < rows.size(); ++r) {
    const T* left = product.left.row(rows.begin + r);
    for (int64_t c = 0; c < product.columns; c += L::width) {
      L total(0);
      for (int64_t k = 0; k < product.depth; ++k) {
        const T number = left[k * product.left.column_step];
        if (number == 0) continue;
        const L factor = L::load(product.right.row(k) + c);
        total = select(factor == L(0), total, fma(L::broadcast(number), factor, total));
      }
      total.store(sums.row(r) + c);
    }
  }
}

/// Finishes a register tile that has been spilled, because it lies at an edge or is not finite.
template <class T>
HWY_NOINLINE void finish_spilled_tile(const TileProduct<T>& product, Range rows, TileMatrix<T> spilled,
                                      bool is_spoilt) {
  using L = Lanes<T>;
  if (is_spoilt) multiply_without_zeros(product, rows, spilled);
  for (int64_t r = 0; r < rows.size(); ++r) {
    const T* from = spilled.row(r);
    T* to = product.sums.row(rows.begin + r);
    int64_t c = 0;
    for (; c + L::width <= product.columns; c += L::width) {
      (product.accumulates ? L::load(from + c) + L::load(to + c) : L::load(from + c)).store(to + c);
    }
    for (; c < product.columns; ++c) to[c] = product.accumulates ? from[c] + to[c] : from[c];
  }
}

/// Multiplies some rows by a right factor that is at most one tile wide.
template <class T, int Rows, int Vectors>
HWY_NOINLINE void multiply_tile_rows(const TileProduct<T>& product, Range rows) {
  using L = Lanes<T>;
  constexpr int64_t width = Vectors * L::width;
  for (int64_t row = rows.begin; row < rows.end; row += Rows) {
    const T* left[Rows];
    HWY_UNROLL(6)
    for (int r = 0; r < Rows; ++r) left[r] = product.left.row(std::min(row + r, rows.end - 1));
    RegisterTile<T, Rows, Vectors> tile;
    tile.clear();
    tile.multiply(left, product.left.column_step, product.right.data, product.right.row_step, product.depth);
    bool is_spoilt = false;
    if (product.zero_wins) {
      L probe(0);
      tile.for_each([&](L& total, int, int64_t) HWY_ATTR { probe = probe + total; });
      is_spoilt = !(probe * L(0) == L(0)).all();
    }
    if (is_spoilt || row + Rows > rows.end || product.columns < width) {
      alignas(64) T spilled[Rows * width];
      tile.store(spilled, width);
      finish_spilled_tile<T>(product, {row, std::min(row + Rows, rows.end)}, {spilled, width}, is_spoilt);
      continue;
    }
    T* target = product.sums.row(row);
    const int64_t row_step = product.sums.row_step;
    if (product.accumulates) tile.add(target, row_step);
    tile.store(target, row_step);
  }
}

/// Multiplies all rows by one panel of the right factor.
template <class T, int Vectors>
HWY_INLINE void multiply_tile_panel(TileProduct<T> product, int64_t first) {
  using L = Lanes<T>;
  constexpr int64_t width = Vectors * L::width;
  product.right.data += first;
  product.sums.data += first;
  product.columns = std::min(width, product.columns - first);
  // Rows that lie a multiple of 512 bytes apart would evict each other from the cache between two tiles.
  alignas(64) T panel[most_additions * width];
  if (product.rows > 12 && product.right.row_step * sizeof(T) % 512 == 0) {
    for (int64_t k = 0; k < product.depth; ++k) {
      for (int64_t c = 0; c < width; c += L::width) L::load(product.right.row(k) + c).store(panel + k * width + c);
    }
    product.right = {panel, width};
  }
  // One or two tiles of four rows make up any even number of rows.
  const int64_t even = product.rows + product.rows % 2;
  const int64_t in_sixes = std::clamp<int64_t>(even - 4 * (even % 3), 0, product.rows);
  if (in_sixes > 0) multiply_tile_rows<T, 6, Vectors>(product, {0, in_sixes});
  if (in_sixes < product.rows) multiply_tile_rows<T, 4, Vectors>(product, {in_sixes, product.rows});
}

/// Covers the columns from `first` on with panels of this many vectors, and what is left with narrower ones.
template <class T, int Vectors>
HWY_INLINE void multiply_tile_panels(const TileProduct<T>& product, int64_t first) {
  constexpr int64_t width = Vectors * Lanes<T>::width;
  for (; product.columns - first > width - Lanes<T>::width; first += width) {
    multiply_tile_panel<T, Vectors>(product, first);
  }
  if constexpr (Vectors > 1) multiply_tile_panels<T, Vectors / 2>(product, first);
}

/// Covers the first columns of a single row with wide tiles, and returns how many.
template <class T>
HWY_INLINE int64_t multiply_single_row(TileProduct<T> product) {
  constexpr int64_t width = 4 * Lanes<T>::width;
  const int64_t covered = std::exchange(product.columns, width) / width * width;
  for (int64_t done = 0; done < covered; done += width, product.right.data += width, product.sums.data += width) {
    multiply_tile_rows<T, 1, 4>(product, {0, 1});
  }
  return covered;
}

template <class T>
HWY_NOINLINE void multiply_tiles(TileProduct<T> product) {
  for (int64_t rest = product.depth;;) {
    product.depth = std::min(rest, most_additions);
    multiply_tile_panels<T, vector_registers / 8>(product, product.rows == 1 ? multiply_single_row(product) : 0);
    rest -= product.depth;
    if (rest == 0) return;
    product.left.data += product.depth * product.left.column_step;
    product.right.data = product.right.row(product.depth);
    product.accumulates = true;
  }
}

/// The dot product of two rows that are padded with zeros to whole vectors. With `ZeroWins`, a 0 in `b` hides whatever
/// `a` has there.
template <bool ZeroWins, class T>
HWY_INLINE T padded_dot(const T* a, const T* b, int64_t size) {
  using L = Lanes<T>;
  L total(0);
  for (int64_t i = 0; i < size; i += L::width) {
    const L factor = L::load(b + i);
    total = fma(ZeroWins ? select(factor == L(0), L(0), L::load(a + i)) : L::load(a + i), factor, total);
  }
  return hn::GetLane(hn::SumOfLanes(typename L::Tag(), total.vector));
}

}  // namespace argand::kernels::cpu::HWY_NAMESPACE::tiled_attention
HWY_AFTER_NAMESPACE();

#endif
