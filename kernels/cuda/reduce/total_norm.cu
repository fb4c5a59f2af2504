// This is the GPU's norm of several arrays, fused with their clipping. A first launch leaves a running norm for each
// block. In a second, every block merges those for itself and then clips its chunks, which spares a launch in between.
// Few chunks take one launch of one block for both. The order of the merges depends on the sizes alone, so results
// repeat bit for bit.
#include <argand/core/allocator.hpp>
#include <argand/kernels/cuda/implementations.hpp>
#include <argand/kernels/cuda/reduce/gradient_table.cuh>
#include <argand/kernels/cuda/runtime/launch.hpp>

namespace argand::kernels::cuda {
namespace {

template <class Running, class T>
struct Measurement {
  GradientTable<T> table;
  /// If there are any, the norm is merged from these rather than measured.
  const Running* shares;
  int share_count;
  /// Either each block leaves its share, or the first writes the two results. Both may be null.
  Running* new_shares;
  T* output;
  bool couples_parts;
  bool clips;
  Clipping<T> clipping;
};

template <class Running, class T>
ARGAND_KERNEL total_norm_kernel(const __grid_constant__ Measurement<Running, T> job) {
  static_assert(sizeof(job) <= parameter_bytes);
  Running norm = Running::none();
  if (job.shares != nullptr) {
    for (int i = static_cast<int>(threadIdx.x); i < job.share_count; i += block_threads) norm.merge(job.shares[i]);
  } else {
    job.table.for_each_chunk([&](const GradientEntry& entry, int64_t first) -> void {
      Running share = Running::none();
      GradientChunk<T>(entry, first).for_each_pair([&](T a, T b) -> void {
        if (job.couples_parts && entry.is_complex) return share.add(Complex<T>{a, b});
        share.add(a);
        share.add(b);
      });
      norm.merge(share);
    });
  }
  norm = merged_in_block(norm);
  if (job.new_shares != nullptr) {
    if (threadIdx.x == 0) job.new_shares[blockIdx.x] = norm;
    return;
  }
  const T value = norm.value();
  const T reduced = reduced_norm(value, norm.reduced());
  if (job.output != nullptr && first_item() == 0) {
    job.output[0] = value;
    job.output[1] = reduced;
  }
  if (job.clips) job.clipping.apply(job.table, value, reduced);
}

/// Up to here, a second chunk for each warp is expected to cost less than a second launch.
constexpr int most_chunks_for_one_block = 2 * chunks_per_block;

/// Returns enough blocks to fill a GPU, and few enough for each to merge their shares.
template <class T>
int64_t blocks_for(const GradientTable<T>& table) {
  return std::min<int64_t>({table.blocks(), 1024, most_blocks});
}

template <class Running, class T>
void measure_all(const TotalNormProblem& problem) {
  const Device device = problem.output.device;
  const auto tables = gradient_tables<T>(problem.inputs, problem.clipped, [](DType) { return true; });
  Measurement<Running, T> job{};
  job.couples_parts = problem.norm == Norm::largest_modulus;
  job.clips = !problem.clipped.empty();
  job.clipping = Clipping<T>(problem.limit);
  job.output = reinterpret_cast<T*>(problem.output.data);
  const auto run = [&](const GradientTable<T>& table, int64_t blocks) {
    job.table = table;
    launch_blocks(device, total_norm_kernel<Running, T>, job, blocks, block_threads * sizeof(Running));
  };
  if (tables.size() == 1 && tables.front().chunks <= most_chunks_for_one_block) return run(tables.front(), 1);

  for (const GradientTable<T>& table : tables) job.share_count += static_cast<int>(blocks_for(table));
  const detail::Buffer shares(job.share_count * int64_t{sizeof(Running)}, device);
  job.new_shares = shares.data<Running>();
  for (const GradientTable<T>& table : tables) {
    run(table, blocks_for(table));
    job.new_shares += blocks_for(table);
  }
  job.new_shares = nullptr;
  job.shares = shares.data<Running>();
  if (!job.clips) return run(tables.front(), 1);
  for (const GradientTable<T>& table : tables) {
    run(table, blocks_for(table));
    job.output = nullptr;
  }
}

template <class T>
void total_norm_in(const TotalNormProblem& problem) {
  if (problem.norm == Norm::euclidean) return measure_all<EuclideanNorm<T>, T>(problem);
  measure_all<LargestNorm<T>, T>(problem);
}

}  // namespace

void total_norm_tree(const TotalNormProblem& problem) {
  problem.output.dtype == f64 ? total_norm_in<double>(problem) : total_norm_in<float>(problem);
}

}  // namespace argand::kernels::cuda
