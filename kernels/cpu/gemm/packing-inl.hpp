// These functions pack the factors of a product into the layouts that its kernels read. The file is included once for
// each instruction set.
#if defined(ARGAND_KERNELS_CPU_PACKING_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef ARGAND_KERNELS_CPU_PACKING_INL
#undef ARGAND_KERNELS_CPU_PACKING_INL
#else
#define ARGAND_KERNELS_CPU_PACKING_INL
#endif

#include <argand/kernels/cpu/gemm/micro_kernels.hpp>

#include <algorithm>
#include <cstring>

#include <argand/kernels/cpu/gemm/micro_kernel-inl.hpp>
#include <argand/kernels/cpu/simd/shuffles-inl.hpp>

HWY_BEFORE_NAMESPACE();
namespace argand::kernels::cpu::HWY_NAMESPACE {

/// Six rows of this many vectors of sums leave registers for the factors.
inline constexpr int full_panel_vectors = vector_registers / 8;

/// Returns the width of the next panel. A single vector would wait for its own sums, so it joins a neighbour or borrows
/// one.
constexpr int64_t panel_vectors(int64_t vectors_left) {
  return vectors_left == full_panel_vectors + 1 ? 3 : std::min<int64_t>(vectors_left, full_panel_vectors);
}

template <class T>
constexpr int64_t vectors_for(int64_t columns) {
  return (columns + Lanes<T>::width - 1) / Lanes<T>::width;
}

/// Returns a real row of a block. Rows past the end repeat the last, so that edges need no kernels of their own.
template <class T>
HWY_INLINE const T* real_row(const Block& block, int64_t row) {
  const int shift = block.parts - 1;
  row = std::min(row, (block.rows << shift) - 1);
  return static_cast<const T*>(block.data) + (row >> shift) * block.row_step + (row & shift);
}

/// Loads a vector of complex elements, in fewer shuffles than `load_elements` takes.
template <class T>
HWY_INLINE void load_parts(const T* from, Lanes<T>& re, Lanes<T>& im) {
  const Lanes<T> low = Lanes<T>::load(from);
  const Lanes<T> high = Lanes<T>::load(from + Lanes<T>::width);
#if HWY_TARGET == HWY_SCALAR
  re = low;
  im = high;
#else
  re = hn::ConcatEven(typename Lanes<T>::Tag(), high.vector, low.vector);
  im = hn::ConcatOdd(typename Lanes<T>::Tag(), high.vector, low.vector);
#endif
}

/// `sign` is -1 to conjugate. It enters only the third plane; `combine` applies it to the second.
template <class T>
HWY_INLINE void store_planes(Lanes<T> re, Lanes<T> im, T sign, T* to, int64_t plane_step) {
  re.store(to);
  im.store(to + plane_step);
  fma(im, Lanes<T>::broadcast(sign), re).store(to + 2 * plane_step);
}

template <class T>
HWY_INLINE void store_planes(T re, T im, T sign, T* to, int64_t plane_step) {
  to[0] = re;
  to[plane_step] = im;
  to[2 * plane_step] = re + sign * im;
}

template <class T, bool OnlyThird>
HWY_NOINLINE void split_rows(const Block& block, bool conjugate, const SplitPlanes& planes) {
  using L = Lanes<T>;
  const T sign = conjugate ? -1 : 1;
  const int64_t length = block.depth;
  const int64_t plane_step = planes.plane_step;
  for (int64_t row = 0; row < block.rows; ++row) {
    const T* from = static_cast<const T*>(block.data) + row * block.row_step;
    T* to = static_cast<T*>(planes.data) + row * planes.row_step;
    if (length < L::width) {
      for (int64_t i = 0; i < length; ++i) store_planes(from[2 * i], from[2 * i + 1], sign, to + i, plane_step);
      continue;
    }
    for (int64_t next = 0; next < length; next += L::width) {
      const int64_t i = std::min(next, length - L::width);  // the last vector overlaps the one before
      L re;
      L im;
      load_parts(from + 2 * i, re, im);
      OnlyThird ? fma(im, L::broadcast(sign), re).store(to + i) : store_planes(re, im, sign, to + i, plane_step);
    }
  }
}

template <class T>
void split(const Block& block, bool conjugate, const SplitPlanes& planes) {
  (planes.plane_step == 0 ? split_rows<T, true> : split_rows<T, false>)(block, conjugate, planes);
}

/// Points to a row of elements from number `k` on. The last row stands in for those after it.
template <class T>
HWY_INLINE auto rows_from(const T* first, int64_t rows, int64_t row_step, int64_t k) {
  return [=](int64_t row) HWY_ATTR { return first + std::min(row, rows - 1) * row_step + k; };
}

/// Sets panel[k][row] = source[row][k], a square of lanes at a time. `row_step` counts bytes, since a T may be a pair.
template <class T>
HWY_NOINLINE void transpose_into_panel(const void* source, int64_t rows, int64_t row_step, int64_t depth, void* panel,
                                       int64_t width) {
  using L = Lanes<T>;
  for (int64_t first = 0; first < rows; first += L::width) {
    const auto* start = static_cast<const std::byte*>(source) + first * row_step;
    T* target = static_cast<T*>(panel) + first;
    for (int64_t next = 0; next < depth; next += L::width) {
      const int64_t k = std::min(next, depth - L::width);
      const auto row = rows_from(start, rows - first, row_step, k * sizeof(T));
      load_columns<T>([&](int i) HWY_ATTR { return reinterpret_cast<const T*>(row(i)); },
                      [&](int j, L column) HWY_ATTR { column.store(target + (k + j) * width); });
    }
  }
}

template <class T>
void pack(const Block& right, void* panels) {
  using L = Lanes<T>;
  const int64_t columns = right.rows * right.parts;
  const int64_t depth = right.depth;
  T* panel = static_cast<T*>(panels);
  for (int64_t first = 0; first < columns;) {
    const int64_t width = panel_vectors(vectors_for<T>(columns - first)) * L::width;
    const int64_t count = std::min(width, columns - first);
    if (count < width) std::fill_n(panel, width * depth, T(0));
    const T* source = real_row<T>(right, first);
    const int64_t row_bytes = right.row_step * sizeof(T);
    if (right.row_step == right.parts) {
      for (int64_t k = 0; k < depth; ++k, source += right.depth_step) {
        int64_t i = 0;
        for (; i + L::width <= count; i += L::width) L::load(source + i).store(panel + k * width + i);
        for (; i < count; ++i) panel[k * width + i] = source[i];
      }
    } else if (L::width > 1 && depth >= L::width && right.parts == 1) {
      transpose_into_panel<T>(source, count, row_bytes, depth, panel, width);
    } else if (L::width > 1 && depth >= L::width && sizeof(T) == 4) {  // a pair of floats moves as a double
      transpose_into_panel<double>(source, count / 2, row_bytes, depth, panel, width / 2);
    } else {
      for (int64_t i = 0; i < count; ++i) {
        source = real_row<T>(right, first + i);
        for (int64_t k = 0; k < depth; ++k) panel[k * width + i] = source[k * right.depth_step];
      }
    }
    panel += width * depth;
    first += width;
  }
}

/// Does what `split` does, into planes that have a row for each step of the depth.
template <class T>
HWY_NOINLINE void split_transposed(const Block& block, bool conjugate, const SplitPlanes planes) {
  using L = Lanes<T>;
  constexpr int64_t square_depth = L::width / 2;
  const T sign = conjugate ? -1 : 1;
  for (int64_t first = 0; first < block.rows; first += L::width) {
    const T* start = static_cast<const T*>(block.data) + first * block.row_step;
    T* target = static_cast<T*>(planes.data) + first;
    int64_t k = 0;
    for (; square_depth > 0 && k + square_depth <= block.depth; k += square_depth) {
      L re(0);
      load_columns<T>(rows_from(start, block.rows - first, block.row_step, 2 * k), [&](int j, L column) HWY_ATTR {
        if (j % 2 == 0) {
          re = column;
        } else {
          store_planes(re, column, sign, target + (k + j / 2) * planes.row_step, planes.plane_step);
        }
      });
    }
    for (; k < block.depth; ++k) {
      for (int64_t i = 0; i < std::min(L::width, block.rows - first); ++i) {
        const T* element = start + i * block.row_step + 2 * k;
        store_planes(element[0], element[1], sign, target + k * planes.row_step + i, planes.plane_step);
      }
    }
  }
}

template <class T>
void pack_planes(const Block& right, bool conjugate, void* panels) {
  const int64_t plane_step = vectors_for<T>(right.rows) * Lanes<T>::width * right.depth;
  for (int64_t first = 0; first < right.rows;) {
    const int64_t width = panel_vectors(vectors_for<T>(right.rows - first)) * Lanes<T>::width;
    T* panel = static_cast<T*>(panels) + first * right.depth;
    Block part = right;
    part.data = real_row<T>(right, 2 * first);
    part.rows = std::min(width, right.rows - first);
    for (int plane = 0; plane < 3 && part.rows < width; ++plane) {
      std::fill_n(panel + plane * plane_step, width * right.depth, T(0));
    }
    if (right.row_step == 2) {
      split<T>(part.transposed(), conjugate, {panel, width, plane_step});
    } else {
      split_transposed<T>(part, conjugate, {panel, width, plane_step});
    }
    first += width;
  }
}

template <class T, int Repeats>
HWY_INLINE void spread_row(const T* HWY_RESTRICT from, int64_t step, T* HWY_RESTRICT to, int64_t count) {
  for (int64_t k = 0; k < count; ++k) {
    for (int i = 0; i < Repeats; ++i) to[k * Repeats + i] = from[k * step];
  }
}

template <class T>
void spread(const Block& block, int repeats, void* rows, int64_t row_step) {
  for (int64_t row = 0; row < block.rows * block.parts; ++row) {
    const T* from = real_row<T>(block, row);
    T* to = static_cast<T*>(rows) + row * row_step;
    if (repeats == 1) {
      spread_row<T, 1>(from, block.depth_step, to, block.depth);
    } else if (block.depth_step == 2) {  // the usual case, vectorised because the step is a constant
      spread_row<T, 2>(from, 2, to, block.depth);
    } else {
      spread_row<T, 2>(from, block.depth_step, to, block.depth);
    }
    std::fill(to + block.depth * repeats, to + row_step, T(0));
  }
}

}  // namespace argand::kernels::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
