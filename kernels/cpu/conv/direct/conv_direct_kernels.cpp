#include <argand/core/precision.hpp>
#include <argand/kernels/cpu/conv/direct/conv_direct_kernels.hpp>
#include <argand/kernels/long_sums.hpp>

#include <algorithm>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "argand/kernels/cpu/conv/direct/conv_direct_kernels.cpp"
#include <hwy/foreach_target.h>

#include <argand/kernels/cpu/conv/direct/conv_depthwise-inl.hpp>
#include <argand/kernels/cpu/conv/direct/planes-inl.hpp>
#include <argand/kernels/cpu/gemm/micro_kernel-inl.hpp>

HWY_BEFORE_NAMESPACE();
namespace argand::kernels::cpu::HWY_NAMESPACE {
namespace {

template <class T, bool ToPlanes>
void move_sheet(const Sheet& sheet, const Planes& planes, int64_t pitch) {
  const auto [lines, positions, channels] = sheet.sizes;
  const auto [line_step, position_step, channel_step] = sheet.steps;
  const int parts = detail::parts(sheet.dtype);
  const int64_t together = channel_step == element_size(sheet.dtype) ? channels : 1;
  for (int64_t c = 0; c < channels; c += together) {
    for (int64_t line = 0; line < lines; ++line) {
      const PlaneMover<T, ToPlanes> mover{reinterpret_cast<T*>(sheet.data + line * line_step + c * channel_step),
                                          position_step / int64_t{sizeof(T)},
                                          planes.plane<T>(c * parts) + line * pitch,
                                          planes.step,
                                          positions,
                                          together * parts};
      mover.move();
    }
  }
}

/// Returns how many vectors of the signal meet `rows` rows in one register tile.
constexpr int tile_columns(int rows) { return vector_registers == 16 ? std::min(12 / rows, 6) : 6; }
constexpr int64_t most_tiles(int64_t rows, int64_t columns) {
  return detail::ceil_div(rows, 4) * detail::ceil_div(columns, tile_columns(std::min<int64_t>(rows, 4)));
}

/// Adds signal(column) * factor(row) to each total. The shorter side stays in registers.
template <class T, int Columns, int Rows, class Signal, class Factor>
HWY_INLINE void add_products(RegisterTile<T, Columns, Rows>& tile, const Signal& signal, const Factor& factor) {
  constexpr bool holds_factors = Rows <= Columns;
  constexpr int shorter = std::min(Rows, Columns);
  constexpr int longer = std::max(Rows, Columns);
  Lanes<T> held[shorter];
  HWY_UNROLL(4)
  for (int i = 0; i < shorter; ++i) held[i] = holds_factors ? factor(i) : signal(i);
  HWY_UNROLL(6)
  for (int j = 0; j < longer; ++j) {
    const Lanes<T> passing = holds_factors ? signal(j) : factor(j);
    HWY_UNROLL(4)
    for (int i = 0; i < shorter; ++i) {
      Lanes<T>& total = tile.totals[holds_factors ? j : i][holds_factors ? i : j];
      total = fma(passing, held[i], total);
    }
  }
}

// In the register tiles below, what lies past the end repeats the last, so that edges need no kernels of their own.

template <class T, int Rows, int Columns>
HWY_NOINLINE void correlate_tile(const PlaneProducts& products, const Planes& bias, int64_t row, int64_t first) {
  using L = Lanes<T>;
  const T* const signal = reinterpret_cast<const T*>(products.signal);
  const int64_t depth = products.depth;
  const T* const weights = reinterpret_cast<const T*>(products.weights) + row * depth;
  const T* at[Columns];
  HWY_UNROLL(6)
  for (int c = 0; c < Columns; ++c) at[c] = signal + products.starts[std::min(first + c, products.vectors - 1)];
  RegisterTile<T, Columns, Rows> tile;
  // Long sums keep their digits if they are taken in blocks.
  constexpr int64_t block = most_additions;
  alignas(64) T earlier[Columns * Rows * L::width];
  if (depth > block) std::fill_n(earlier, Columns * Rows * L::width, T(0));
  for (int64_t k = 0;;) {
    const int64_t end = std::min(k + block, depth);
    tile.clear();
    do {
      const int64_t offset = products.offsets[k];
      add_products(
          tile, [&](int c) HWY_ATTR { return L::load(at[c] + offset); },
          [&](int r) HWY_ATTR { return L::broadcast(weights[r * depth + k]); });
    } while (++k < end);
    if (depth > block) tile.add(earlier, Rows * L::width);
    if (end == depth) break;
    tile.store(earlier, Rows * L::width);
  }
  const Planes biases = bias;
  const Planes results = products.results;
  HWY_UNROLL(4)
  for (int r = 0; r < Rows; ++r) {
    const L addend = L::broadcast(*biases.plane<T>(row + r));
    HWY_UNROLL(6)
    for (int c = 0; c < Columns; ++c) (tile.totals[c][r] + addend).store(results.plane<T>(row + r) + (at[c] - signal));
  }
}

template <class T, int Rows>
HWY_INLINE void correlate_rows(const PlaneProducts& products, const Planes& bias, int64_t row, Prefetcher& prefetcher) {
  constexpr int columns = tile_columns(Rows);
  for (int64_t first = 0; first < products.vectors; first += columns) {
    prefetcher.step();
    const bool few = products.vectors - first <= columns / 2;
    (few ? correlate_tile<T, Rows, columns / 2> : correlate_tile<T, Rows, columns>)(products, bias, row, first);
  }
}

template <class T>
void correlate(const PlaneProducts& products, const Planes& bias) {
  Prefetcher prefetcher(products.upcoming, most_tiles(products.rows, products.vectors));
  int64_t row = 0;
  for (; row + 4 <= products.rows; row += 4) correlate_rows<T, 4>(products, bias, row, prefetcher);
  if (row + 3 == products.rows) correlate_rows<T, 3>(products, bias, row, prefetcher);
  if (row + 2 == products.rows) correlate_rows<T, 2>(products, bias, row, prefetcher);
  if (row + 1 == products.rows) correlate_rows<T, 1>(products, bias, row, prefetcher);
}

template <class T, int Rows>
HWY_NOINLINE void add_gradient_rows(const PlaneProducts& products, int64_t row, Prefetcher& prefetcher) {
  using L = Lanes<T>;
  constexpr int columns = tile_columns(Rows);
  const T* const signal = reinterpret_cast<const T*>(products.signal);
  const int64_t depth = products.depth;
  const T* cotangents[Rows];
  HWY_UNROLL(4)
  for (int r = 0; r < Rows; ++r) cotangents[r] = products.results.plane<T>(row + r);
  for (int64_t first = 0; first < depth; first += columns) {
    prefetcher.step();
    const T* at[columns];
    HWY_UNROLL(6)
    for (int c = 0; c < columns; ++c) at[c] = signal + products.offsets[std::min(first + c, depth - 1)];
    RegisterTile<T, columns, Rows> tile;
    constexpr int64_t count = columns * Rows * L::width;
    alignas(64) T sums[count + 2 * L::width];
    int64_t done = 0;
    do {
      const int64_t* next = products.starts + done;
      const int64_t* const end = products.starts + std::min(done + most_additions, products.vectors);
      tile.clear();
      do {
        const int64_t start = *next;
        add_products(
            tile, [&](int c) HWY_ATTR { return L::load(at[c] + start); },
            [&](int r) HWY_ATTR { return L::load(cotangents[r] + start); });
      } while (++next != end);
      if (done > 0) tile.add(sums, Rows * L::width);
      tile.store(sums, Rows * L::width);
      done += most_additions;
    } while (done < products.vectors);

    // Adding neighbours, level by level, sums the lanes of all totals at once.
    HWY_UNROLL(4)
    for (int64_t left = count; left > columns * Rows; left /= 2) {
      L(0).store(sums + left);
      for (int64_t i = 0; 2 * i < left; i += L::width) {
        auto pairs = load_elements<T, true>(sums, i);
        (pairs.re + pairs.im).store(sums + i);
      }
    }
    T* const weights = reinterpret_cast<T*>(products.weights) + row * depth + first;
    for (int64_t c = 0; c < std::min<int64_t>(columns, depth - first); ++c) {
      for (int r = 0; r < Rows; ++r) weights[r * depth + c] += sums[c * Rows + r];
    }
  }
}

template <class T>
void add_weight_gradient(const PlaneProducts& products) {
  Prefetcher prefetcher(products.upcoming, most_tiles(products.rows, products.depth));
  int64_t row = 0;
  for (; row + 4 <= products.rows; row += 4) add_gradient_rows<T, 4>(products, row, prefetcher);
  if (row + 3 == products.rows) add_gradient_rows<T, 3>(products, row, prefetcher);
  if (row + 2 == products.rows) add_gradient_rows<T, 2>(products, row, prefetcher);
  if (row + 1 == products.rows) add_gradient_rows<T, 1>(products, row, prefetcher);
}

template <class T>
void add(void* HWY_RESTRICT sums, const void* HWY_RESTRICT terms, int64_t count) {
  for (int64_t i = 0; i < count; ++i) static_cast<T*>(sums)[i] += static_cast<const T*>(terms)[i];
}

template <class T>
constexpr DirectKernels table{Lanes<T>::width, move_sheet<T, true>,    move_sheet<T, false>,
                              correlate<T>,    add_weight_gradient<T>, multiply_channels<T>,
                              add<T>};

const DirectKernels* direct_kernels_for(DType arithmetic) { return arithmetic == f64 ? &table<double> : &table<float>; }

}  // namespace
}  // namespace argand::kernels::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace argand::kernels::cpu {

HWY_EXPORT(direct_kernels_for);

const DirectKernels& direct_kernels(DType arithmetic) { return *HWY_DYNAMIC_DISPATCH(direct_kernels_for)(arithmetic); }

}  // namespace argand::kernels::cpu
#endif
