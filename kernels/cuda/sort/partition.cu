// These kernels sort a mask, which needs only a count and a prefix sum.
#include <argand/core/allocator.hpp>
#include <argand/kernels/cuda/sort/sort.hpp>
#include <argand/kernels/cuda/support/team.cuh>

namespace argand::kernels::cuda {
namespace {

/// The line is cut into chunks, one for each block. The flags that come first in the result are said to *lead*.
struct PartitionJob {
  ARGAND_LANE int leads(int64_t i) const {
    return i < length && (as<std::uint8_t>(flags.data + i * flags.step) != 0) == descending ? 1 : 0;
  }

  LineOperand flags, positions;
  bool descending;
  int64_t length, wanted, chunk_length, chunks;
  /// How many flags of each chunk lead.
  int64_t* counts;
};

struct BlockSums {
  /// The sum over the threads before this one.
  int64_t before;
  int64_t total;
};

/// All threads of the block call this together. It needs a number of shared memory for each warp.
ARGAND_LANE BlockSums block_sums(int64_t term) {
  const auto thread = static_cast<int>(threadIdx.x);
  BlockSums sums{0, term};
#pragma unroll
  for (int distance = 1; distance < warp_threads; distance *= 2) {
    const int64_t other = __shfl_xor_sync(0xFFFFFFFF, sums.total, distance);
    sums = {sums.before + ((thread & distance) != 0 ? other : 0), sums.total + other};
  }
  auto* warps = shared_array<int64_t>();
  if (thread % warp_threads == 0) warps[thread / warp_threads] = sums.total;
  __syncthreads();
  sums.total = 0;
#pragma unroll
  for (int warp = 0; warp < block_threads / warp_threads; ++warp) {
    sums = {sums.before + (warp < thread / warp_threads ? warps[warp] : 0), sums.total + warps[warp]};
  }
  __syncthreads();  // before the next call writes
  return sums;
}

ARGAND_KERNEL partition_count_kernel(const __grid_constant__ PartitionJob job) {
  for (int64_t chunk = blockIdx.x; chunk < job.chunks; chunk += gridDim.x) {
    int64_t count = 0;
    for (int64_t i = threadIdx.x; i < job.chunk_length; i += block_threads) {
      count += job.leads(chunk * job.chunk_length + i);
    }
    count = block_sums(count).total;
    if (threadIdx.x == 0) job.counts[chunk] = count;
  }
}

ARGAND_KERNEL partition_kernel(const __grid_constant__ PartitionJob job) {
  for (int64_t chunk = blockIdx.x; chunk < job.chunks; chunk += gridDim.x) {
    int64_t earlier = 0;
    int64_t all = 0;
#pragma unroll 1
    for (int64_t other = threadIdx.x; other < job.chunks; other += block_threads) {
      earlier += other < chunk ? job.counts[other] : 0;
      all += job.counts[other];
    }
    earlier = block_sums(earlier).total;
    all = block_sums(all).total;
#pragma unroll 1
    for (int64_t start = 0; start < job.chunk_length; start += block_threads) {
      const int64_t i = chunk * job.chunk_length + start + threadIdx.x;
      const int leads = job.leads(i);
      const BlockSums sums = block_sums(leads);
      const int64_t rank = leads != 0 ? earlier + sums.before : all + i - earlier - sums.before;
      if (i < job.length && rank < job.wanted) as<int64_t>(job.positions.data + rank * job.positions.step) = i;
      earlier += sums.total;
    }
  }
}

}  // namespace

void partition_line(const SortProblem& problem) {
  // Every block adds up the counts of all chunks, so there must be few.
  constexpr int64_t most_chunks = 2048;
  constexpr int64_t least_chunk = 4 * block_threads;
  const Device device = problem.input.device;
  const int64_t length = problem.length();
  const int64_t chunk_length =
      detail::round_up(std::max(detail::ceil_div(length, most_chunks), std::min(length, least_chunk)), block_threads);
  const int64_t chunks = detail::ceil_div(length, chunk_length);
  const detail::Buffer counts(chunks * element_size(i64), device);
  const PartitionJob job{.flags = {problem.input, problem.dim},
                         .positions = {problem.output, problem.dim},
                         .descending = problem.descending,
                         .length = length,
                         .wanted = problem.wanted(),
                         .chunk_length = chunk_length,
                         .chunks = chunks,
                         .counts = counts.data<int64_t>()};
  for (const auto kernel : {partition_count_kernel, partition_kernel}) {
    launch_blocks(device, kernel, job, chunks, block_threads / warp_threads * sizeof(int64_t));
  }
}

}  // namespace argand::kernels::cuda
