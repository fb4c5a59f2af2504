// This is the GPU's merge sort. One kernel sorts tiles in shared memory, and each launch of another then merges pairs
// of sorted runs. There a block makes one tile of the result, and finds the two pieces that go into it by a search
// along the merge path (Odeh and others, 2012). Within a tile, a key finds its own place by counting the smaller ones
// in the other piece.
#include <argand/kernels/cuda/sort/merge_sort.hpp>
#include <argand/kernels/cuda/support/walk.cuh>

#include <utility>

namespace argand::kernels::cuda {
namespace {

constexpr int keys_per_thread = 4;
constexpr int tile_keys = keys_per_thread * block_threads;

/// Returns how many of `count` sorted keys are smaller than `key`.
template <class Key>
ARGAND_LANE int count_smaller(const Key* sorted, int count, const Key& key) {
  int low = 0;
  while (low < count) {
    const int middle = (low + count) >> 1;
    if (sorted[middle] < key) {
      low = middle + 1;
    } else {
      count = middle;
    }
  }
  return low;
}

/// Lines are cut into runs of 2^run_bits keys. A tile holds one run, or several short lines.
template <class Key>
struct TileSortJob {
  Key* keys;
  int64_t length, runs, tiles;
  Divider runs_in_line;
  int run_bits;
};

template <class Key>
ARGAND_KERNEL tile_sort_kernel(const __grid_constant__ TileSortJob<Key> job) {
  const int run_length = 1 << job.run_bits;
  for (int64_t tile = blockIdx.x; tile < job.tiles; tile += gridDim.x) {
    // A thread keeps its keys, and follows their places within their runs.
    Key keys[keys_per_thread] = {};
    Key* homes[keys_per_thread];
    Key* copies[keys_per_thread];
    int places[keys_per_thread];
    int sizes[keys_per_thread];
#pragma unroll
    for (int i = 0; i < keys_per_thread; ++i) {
      const int slot = i * block_threads + static_cast<int>(threadIdx.x);
      const int64_t run = (tile * tile_keys + slot) >> job.run_bits;
      int64_t line = run;
      const int64_t start = peel(line, job.runs_in_line) << job.run_bits;
      places[i] = slot & (run_length - 1);
      sizes[i] = run < job.runs ? static_cast<int>(std::min<int64_t>(job.length - start, run_length)) : 0;
      homes[i] = job.keys + line * job.length + start;
      copies[i] = shared_array<Key>() + (slot - places[i]);
      if (places[i] < sizes[i]) keys[i] = homes[i][places[i]];
    }
#pragma unroll 1
    for (int width = 1; width < run_length; width *= 2) {
#pragma unroll
      for (int i = 0; i < keys_per_thread; ++i) {
        if (places[i] < sizes[i]) copies[i][places[i]] = keys[i];
      }
      __syncthreads();
#pragma unroll
      for (int i = 0; i < keys_per_thread; ++i) {
        if (places[i] >= sizes[i]) continue;
        const int other = (places[i] & -width) ^ width;
        const int rivals = sizes[i] - other < width ? sizes[i] - other : width;
        places[i] = (places[i] & ~width) + count_smaller(copies[i] + other, rivals, keys[i]);
      }
      __syncthreads();
    }
#pragma unroll
    for (int i = 0; i < keys_per_thread; ++i) {
      if (places[i] < sizes[i]) homes[i][places[i]] = keys[i];
    }
  }
}

template <class Key>
struct RunMergeJob {
  const Key* from;
  Key* to;
  int64_t length, tiles;
  /// Runs start `width` apart. The first `sorted` keys of each are read, and the first `wanted` of a pair are written.
  int64_t width, sorted, wanted;
  Divider tiles_in_pair, pairs_in_line;
};

/// Returns how many of the first `count` keys of the merge of two runs come from the first.
template <class Key>
ARGAND_LANE int64_t merge_path(const Key* a, int64_t a_size, const Key* b, int64_t b_size, int64_t count) {
  int64_t low = std::max<int64_t>(count - b_size, 0);
  int64_t high = std::min(count, a_size);
  while (low < high) {
    const int64_t middle = (low + high) >> 1;
    if (a[middle] < b[count - 1 - middle]) {
      low = middle + 1;
    } else {
      high = middle;
    }
  }
  return low;
}

template <class Key>
ARGAND_KERNEL run_merge_kernel(const __grid_constant__ RunMergeJob<Key> job) {
  auto* splits = shared_array<int64_t>();
  Key* pieces = reinterpret_cast<Key*>(splits + 2);
  const auto thread = static_cast<int>(threadIdx.x);
  for (int64_t tile = blockIdx.x; tile < job.tiles; tile += gridDim.x) {
    int64_t line = tile;
    const int64_t first = peel(line, job.tiles_in_pair) * tile_keys;
    const int64_t start = peel(line, job.pairs_in_line) * 2 * job.width;
    const int64_t a_size = std::min(job.length - start, job.sorted);
    // std::clamp's references would put these numbers in local memory.
    const int64_t after_a = job.length - start - job.width;
    const int64_t b_size = after_a < 0 ? 0 : (after_a < job.sorted ? after_a : int64_t{job.sorted});
    const int64_t left = std::min(a_size + b_size, job.wanted) - first;
    if (left <= 0) continue;
    const auto count = static_cast<int>(std::min(left, int64_t{tile_keys}));
    const Key* a = job.from + line * job.length + start;
    const Key* b = a + job.width;
    if (thread < 2) splits[thread] = merge_path(a, a_size, b, b_size, first + thread * count);
    __syncthreads();
    const int64_t a_first = splits[0];
    const auto from_a = static_cast<int>(splits[1] - a_first);
#pragma unroll 1
    for (int i = thread; i < count; i += block_threads) {
      pieces[i] = i < from_a ? a[a_first + i] : b[first - a_first + i - from_a];
    }
    __syncthreads();
    Key* merged = job.to + line * job.length + start + first;
#pragma unroll 1
    for (int i = thread; i < count; i += block_threads) {
      const Key key = pieces[i];
      const bool is_of_a = i < from_a;
      const int smaller = count_smaller(is_of_a ? pieces + from_a : pieces, is_of_a ? count - from_a : from_a, key);
      merged[(is_of_a ? i : i - from_a) + smaller] = key;
    }
    __syncthreads();
  }
}

}  // namespace

template <class Key>
void merge_sort(Device device, detail::Buffer& keys, int64_t lines, int64_t length, int64_t wanted) {
  using detail::ceil_div;
  if (length == 1) return;
  const int run_length = power_of_two_for(length, tile_keys);
  const int64_t runs_in_line = ceil_div(length, run_length);
  const TileSortJob<Key> tiles{.keys = keys.data<Key>(),
                               .length = length,
                               .runs = lines * runs_in_line,
                               .tiles = ceil_div(lines * runs_in_line * run_length, tile_keys),
                               .runs_in_line = Divider(runs_in_line),
                               .run_bits = std::countr_zero(static_cast<unsigned>(run_length))};
  launch_blocks(device, tile_sort_kernel<Key>, tiles, tiles.tiles, tile_keys * sizeof(Key));
  if (runs_in_line == 1) return;

  detail::Buffer spare(lines * length * static_cast<int64_t>(sizeof(Key)), device);
  for (int64_t width = tile_keys; width < length; width *= 2) {
    const int64_t tiles_in_pair = ceil_div(std::min(2 * width, wanted), tile_keys);
    const int64_t pairs_in_line = ceil_div(length, 2 * width);
    const RunMergeJob<Key> merge{.from = keys.data<Key>(),
                                 .to = spare.data<Key>(),
                                 .length = length,
                                 .tiles = lines * pairs_in_line * tiles_in_pair,
                                 .width = width,
                                 .sorted = std::min(width, wanted),
                                 .wanted = wanted,
                                 .tiles_in_pair = Divider(tiles_in_pair),
                                 .pairs_in_line = Divider(pairs_in_line)};
    launch_blocks(device, run_merge_kernel<Key>, merge, merge.tiles, 2 * sizeof(int64_t) + tile_keys * sizeof(Key));
    std::swap(keys, spare);
  }
}

template void merge_sort<std::uint64_t>(Device, detail::Buffer&, int64_t, int64_t, int64_t);
template void merge_sort<WideKey>(Device, detail::Buffer&, int64_t, int64_t, int64_t);

}  // namespace argand::kernels::cuda
