// This is the GPU's average and max pooling. This file lays a problem out for the kernels of pool_kernels.cuh. Both
// planes of a complex tensor are pooled in place.
#include <argand/core/allocator.hpp>
#include <argand/kernels/cuda/implementations.hpp>
#include <argand/kernels/cuda/reduce/pool_kernels.cuh>
#include <argand/kernels/pool.hpp>

namespace argand::kernels::cuda {
namespace {

using detail::ceil_div;

/// Windows are shared until there are this many threads. It is a constant, so that all cards give the same bits.
constexpr int64_t wanted_threads = 1 << 20;
/// These make a share worth storing, and the shares worth the launch that merges them.
constexpr int64_t least_terms_per_share = 32;
constexpr int64_t least_shares = 4;

bool is_forward(const PoolProblem& problem) {
  return problem.pooling == Pooling::average || problem.pooling == Pooling::max;
}

/// Returns whether 32 bits hold the positions of windows, with their padding, and the divisors.
bool has_small_windows(const PoolProblem& problem) {
  const auto count = [](int64_t n) { return static_cast<double>(n); };
  double divisor = 1;
  for (int i = 0; i < 3; ++i) {
    const PoolAxis& axis = problem.axes[i];
    const double inputs = count(problem.input.shape[2 + i]);
    const double outputs = count(problem.output.shape[2 + i]);
    const double reach = axis.kernel == 0
                             ? inputs * outputs
                             : inputs + outputs * count(axis.stride) + 2 * count(axis.kernel) * count(axis.dilation);
    divisor *= axis.kernel == 0 ? inputs : count(axis.kernel);
    if (std::max(reach, divisor) > index_limit) return false;
  }
  return true;
}

bool is_compact(const PoolProblem& problem) {
  return cuda::is_compact(problem.input) && cuda::is_compact(problem.output) &&
         (!problem.indices || is_small(problem.indices)) && has_small_windows(problem);
}

bool has_aligned_pairs(const View& view) {
  const auto keeps_pairs = [&](int dim) { return view.shape[dim] == 1 || view.strides[dim] % 2 == 0; };
  return view.strides[4] == 1 && view.shape[4] % 2 == 0 && view.is_aligned(2 * element_size(view.dtype)) &&
         std::ranges::all_of(std::array{0, 1, 2, 3}, keeps_pairs);
}

/// Returns the divisor that all windows along an axis have, or 0.
int64_t common_divisor(const PoolAxis& axis, int64_t inputs, int64_t outputs) {
  if (axis.kernel == 0) return inputs % outputs == 0 ? inputs / outputs : 0;
  const auto is_whole = [&](int64_t position) { return axis.window(position, inputs, outputs).divisor == axis.kernel; };
  return is_whole(0) && is_whole(outputs - 1) ? axis.kernel : 0;
}

template <class Index>
Pool<Index> job_for(const PoolProblem& problem) {
  using Step = Divisor<Index>;
  Pool<Index> job{};
  job.input = Field<Index>(problem.input);
  job.output = Field<Index>(problem.output);
  job.indices = Field<Index>(problem.indices);
  job.common_divisor = problem.pooling == Pooling::average || problem.pooling == Pooling::average_gradient ? 1 : 0;
  for (int i = 0; i < 3; ++i) {
    const PoolAxis& axis = problem.axes[i];
    const int64_t inputs = problem.input.shape[2 + i];
    const int64_t outputs = problem.output.shape[2 + i];
    job.axes[i] = {static_cast<Index>(axis.kernel), Step(axis.stride), Step(axis.dilation),
                   static_cast<Index>(axis.padding), axis.count_padding};
    job.inputs[i] = Step(inputs);
    job.outputs[i] = Step(outputs);
    job.shares_along[i] = Step(1);
    job.common_divisor *= static_cast<Index>(common_divisor(axis, inputs, outputs));
    if (job.first_axis == i && inputs == 1 && outputs == 1 && axis.kernel <= 1) ++job.first_axis;
  }
  // Threads follow the input, which is the larger of the two.
  job.results = Sites<Index>(problem.result().shape, has_channels_innermost(problem.input));
  job.items = job.results.count;
  job.shares = Step(1);
  job.interleaved = Step(job.results.channels_last ? problem.input.shape[1] : 1);
  return job;
}

/// Deals out each window among several threads where that is faster, along the innermost axes first.
template <class Index>
void share_windows(const PoolProblem& problem, Pool<Index>& job) {
  std::array<int64_t, 3> longest{};
  for (int i = 0; i < 3; ++i) {
    const int64_t inputs = problem.input.shape[2 + i];
    const int64_t kernel = problem.axes[i].kernel;
    longest[i] = kernel == 0 ? ceil_div(inputs, problem.output.shape[2 + i]) : std::min(kernel, inputs);
  }
  const int64_t most =
      std::min(wanted_threads / job.results.count, longest[0] * longest[1] * longest[2] / least_terms_per_share);
  if (most < least_shares) return;
  if (job.in_pairs) longest[2] = ceil_div(longest[2], 2);
  int64_t shares = 1;
  for (int i = 2; i >= 0; --i) {
    const int64_t along = std::min(most / shares, longest[i]);
    job.shares_along[i] = Divisor<Index>(along);
    shares *= along;
  }
  job.shares = Divisor<Index>(shares);
  job.items = static_cast<Index>(shares * job.results.count);
}

template <class Access, class State>
void reduce_windows(const PoolProblem& problem, Pool<typename Access::Index> job) {
  const Device device = problem.input.device;
  share_windows(problem, job);
  int64_t shares = job.shares.value;
  const auto states_for = [&](int64_t count) {
    return detail::Buffer(count > 1 ? count * problem.output.count() * int64_t{sizeof(State)} : 0, device);
  };
  detail::Buffer states = states_for(shares);
  job.shares_written = states.data();
  launch(device, pool_kernel<Access, State>, job, job.items);
  while (shares > 1) {
    Pool<int64_t> merging = job_for<int64_t>(problem);
    merging.shares = Divisor<int64_t>(shares);
    shares = ceil_div(shares, merged_shares);
    detail::Buffer merged = states_for(shares);
    merging.items *= shares;
    merging.shares_read = states.data();
    merging.shares_written = merged.data();
    using T = typename Access::T;
    launch(device, pool_merge_kernel<General<T, !std::is_same_v<T, typename Access::Z>>, State>, merging,
           merging.items);
    states = std::move(merged);
  }
}

template <class Access>
void run(const PoolProblem& problem) {
  using Z = typename Access::Z;
  auto job = job_for<typename Access::Index>(problem);
  job.in_pairs = Access::has_pairs && problem.axes[2].dilation == 1 &&
                 has_aligned_pairs(is_forward(problem) ? problem.input : problem.output);
  const Device device = problem.input.device;
  switch (problem.pooling) {
    case Pooling::average: return reduce_windows<Access, Average<Z>>(problem, job);
    case Pooling::max: return reduce_windows<Access, Maximum<typename Access::T, Z>>(problem, job);
    case Pooling::average_gradient: return launch(device, pool_average_gradient_kernel<Access>, job, job.items);
    default: return launch(device, pool_max_gradient_kernel<Access>, job, job.items);
  }
}

PoolProblem samples_of(PoolProblem problem, int64_t first, int64_t count) {
  for (View* view : {&problem.input, &problem.output, &problem.indices}) {
    if (*view) *view = view->slice(0, first, count);
  }
  return problem;
}

}  // namespace

void pool_direct(const PoolProblem& problem) {
  const auto run_with = [&](auto access) { run<decltype(access)>(problem); };
  if (is_compact(problem)) return with_compact_access(problem.input.dtype, run_with);
  if (!is_compact(samples_of(problem, 0, 1))) return with_general_access(problem.input.dtype, run_with);
  const int64_t samples = problem.input.shape[0];
  pool_direct(samples_of(problem, 0, samples / 2));
  pool_direct(samples_of(problem, samples / 2, samples - samples / 2));
}

}  // namespace argand::kernels::cuda
