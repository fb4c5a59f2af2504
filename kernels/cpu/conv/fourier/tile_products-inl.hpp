// This is the complex matrix product at one frequency, by Gauss's 3M method. It sums over the channels, or in a weight
// gradient over the overlap-save tiles. A `tile` in the code here is a register tile. The file is included once for
// each instruction set.
#if defined(ARGAND_KERNELS_CPU_TILE_PRODUCTS_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef ARGAND_KERNELS_CPU_TILE_PRODUCTS_INL
#undef ARGAND_KERNELS_CPU_TILE_PRODUCTS_INL
#else
#define ARGAND_KERNELS_CPU_TILE_PRODUCTS_INL
#endif

#include <argand/kernels/cpu/conv/fourier/tile_kernels.hpp>

#include <argand/kernels/cpu/gemm/micro_kernel-inl.hpp>

HWY_BEFORE_NAMESPACE();
namespace argand::kernels::cpu::HWY_NAMESPACE {

/// A register tile has two vectors, and up to three times this many rows.
inline constexpr int row_unit = vector_registers / 8;

/// Multiplies one block of the depth. With left = a + ib and right = c + id, the real part is ac + bd and the imaginary
/// part is (a - b)(c + d) - ac + bd. Steps count numbers.
template <class T, bool Transposed>
struct PointBlock {
  using L = Lanes<T>;
  static constexpr int64_t width = L::width;
  static constexpr int64_t point = 2 * width;
  /// A transposed factor needs a pointer for each row, and there are registers for eight.
  static constexpr int most_rows = Transposed && row_unit == 4 ? 8 : 3 * row_unit;

  /// Forms a - b, with half the steps of the left factor.
  HWY_INLINE void subtract_planes(int64_t vectors, int64_t count) {
    difference_step = count * width;
    for (int64_t v = 0; v < vectors; ++v) {
      const T* from = left + v * left_step;
      T* to = differences + v * difference_step;
      for (int64_t i = 0; i < count; ++i, from += point) (L::load(from) - L::load(from + width)).store(to + i * width);
    }
  }

  /// `Pitch` numbers lie between the rows of `plane`, and `step` between its vectors.
  template <int64_t Pitch, bool BothParts, int Rows, int Vectors>
  HWY_INLINE void add_products(RegisterTile<T, Rows, Vectors>& tile, const T* plane, int64_t step, int64_t row,
                               const T* factor) {
    const std::byte* next = upcoming;
    const int64_t advance = upcoming_step;
    const int64_t vector_step = right_step;
    const auto add = [&](const T* const(&numbers)[Rows], int64_t k) HWY_ATTR __attribute__((always_inline)) {
      L factors[Vectors];
      HWY_UNROLL(2)
      for (int v = 0; v < Vectors; ++v) {
        factors[v] = L::load(factor + v * vector_step);
        if constexpr (BothParts) factors[v] = factors[v] + L::load(factor + v * vector_step + width);
      }
      __builtin_prefetch(next, 0, 2);
      next += advance;
      factor += point;
      tile.add_products(numbers, k, factors);
    };
    const T* numbers[Rows];
    if constexpr (Transposed) {
      HWY_UNROLL(12)
      for (int r = 0; r < Rows; ++r) {
        const std::uint64_t lane = std::min(row + r, rows - 1);
        numbers[r] = plane + lane / width * step + lane % width;
      }
      for (int64_t k = 0, end = depth * Pitch; k < end; k += Pitch) add(numbers, k);
    } else {
      plane += row * Pitch;
      for (int64_t left_over = depth; left_over > 0; left_over -= width, plane += step) {
        for (const T *first = plane, *end = plane + std::min(left_over, width); first != end; ++first) {
          HWY_UNROLL(12)
          for (int r = 0; r < Rows; ++r) numbers[r] = first + r * Pitch;
          add(numbers, 0);
        }
      }
    }
    upcoming = next;
  }

