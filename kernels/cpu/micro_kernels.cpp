#include <argand/kernels/cpu/micro_kernels.hpp>

#include <algorithm>
#include <cstring>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "argand/kernels/cpu/micro_kernels.cpp"
#include <hwy/foreach_target.h>

#include <argand/kernels/cpu/lanes-inl.hpp>

HWY_BEFORE_NAMESPACE();
namespace argand::kernels::cpu::HWY_NAMESPACE {
namespace {

/// Panels are two vectors wide; an odd one out joins the last panel.
constexpr int64_t panel_vectors(int64_t vectors_left) { return vectors_left <= 3 ? vectors_left : 2; }

template <class T>
constexpr int64_t vectors_for(int64_t columns) {
  return (columns + Lanes<T>::width - 1) / Lanes<T>::width;
}

/// A real row of a block. Rows past the end repeat the last, so that edges need no kernels of their own.
template <class T>
HWY_INLINE const T* real_row(const Block& block, int64_t row) {
  const int shift = block.parts - 1;
  row = std::min(row, (block.rows << shift) - 1);
  return static_cast<const T*>(block.data) + (row >> shift) * block.row_step + (row & shift);
}

template <class T, int Parts>
void transpose_into_panel(const Block& right, int64_t first, int64_t count, T* HWY_RESTRICT panel, int64_t width) {
  const int64_t step = right.depth_step;
  for (int64_t column = 0; column < count; column += Parts) {
    const T* HWY_RESTRICT source = real_row<T>(right, first + column);
    HWY_UNROLL(4)
    for (int64_t k = 0; k < right.depth; ++k)
      std::memcpy(panel + k * width + column, source + k * step, Parts * sizeof(T));
  }
}

template <class T>
void pack(const Block& right, void* panels) {
  using L = Lanes<T>;
  const int64_t columns = right.rows * right.parts;
  T* panel = static_cast<T*>(panels);
  for (int64_t first = 0; first < columns;) {
    const int64_t width = panel_vectors(vectors_for<T>(columns - first)) * L::width;
    const int64_t count = std::min(width, columns - first);
    if (count < width) std::fill_n(panel, width * right.depth, T(0));
    if (right.row_step == right.parts) {
      const T* source = real_row<T>(right, first);
      for (int64_t k = 0; k < right.depth; ++k, source += right.depth_step) {
        int64_t i = 0;
        for (; i + L::width <= count; i += L::width) L::load(source + i).store(panel + k * width + i);
        for (; i < count; ++i) panel[k * width + i] = source[i];
      }
    } else if (right.parts == 2 && L::width > 1) {
      transpose_into_panel<T, 2>(right, first, count, panel, width);
    } else {
      transpose_into_panel<T, 1>(right, first, count, panel, width);
    }
    panel += width * right.depth;
    first += width;
  }
}

template <class T, int Rows, int Vectors>
HWY_INLINE void store_sums(const Lanes<T> (&totals)[Rows][Vectors], T* sums, int64_t row_step, bool accumulate) {
  using L = Lanes<T>;
  HWY_UNROLL(12)
  for (int r = 0; r < Rows; ++r) {
    HWY_UNROLL(3)
    for (int v = 0; v < Vectors; ++v) {
      T* target = sums + r * row_step + v * L::width;
      (accumulate ? totals[r][v] + L::load(target) : totals[r][v]).store(target);
    }
  }
}

template <class T, int Rows, int Vectors>
HWY_INLINE void clear(Lanes<T> (&totals)[Rows][Vectors]) {
  HWY_UNROLL(12)
  for (int r = 0; r < Rows; ++r) {
    HWY_UNROLL(3)
    for (int v = 0; v < Vectors; ++v) totals[r][v] = Lanes<T>(0);
  }
}

/// Twelve accumulators hide the latency of two FMA units and still fit 16 registers.
template <class T, int Rows, int Vectors>
HWY_NOINLINE void multiply_panel(const Block& left, const T* panel, T* sums, int64_t row_step, bool accumulate) {
  using L = Lanes<T>;
  const int64_t step = left.depth_step;
  const T* const panel_end = panel + left.depth * Vectors * L::width;
  for (int64_t row = 0; row < left.rows * left.parts; row += Rows) {
    const T* a[Rows];
    HWY_UNROLL(6)
    for (int r = 0; r < Rows; ++r) a[r] = real_row<T>(left, row + r);
    L totals[Rows][Vectors];
    clear(totals);
    int64_t k = 0;
    HWY_UNROLL(2)
    for (const T* b = panel; b != panel_end; b += Vectors * L::width, k += step) {
      L right[Vectors];
      HWY_UNROLL(3)
      for (int v = 0; v < Vectors; ++v) right[v] = L::load(b + v * L::width);
      HWY_UNROLL(6)
      for (int r = 0; r < Rows; ++r) {
        const L number = L::broadcast(a[r][k]);
        HWY_UNROLL(3)
        for (int v = 0; v < Vectors; ++v) totals[r][v] = fma(number, right[v], totals[r][v]);
      }
    }
    store_sums(totals, sums + row * row_step, row_step, accumulate);
  }
}

template <class T>
void multiply(const Block& left, const void* panels, int64_t columns, const Sums& sums, bool accumulate) {
  for (int64_t first = 0; first < columns;) {
    const int64_t vectors = panel_vectors(vectors_for<T>(columns - first));
    const T* panel = static_cast<const T*>(panels) + first * left.depth;
    T* target = static_cast<T*>(sums.data) + first;
    switch (vectors) {
      case 1: multiply_panel<T, 6, 1>(left, panel, target, sums.row_step, accumulate); break;
      case 2: multiply_panel<T, 6, 2>(left, panel, target, sums.row_step, accumulate); break;
      default: multiply_panel<T, 4, 3>(left, panel, target, sums.row_step, accumulate);
    }
    first += vectors * Lanes<T>::width;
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

/// Dot products of four rows with `Columns` spread columns. Even lanes sum the real parts, odd lanes the imaginary.
template <class T, int Columns>
void multiply_columns(const Block& left, const T* columns, T* sums, int64_t row_step, bool accumulate) {
  using L = Lanes<T>;
  constexpr int rows = 4;
  const typename L::Tag tag;
  const int64_t length = left.depth * left.parts;
  const int64_t whole = length / L::width * L::width;
  // The last vector overlaps the one before, rather than read past the row.
  const Condition<T> counted{hn::FirstN(tag, L::width - (length - whole))};
  for (int64_t row = 0; row < left.rows; row += rows) {
    const T* a[rows];
    for (int r = 0; r < rows; ++r) a[r] = real_row<T>(left, std::min(row + r, left.rows - 1) * left.parts);
    L totals[rows][Columns];
    for (int r = 0; r < rows; ++r) {
      for (int c = 0; c < Columns; ++c) {
        totals[r][c] =
            zero_where(counted, L::load(a[r] + length - L::width) * L::load(columns + (c + 1) * length - L::width));
      }
    }
    for (int64_t k = 0; k < whole; k += L::width) {
      HWY_UNROLL(4)
      for (int r = 0; r < rows; ++r) {
        const L numbers = L::load(a[r] + k);
        for (int c = 0; c < Columns; ++c) totals[r][c] = fma(numbers, L::load(columns + c * length + k), totals[r][c]);
      }
    }
    T lanes[rows][Columns][L::width];
    store_sums(totals, &lanes[0][0][0], Columns * L::width, false);
    for (int r = 0; r < rows; ++r) {
      for (int c = 0; c < Columns; ++c) {
        T pair[2] = {};
        for (int i = 0; i < L::width; ++i) pair[i % 2] += lanes[r][c][i];
        if (left.parts == 1) pair[0] += pair[1];
        for (int part = 0; part < left.parts; ++part) {
          T& sum = sums[((row + r) * left.parts + part) * row_step + c];
          sum = accumulate ? sum + pair[part] : pair[part];
        }
      }
    }
  }
}

template <class T>
void multiply_narrow(const Block& left, const void* spread, int64_t columns, const Sums& sums, bool accumulate) {
  for (int64_t column = 0; column < columns; column += 2) {
    const auto kernel = column + 1 < columns ? multiply_columns<T, 2> : multiply_columns<T, 1>;
    kernel(left, static_cast<const T*>(spread) + column * left.depth * left.parts, static_cast<T*>(sums.data) + column,
           sums.row_step, accumulate);
  }
}

template <class T, int Parts>
void multiply_channel_parts(const Block& signal, const T* factors, const Sums& sums, bool accumulate) {
  using L = Lanes<T>;
  constexpr int rows = Parts == 2 ? 3 : 6;
  const int64_t width = sums.row_step;
  for (int64_t row = 0; row < signal.rows; row += rows) {
    const T* x[rows];
    for (int r = 0; r < rows; ++r) x[r] = real_row<T>(signal, std::min(row + r, signal.rows - 1) * signal.parts);
    for (int64_t i = 0; i < width; i += L::width) {
      L totals[rows * Parts][1];
      clear(totals);
      for (int64_t k = 0; k < signal.depth; ++k) {
        L factor[Parts];
        for (int p = 0; p < Parts; ++p) factor[p] = L::load(factors + (k * Parts + p) * width + i);
        HWY_UNROLL(6)
        for (int r = 0; r < rows; ++r) {
          const L numbers = L::load(x[r] + k * signal.depth_step + i);
          for (int p = 0; p < Parts; ++p) totals[r * Parts + p][0] = fma(numbers, factor[p], totals[r * Parts + p][0]);
        }
      }
      store_sums(totals, static_cast<T*>(sums.data) + row * Parts * width + i, width, accumulate);
    }
  }
}

template <class T>
void multiply_channels(const Block& signal, const void* spread, int parts, const Sums& sums, bool accumulate) {
  const auto kernel = parts == 2 ? multiply_channel_parts<T, 2> : multiply_channel_parts<T, 1>;
  kernel(signal, static_cast<const T*>(spread), sums, accumulate);
}

template <class T, int LeftParts, int RightParts>
void combine_rows(const Sums& sums, const Pairing& pairing, const Block& biases, T* results) {
  constexpr int parts = std::max(LeftParts, RightParts);
  const T left_sign = pairing.conjugate_left ? -1 : 1;
  const T right_sign = pairing.conjugate_right ? -1 : 1;
  const int64_t columns = biases.depth;
  for (int64_t row = 0; row < biases.rows; ++row, results += columns * parts) {
    const T* by_real = static_cast<const T*>(sums.data) + row * LeftParts * sums.row_step;
    const T* by_imaginary = by_real + (LeftParts - 1) * sums.row_step;
    const T* bias = static_cast<const T*>(biases.data) + row * biases.row_step;
    int64_t first = 0;
#if HWY_TARGET != HWY_SCALAR
    // Left to the compiler, this commonest case would take several shuffles for each vector instead of one.
    if constexpr (LeftParts == 2 && RightParts == 2) {
      using L = Lanes<T>;
      const L straight = hn::OddEven(L(right_sign).vector, L(1).vector);
      const L crossed = hn::OddEven(L(left_sign).vector, L(-left_sign * right_sign).vector);
      for (int64_t i = 0; i + L::width <= 2 * columns; i += L::width, first = i / 2) {
        const L swapped = hn::Reverse2(typename L::Tag(), L::load(by_imaginary + i).vector);
        (fma(swapped, crossed, L::load(by_real + i) * straight) + L::load(bias + i)).store(results + i);
      }
    }
#endif
#pragma omp simd
    for (int64_t j = first; j < columns; ++j) {
      T re = by_real[j * RightParts];
      T im = 0;
      if constexpr (LeftParts == 2 && RightParts == 2) {
        re -= left_sign * right_sign * by_imaginary[2 * j + 1];
        im = right_sign * by_real[2 * j + 1] + left_sign * by_imaginary[2 * j];
      } else {
        im = LeftParts == 2 ? left_sign * by_imaginary[j] : right_sign * by_real[j * RightParts + parts - 1];
      }
      results[j * parts] = re + bias[j * parts];
      if constexpr (parts == 2) results[2 * j + 1] = im + bias[2 * j + 1];
    }
  }
}

template <class T>
void combine(const Sums& sums, const Pairing& pairing, const Block& bias, void* results) {
  const auto for_real_left = pairing.right_parts == 2 ? combine_rows<T, 1, 2> : combine_rows<T, 1, 1>;
  const auto for_complex_left = pairing.right_parts == 2 ? combine_rows<T, 2, 2> : combine_rows<T, 2, 1>;
  (pairing.left_parts == 2 ? for_complex_left : for_real_left)(sums, pairing, bias, static_cast<T*>(results));
}

template <class T>
void add(void* HWY_RESTRICT sums, const void* HWY_RESTRICT terms, int64_t count) {
  for (int64_t i = 0; i < count; ++i) static_cast<T*>(sums)[i] += static_cast<const T*>(terms)[i];
}

template <class T>
constexpr MicroKernels table{Lanes<T>::width,      pack<T>,    multiply<T>, spread<T>, multiply_narrow<T>,
                             multiply_channels<T>, combine<T>, add<T>};

const MicroKernels* kernels_for(DType arithmetic) { return arithmetic == f64 ? &table<double> : &table<float>; }

}  // namespace
}  // namespace argand::kernels::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace argand::kernels::cpu {

HWY_EXPORT(kernels_for);

const MicroKernels& micro_kernels(DType arithmetic) { return *HWY_DYNAMIC_DISPATCH(kernels_for)(arithmetic); }

}  // namespace argand::kernels::cpu
#endif
