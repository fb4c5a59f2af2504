// These are block-wide reductions, which sum in a fixed order. All threads of the block must call them, and may reuse
// `scratch` afterwards.
#pragma once

#include <argand/kernels/cuda/runtime/launch.cuh>

namespace argand::kernels::cuda {

inline constexpr int block_bits = 8;
static_assert(1 << block_bits == block_threads);

ARGAND_LANE int thread_number() { return static_cast<int>(threadIdx.x); }

/// Adds the values of the threads whose `place` is the same modulo `width`, a power of two. The places are the numbers
/// of the threads in any order, and `scratch` has room for a value from each.
template <class Value>
ARGAND_LANE Value fold_block(Value value, int place, int width, void* scratch) {
  auto* values = static_cast<Value*>(scratch);
  values[place] = value;
  __syncthreads();
  for (int half = block_threads / 2; half >= width; half /= 2) {
    if (place < half) values[place] = value = value + values[place + half];
    __syncthreads();
  }
  value = values[place & (width - 1)];
  __syncthreads();
  return value;
}

/// Calls `emit(column, sum)` in one thread for each column, with the sum of `term(column, row)` over the rows.
template <class Value, class Term, class Emit>
ARGAND_LANE void sum_columns(int columns, int rows, void* scratch, Term term, Emit emit) {
  int bits = 0;
  while (bits < block_bits && 1 << bits < columns) ++bits;
  const int width = 1 << bits;
  for (int first = 0; first < columns; first += width) {
    const int column = first + (thread_number() & (width - 1));
    Value sum{};
    if (column < columns) {
#pragma unroll 4
      for (int row = thread_number() >> bits; row < rows; row += block_threads >> bits) sum = sum + term(column, row);
    }
    sum = fold_block(sum, thread_number(), width, scratch);
    if (thread_number() < width && column < columns) emit(column, sum);
  }
}

ARGAND_LANE bool any_in_block(bool condition, void* scratch) {
  int* flag = static_cast<int*>(scratch);
  if (thread_number() == 0) *flag = 0;
  __syncthreads();
  if (condition) atomicMax(flag, 1);
  __syncthreads();
  const bool any = *flag != 0;
  __syncthreads();
  return any;
}

}  // namespace argand::kernels::cuda