  template <int Rows, int Vectors>
  HWY_NOINLINE void multiply_tile(int64_t row, int64_t vector) {
    const T* factor = right + vector * right_step;
    T* target = result + vector * result_step + row * point;
    const int64_t target_step = result_step;
    const auto real_part = [&](int r, int64_t column) { return target + r * point + column / width * target_step; };
    RegisterTile<T, Rows, Vectors> tile;
    alignas(64) T ac[Rows * Vectors * width];
    tile.clear();
    add_products<point, false>(tile, left, left_step, row, factor);
    tile.store(ac, Vectors * width);
    tile.clear();
    add_products<point, false>(tile, left + width, left_step, row, factor + width);
    const bool adds = accumulate;
    tile.for_each([&](L& total, int r, int64_t column) HWY_ATTR {
      const L first = L::load(ac + r * Vectors * width + column);
      T* re = real_part(r, column);
      (adds ? total + first + L::load(re) : total + first).store(re);
      total = total - first;
    });
    add_products<width, true>(tile, differences, difference_step, row, factor);
    tile.for_each([&](L& total, int r, int64_t column) HWY_ATTR {
      T* im = real_part(r, column) + width;
      (adds ? total + L::load(im) : total).store(im);
    });
  }

  template <int Vectors>
  HWY_INLINE void multiply_panel(int64_t vector) {
    for (int64_t row = 0; row < rows;) {
      const int64_t rest = rows - row;
      // Four units are better cut in halves than left with a single one.
      if (most_rows == 3 * row_unit && rest > 2 * row_unit && (rest > 4 * row_unit || rest <= 3 * row_unit)) {
        multiply_tile<most_rows, Vectors>(std::exchange(row, row + most_rows), vector);
      } else if (rest > row_unit) {
        multiply_tile<2 * row_unit, Vectors>(std::exchange(row, row + 2 * row_unit), vector);
      } else {
        multiply_tile<row_unit, Vectors>(std::exchange(row, rows), vector);
      }
    }
  }

  const T* left;
  int64_t left_step;
  const T* right;
  int64_t right_step;
  T* result;
  int64_t result_step;
  T* differences;
  int64_t rows;
  bool accumulate;
  const std::byte* upcoming;
  int64_t upcoming_step = 0;
  int64_t difference_step = 0;
  int64_t depth = 0;
};

template <class T, bool Transposed>
void multiply_blocks(const PointProduct& product) {
  using Block = PointBlock<T, Transposed>;
  constexpr int64_t size = sizeof(T);
  Block block{reinterpret_cast<const T*>(product.left.data),
              product.left.vector_step / size,
              reinterpret_cast<const T*>(product.right.data),
              product.right.vector_step / size,
              reinterpret_cast<T*>(product.result.data),
              product.result.vector_step / size,
              reinterpret_cast<T*>(product.scratch),
              product.rows,
              product.accumulate,
              product.upcoming.empty() ? product.scratch : product.upcoming.data()};
  const int64_t tiles = detail::ceil_div(product.rows, Block::most_rows) * detail::ceil_div(product.vectors, 2);
  block.upcoming_step =
      std::min<int64_t>(128, detail::ceil_div(std::ssize(product.upcoming), 3 * tiles * product.depth));
  // Two vectors of the right factor stay in the L1 cache while the rows pass by.
  constexpr int64_t most_depth = std::min<int64_t>(TileKernels::most_depth, (12 << 10) / (Block::point * size));
  const Range depth{0, product.depth};
  const int64_t length = detail::round_up(depth.pieces(depth.pieces(most_depth)), Block::width);
  for (int64_t done = 0; done < depth.end; done += length) {
    block.depth = std::min(length, depth.end - done);
    if constexpr (Transposed) {
      block.subtract_planes(detail::ceil_div(product.rows, Block::width), block.depth);
    } else {
      block.subtract_planes(detail::ceil_div(block.depth, Block::width), detail::round_up(product.rows, row_unit));
    }
    for (int64_t v = 0; v + 1 < product.vectors; v += 2) block.template multiply_panel<2>(v);
    if (product.vectors % 2 == 1) block.template multiply_panel<1>(product.vectors - 1);
    block.left += Transposed ? block.depth * Block::point : block.depth / Block::width * block.left_step;
    block.right += block.depth * Block::point;
    block.accumulate = true;
  }
}

template <class T>
void multiply_points(const PointProduct& product) {
  product.transposed ? multiply_blocks<T, true>(product) : multiply_blocks<T, false>(product);
}

}  // namespace argand::kernels::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
