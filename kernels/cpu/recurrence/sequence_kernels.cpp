#include <argand/kernels/cpu/recurrence/sequence_kernels.hpp>
#include <argand/kernels/long_sums.hpp>

#include <algorithm>
#include <array>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "argand/kernels/cpu/recurrence/sequence_kernels.cpp"
#include <hwy/foreach_target.h>

#include <argand/kernels/cpu/gemm/micro_kernel-inl.hpp>
#include <argand/kernels/cpu/recurrence/fused_cells-inl.hpp>

HWY_BEFORE_NAMESPACE();
namespace argand::kernels::cpu::HWY_NAMESPACE {
namespace {

constexpr int tallest_tile = 6;

/// Computes a column of register tiles, from the vector `first` on.
template <class T, int Rows, int Vectors>
HWY_NOINLINE void multiply_tiles(const VectorProduct<T>& product, Range rows, int64_t first) {
  using L = Lanes<T>;
  const VectorMatrix<const T> right = product.right.from(0, first);
  const int64_t depth_step = product.depth_step;
  for (int64_t row = rows.begin; row < rows.end; row += Rows) {
    const T* left[Rows];
    HWY_UNROLL(6)
    for (int r = 0; r < Rows; ++r) left[r] = product.left + (row + r) * product.row_step;
    RegisterTile<T, Rows, Vectors> tile;
    tile.clear();
    int64_t offset = 0;
    HWY_UNROLL(2)
    for (int64_t k = 0, end = product.depth * right.row_step; offset != end;
         offset += right.row_step, k += depth_step) {
      L factors[Vectors];
      HWY_UNROLL(4)
      for (int v = 0; v < Vectors; ++v) factors[v] = L::load(right.data + v * right.vector_step + offset);
      tile.add_products(left, k, factors);
    }
    if (const VectorMatrix<const T> addend = product.addend.from(row, first); addend.data != nullptr) {
      tile.for_each([&](L& total, int r, int64_t column) HWY_ATTR {
        total = total + L::load(addend.data + r * addend.row_step + column / L::width * addend.vector_step);
      });
    }
    const VectorMatrix<T> result = product.result.from(row, first);
    tile.for_each([&](L& total, int r, int64_t column) HWY_ATTR {
      total.store(result.data + r * result.row_step + column / L::width * result.vector_step);
    });
  }
}

/// Takes columns of this width while they fit. The rows are shared out evenly among tiles of at most `Tallest`.
template <class T, int Vectors, int Tallest>
void multiply_columns(const VectorProduct<T>& product, Range& vectors) {
  if (vectors.size() < Vectors) return;
  static constexpr auto by_height = []<int... Less>(std::integer_sequence<int, Less...>) {
    return std::array{multiply_tiles<T, Less + 1, Vectors>...};
  }(std::make_integer_sequence<int, Tallest>());
  const int64_t tiles = detail::ceil_div(product.rows, Tallest);
  const int64_t height = product.rows / tiles;
  const int64_t taller_rows = product.rows % tiles * (height + 1);
  for (; vectors.size() >= Vectors; vectors.begin += Vectors) {
    if (taller_rows > 0) by_height[height](product, {0, taller_rows}, vectors.begin);
    by_height[height - 1](product, {taller_rows, product.rows}, vectors.begin);
  }
}

/// Few rows take wider tiles, so that there are enough sums to hide the latency of a multiply-add.
template <class T>
void multiply_run(const VectorProduct<T>& product, Range vectors) {
  constexpr int tallest_of_four = vector_registers == 32 ? tallest_tile : 2;
  if (vector_registers == 32 || product.rows <= 2) multiply_columns<T, 4, tallest_of_four>(product, vectors);
  multiply_columns<T, 2, tallest_tile>(product, vectors);
  multiply_columns<T, 1, tallest_tile>(product, vectors);
}

template <class T>
void multiply_vectors(const VectorProduct<T>& product, Range vectors) {
  if (product.depth <= most_additions) return multiply_run(product, vectors);
  const int64_t length = detail::ceil_div(product.depth, detail::ceil_div(product.depth, most_additions));
  VectorProduct<T> run = product;
  for (int64_t done = 0; done < product.depth; done += length) {
    run.depth = std::min(length, product.depth - done);
    run.left = product.left + done * product.depth_step;
    run.right = product.right.from(done, 0);
    multiply_run(run, vectors);
    run.addend = {product.result.data, product.result.row_step, product.result.vector_step};
  }
}

template <class T>
constexpr SequenceKernels<T> sequence_table{.lanes = Lanes<T>::width,
                                            .cell_width = fused_cells::CellLanes<T>::width,
                                            .multiply = multiply_vectors<T>,
                                            .cells = fused_cells::cells_for<T>};

const SequenceKernels<float>* single_kernels() { return &sequence_table<float>; }
const SequenceKernels<double>* double_kernels() { return &sequence_table<double>; }

}  // namespace
}  // namespace argand::kernels::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace argand::kernels::cpu {

HWY_EXPORT(single_kernels);
HWY_EXPORT(double_kernels);

template <>
const SequenceKernels<float>& sequence_kernels() {
  return *HWY_DYNAMIC_DISPATCH(single_kernels)();
}
template <>
const SequenceKernels<double>& sequence_kernels() {
  return *HWY_DYNAMIC_DISPATCH(double_kernels)();
}

}  // namespace argand::kernels::cpu
#endif
