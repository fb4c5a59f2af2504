// These helpers let one launch work on many dense tensors, from a table among the kernel's parameters.
//
// Each tensor is cut into chunks, and a warp takes one chunk at a time. So all its lanes read the same entry of the
// table, and a small tensor occupies a warp rather than a block.
#pragma once

#include <argand/kernels/cuda/support/numbers.cuh>

namespace argand::kernels::cuda {

/// The parameters of a kernel may take this much, on every card and release of CUDA.
inline constexpr std::size_t parameter_bytes = 4096;

inline constexpr int chunk_lanes = 32;
inline constexpr int chunks_per_block = block_threads / chunk_lanes;

/// A lane loads this many real numbers at once. The count is even, so they hold whole complex numbers.
template <class T>
inline constexpr int lane_numbers = pack_bytes / sizeof(T);

/// A table of at most `Bytes`, for arithmetic in T. An entry's `count` is that of its real numbers, and a chunk has
/// `Rounds` packs for each lane.
template <class T, class Entry, int Rounds, std::size_t Bytes>
struct TensorTable {
  static constexpr int capacity = (Bytes - 2 * sizeof(int)) / (sizeof(Entry) + sizeof(int));
  static constexpr int rounds = Rounds;
  static constexpr int round_numbers = chunk_lanes * lane_numbers<T>;
  static constexpr int chunk_numbers = Rounds * round_numbers;

  bool is_full() const { return size == capacity; }
  void add(const Entry& entry) {
    entries[size] = entry;
    first_chunks[size++] = chunks;
    chunks += static_cast<int>(detail::ceil_div(entry.count, chunk_numbers));
  }
  int64_t blocks() const { return detail::ceil_div(chunks, chunks_per_block); }

  /// Calls `visit(entry, first)` for each chunk of this warp. `first` is where this lane's first pack starts.
  template <class Visit>
  ARGAND_LANE void for_each_chunk(const Visit& visit) const {
    const int lane = static_cast<int>(threadIdx.x % chunk_lanes);
    int index = 0;
#pragma unroll 1
    for (int chunk = static_cast<int>(blockIdx.x * chunks_per_block + threadIdx.x / chunk_lanes); chunk < chunks;
         chunk += static_cast<int>(gridDim.x * chunks_per_block)) {
      for (int end = size; end - index > 1;) {
        const int middle = (index + end) >> 1;
        const bool is_later = first_chunks[middle] <= chunk;
        index = is_later ? middle : index;
        end = is_later ? end : middle;
      }
      visit(entries[index], int64_t{chunk - first_chunks[index]} * chunk_numbers + lane * lane_numbers<T>);
    }
  }

  Entry entries[capacity];
  int first_chunks[capacity];
  int size;
  int chunks;
};

/// Returns how many of the N numbers from `first` on exist.
template <int N>
ARGAND_LANE int numbers_left(int64_t count, int64_t first) {
  return count - first >= N ? N : (count > first ? static_cast<int>(count - first) : 0);
}

/// This type moves 4, 8 or 16 bytes in one access.
template <std::size_t Bytes>
using AccessOf = std::conditional_t<Bytes == 16, uint4, std::conditional_t<Bytes == 8, uint2, unsigned>>;

// These move N adjacent numbers of an array. If `Whole`, all exist and are aligned, and they move in one access.
// Otherwise the first `valid` move one by one, and the others read as zeros.

template <bool Whole, class Stored, class T, int N>
ARGAND_LANE void read_adjacent(const Stored* from, int valid, T (&numbers)[N]) {
  if constexpr (Whole) {
    Stored stored[N];
    const auto bits = *reinterpret_cast<const AccessOf<sizeof(stored)>*>(from);
    memcpy(static_cast<void*>(stored), &bits, sizeof(stored));
#pragma unroll
    for (int i = 0; i < N; ++i) numbers[i] = widen(stored[i]);
  } else {
#pragma unroll
    for (int i = 0; i < N; ++i) numbers[i] = i < valid ? static_cast<T>(widen(from[i])) : T(0);
  }
}

template <bool Whole, class Stored, class T, int N>
ARGAND_LANE void write_adjacent(Stored* to, int valid, const T (&numbers)[N]) {
  Stored stored[N];
#pragma unroll
  for (int i = 0; i < N; ++i) stored[i] = narrow<Stored>(numbers[i]);
  if constexpr (Whole) {
    AccessOf<sizeof(stored)> bits;
    memcpy(&bits, stored, sizeof(stored));
    // The cache policy is the default. nvcc would split a plain store, to share its parts with the other case.
    __stwb(reinterpret_cast<decltype(bits)*>(to), bits);
  } else {
#pragma unroll
    for (int i = 0; i < N; ++i) {
      if (i < valid) to[i] = stored[i];
    }
  }
}

/// Reads from an array of any floating dtype that T holds exactly.
template <bool Whole, class T, int N>
ARGAND_LANE void read_adjacent(const void* array, DType part, int64_t first, int valid, T (&numbers)[N]) {
  if (part == f16) return read_adjacent<Whole>(static_cast<const __half*>(array) + first, valid, numbers);
  if (part == bf16) return read_adjacent<Whole>(static_cast<const __nv_bfloat16*>(array) + first, valid, numbers);
  if constexpr (std::is_same_v<T, double>) {
    if (part == f32) return read_adjacent<Whole>(static_cast<const float*>(array) + first, valid, numbers);
  }
  read_adjacent<Whole>(static_cast<const T*>(array) + first, valid, numbers);
}

/// Merges the running norms of a block's threads in a fixed tree, and gives each thread the result. It takes a slot of
/// shared memory for each thread, and may be called once in a kernel.
template <class Running>
ARGAND_LANE Running merged_in_block(Running mine) {
  Running* const slots = shared_array<Running>();
  const int thread = static_cast<int>(threadIdx.x);
  // A slot is written once, by a thread that then retires.
  for (int half = block_threads / 2; half > 0; half /= 2) {
    if (thread >= half && thread < 2 * half) slots[thread] = mine;
    __syncthreads();
    if (thread < half) mine.merge(slots[thread + half]);
  }
  if (thread == 0) slots[0] = mine;
  __syncthreads();
  return slots[0];
}

}  // namespace argand::kernels::cuda
