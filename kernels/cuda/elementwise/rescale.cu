// These kernels unscale or clip many gradients in one launch, from a table of them (reduce/gradient_table.cuh), and
// update the loss scale in another.
#include <argand/kernels/cuda/elementwise/rescale.hpp>
#include <argand/kernels/cuda/reduce/gradient_table.cuh>

namespace argand::kernels::cuda {

#include <argand/kernels/math/loss_scaling.inl>

namespace {

template <class T>
struct Unscaling {
  GradientTable<T> table;
  const float* scale;
  /// The peak is held as the bits of an f32.
  unsigned* peak;
};

template <class T>
ARGAND_KERNEL unscale_kernel(const __grid_constant__ Unscaling<T> job) {
  const T scale = *job.scale;
  auto largest = LargestNorm<T>::none();
  job.table.for_each_chunk([&](const GradientEntry& entry, int64_t first) -> void {
    GradientChunk<T> chunk(entry, first);
    // The quotients are searched, since they overflow if the scale is small enough.
    const T divisor = entry.output != nullptr ? scale : T(1);
    chunk.for_each_pair([&](T& a, T& b) -> void {
      a = a / divisor;
      b = b / divisor;
      largest.add(a);
      largest.add(b);
    });
    if (entry.output != nullptr) chunk.store();
  });
  largest = merged_in_block(largest);
  if (threadIdx.x == 0) atomicMax(job.peak, __float_as_uint(scaled_peak(largest.value(), scale)));
}

template <class T>
struct NormClipping {
  GradientTable<T> table;
  const T* norms;
  Clipping<T> clipping;
};

template <class T>
ARGAND_KERNEL clip_to_norm_kernel(const __grid_constant__ NormClipping<T> job) {
  job.clipping.apply(job.table, job.norms[0], job.norms[1]);
}

template <class T>
struct ValueClipping {
  GradientTable<T> table;
  ClipModulus<T> formula;
};

template <class T>
ARGAND_KERNEL clip_to_value_kernel(const __grid_constant__ ValueClipping<T> job) {
  job.table.for_each_chunk([&](const GradientEntry& entry, int64_t first) -> void {
    GradientChunk<T> chunk(entry, first);
    chunk.for_each_pair([&](T& a, T& b) -> void {
      const Complex<T> clipped = entry.is_complex ? job.formula.value(Complex<T>{a, b})
                                                  : Complex<T>{job.formula.value(a), job.formula.value(b)};
      a = clipped.re;
      b = clipped.im;
    });
    chunk.store();
  });
}

template <class T>
void rescale_table(const RescaleProblem& problem, const GradientTable<T>& table) {
  const Device device = problem.inputs.front()->device;
  if (problem.kind == Rescaling::unscale) {
    const Unscaling<T> job{table, reinterpret_cast<const float*>(problem.operand->data),
                           reinterpret_cast<unsigned*>(problem.peak->data)};
    // Each block ends with a tree of merges, so there are no more than fill a GPU a few times.
    launch_blocks(device, unscale_kernel<T>, job, std::min<int64_t>(table.blocks(), 4096),
                  block_threads * sizeof(LargestNorm<T>));
  } else if (problem.kind == Rescaling::clip_to_norm) {
    const NormClipping<T> job{table, reinterpret_cast<const T*>(problem.operand->data),
                              Clipping<T>(problem.norm_limit)};
    launch_blocks(device, clip_to_norm_kernel<T>, job, table.blocks());
  } else {
    const ValueClipping<T> job{table, {{}, static_cast<T>(problem.largest_modulus)}};
    launch_blocks(device, clip_to_value_kernel<T>, job, table.blocks());
  }
}

template <class T>
std::vector<GradientTable<T>> tables_in(const RescaleProblem& problem) {
  const bool all_in_doubles = problem.operand != nullptr && problem.operand->dtype == f64;
  return gradient_tables<T>(problem.inputs, problem.outputs, [&](DType dtype) {
    return (all_in_doubles || real_dtype(dtype) == f64) == std::is_same_v<T, double>;
  });
}

struct ScaleUpdate {
  LossScaleRule rule;
  float* scale;
  int64_t* clean_iterations;
  float* peaks;
  int64_t peak_count;
};

ARGAND_KERNEL loss_scale_kernel(const __grid_constant__ ScaleUpdate job) {
  if (threadIdx.x == 0) end_iteration(job.rule, *job.scale, *job.clean_iterations, job.peaks, job.peak_count);
}

}  // namespace

void rescale_packs(const RescaleProblem& problem) {
  const auto in_floats = tables_in<float>(problem);
  const auto in_doubles = tables_in<double>(problem);
  for (const auto& table : in_floats) rescale_table<float>(problem, table);
  for (const auto& table : in_doubles) rescale_table<double>(problem, table);
}

void update_scale(const LossScaleProblem& problem) {
  const ScaleUpdate job{problem.rule, reinterpret_cast<float*>(problem.scale.data),
                        reinterpret_cast<int64_t*>(problem.clean_iterations.data),
                        reinterpret_cast<float*>(problem.peaks.data), problem.peaks.count()};
  launch_blocks(problem.scale.device, loss_scale_kernel, job, 1);
}

}  // namespace argand::kernels::cuda
