// This is a direct convolution for small complex problems, which takes one launch for any of its three passes. The
// other implementations take two or three, for their columns and for the weight's layout, and at this size each launch
// costs more than all the products.
//
// The terms of a result are cut into runs along one dimension, in which both factors are evenly spaced. A team of
// threads shares those runs, so that even a few results fill a GPU.
#include <argand/kernels/cuda/conv/conv_prices.hpp>
#include <argand/kernels/cuda/conv/taps.cuh>
#include <argand/kernels/cuda/implementations.hpp>
#include <argand/kernels/cuda/support/team.cuh>
#include <argand/kernels/cuda/vendor/tf32.hpp>
#include <argand/kernels/plan.hpp>

namespace argand::kernels::cuda {
namespace {

using Index = std::int32_t;

/// A longer running sum would lose accuracy.
constexpr int64_t most_terms_per_thread = 64;
constexpr int64_t longest_run = 24;
constexpr int64_t wanted_threads = 1 << 15;

/// The terms of an activation are the taps for each channel of its group. Those of a weight are the output's positions.
Shape terms_of(const ConvProblem& problem) {
  const bool for_weight = problem.computed == ConvOperand::weight;
  Shape shape = for_weight ? problem.output.shape : problem.weight.shape;
  if (problem.computed == ConvOperand::input) shape[1] = shape[0] / problem.groups;
  shape[for_weight ? 1 : 0] = 1;
  return shape;
}

/// Says how the terms are cut: along the channels or the last axis, whichever is longer.
struct Runs {
  explicit Runs(const ConvProblem& problem) : shape(terms_of(problem)) {
    const bool skips_taps = problem.computed == ConvOperand::input && problem.axes[2].stride > 1;
    along_channels = problem.computed != ConvOperand::weight && (skips_taps || shape[1] >= shape[4]);
    int64_t& size = shape[along_channels ? 1 : 4];
    extent = size;
    length = detail::ceil_div(extent, detail::ceil_div(extent, longest_run));
    size = detail::ceil_div(extent, length);
  }

  int64_t count() const { return detail::product(shape); }
  int64_t most_per_thread() const { return most_terms_per_thread / length; }

  Shape shape;
  bool along_channels;
  /// These count the terms along that dimension, and those of a run. The last run may be shorter.
  int64_t extent, length;
};

struct SmallAxis {
  Divisor<Index> stride;
  Index dilation, padding, inputs, outputs;
};

struct SmallConv {
  Field<Index> input, weight, output;
  Bias bias;
  SmallAxis axes[3];
  /// These count the channels of a group.
  Divisor<Index> group_inputs, group_outputs;
  Sites<Index> results, runs;
  Teams teams;
  bool along_channels;
  Index extent, length;
  /// These lead from one term of a run to the next: in the two factors' memory, and along the last axis of the first.
  Index first_step, second_step, position_step;
  /// A sign is -1 for a factor that is conjugated, and else 1.
  float first_sign, second_sign;
};

/// Locates the three elements that one product joins. The weight's sample is its output channel.
struct TermSites {
  Site<Index> input, weight, output;
  /// If false, the product is none of the convolution's. Padding along the last axis is left to be checked.
  bool exists;
};

template <ConvOperand Computed>
ARGAND_LANE TermSites term_sites_of(const SmallConv& job, const Site<Index>& result, const Site<Index>& term) {
  TermSites at{term, term, term, true};
  if constexpr (Computed == ConvOperand::input) {
    at.input = result;
    const Index group = result.channel / job.group_inputs;
    at.weight.channel = result.channel - group * job.group_inputs;
    at.weight.sample = at.output.channel = group * job.group_outputs + term.channel;
    at.output.sample = result.sample;
  } else {
    (Computed == ConvOperand::output ? at.output : at.weight) = result;
    at.weight.sample = at.output.channel = Computed == ConvOperand::output ? result.channel : result.sample;
    at.input.sample = at.output.sample;
    at.input.channel = at.weight.sample / job.group_outputs * job.group_inputs + at.weight.channel;
  }
#pragma unroll
  for (int i = 0; i < 3; ++i) {
    const SmallAxis& axis = job.axes[i];
    const Index shift = at.weight.at[i] * axis.dilation - axis.padding;
    if constexpr (Computed == ConvOperand::input) {
      Index& position = at.output.at[i];
      position = at.input.at[i] - shift;
      if (axis.stride != 1) at.exists = at.exists && position >= 0 && peel(position, axis.stride) == 0;
      at.exists = at.exists && (i == 2 || is_within(position, axis.outputs));
    } else {
      at.input.at[i] = at.output.at[i] * axis.stride + shift;
      at.exists = at.exists && (i == 2 || is_within(at.input.at[i], axis.inputs));
    }
  }
  return at;
}

/// Holds the sums of the products of each part of the first factor with each of the second.
struct PartSums {
  float re_re, re_im, im_re, im_im;
};

template <class Stored, ConvOperand Computed>
ARGAND_LANE void add_run(const SmallConv& job, const Site<Index>& result, Site<Index> term, PartSums& sums) {
  const Index start = (job.along_channels ? term.channel : term.at[2]) * job.length;
  term.channel = job.along_channels ? start : term.channel;
  term.at[2] = job.along_channels ? term.at[2] : start;
  const TermSites at = term_sites_of<Computed>(job, result, term);
  if (!at.exists) return;
  constexpr bool backward = Computed == ConvOperand::input;
  const Field<Index>& first = backward ? job.output : job.input;
  const Field<Index>& second = Computed == ConvOperand::weight ? job.output : job.weight;
  Index in_first = first.offset(backward ? at.output : at.input);
  Index in_second = second.offset(Computed == ConvOperand::weight ? at.output : at.weight);
  Index position = backward ? at.output.at[2] : at.input.at[2];
  const Index positions = backward ? job.axes[2].outputs : job.axes[2].inputs;
#pragma unroll 4
  for (Index left = smaller_of(job.length, job.extent - start); left > 0; --left) {
    // Only the loads are conditional, so that those of several terms can be in flight together.
    const bool is_inside = is_within(position, positions);
    const Complex<float> a = is_inside ? Compact<Stored, true>::load(first, in_first) : Complex<float>{0, 0};
    const Complex<float> b = is_inside ? Compact<Stored, true>::load(second, in_second) : Complex<float>{0, 0};
    sums = {fma(a.re, b.re, sums.re_re), fma(a.re, b.im, sums.re_im), fma(a.im, b.re, sums.im_re),
            fma(a.im, b.im, sums.im_im)};
    in_first += job.first_step;
    in_second += job.second_step;
    position += job.position_step;
  }
}

template <class Stored, ConvOperand Computed>
ARGAND_KERNEL small_conv_kernel(const __grid_constant__ SmallConv job) {
  const Field<Index>& target =
      Computed == ConvOperand::input ? job.input : (Computed == ConvOperand::weight ? job.weight : job.output);
  const Teams& teams = job.teams;
  for (auto start = static_cast<Index>(blockIdx.x * teams.per_block); start < job.results.count;
       start += static_cast<Index>(gridDim.x * teams.per_block)) {
    const bool is_active = start + teams.team() < job.results.count;
    const Site<Index> result = job.results[start + teams.team()];
    PartSums sums{};
#pragma unroll 1
    for (Index run = teams.thread_rank(); is_active && run < job.runs.count; run += teams.size) {
      add_run<Stored, Computed>(job, result, job.runs[run], sums);
    }
    const auto add = [](float a, float b) -> float { return a + b; };
    const Complex<float> sum{teams.merge(sums.re_re - job.first_sign * job.second_sign * sums.im_im, add),
                             teams.merge(job.second_sign * sums.re_im + job.first_sign * sums.im_re, add)};
    if (!is_active || teams.thread_rank() != 0) continue;
    Compact<Stored, true>::store(target, target.offset(result), sum + job.bias.of<Complex<float>>(result.channel));
  }
}

Teams teams_for(const ConvProblem& problem, const Runs& runs) {
  int64_t size = 1;
  const auto could_fill_more = [&] {
    return 2 * size <= std::min(runs.count(), wanted_threads / problem.result().count());
  };
  while (size < block_threads && (runs.count() > size * runs.most_per_thread() || could_fill_more())) size *= 2;
  // Neighbouring threads have neighbouring channels of the result, so their loads are shared or adjacent.
  return Teams::interleaved(static_cast<int>(size));
}

template <class Stored>
void run_in(const ConvProblem& problem, const SmallConv& job) {
  void (*kernel)(SmallConv) = small_conv_kernel<Stored, ConvOperand::output>;
  if (problem.computed == ConvOperand::input) kernel = small_conv_kernel<Stored, ConvOperand::input>;
  if (problem.computed == ConvOperand::weight) kernel = small_conv_kernel<Stored, ConvOperand::weight>;
  launch_blocks(problem.weight.device, kernel, job, detail::ceil_div(job.results.count, job.teams.per_block),
                block_threads * sizeof(float));
}

SmallConv job_for(const ConvProblem& problem) {
  const Runs runs(problem);
  const bool backward = problem.computed == ConvOperand::input;
  const bool for_weight = problem.computed == ConvOperand::weight;
  SmallConv job{};
  job.input = Field<Index>(problem.input);
  job.weight = Field<Index>(problem.weight);
  job.output = Field<Index>(problem.output);
  job.bias = Bias(problem.bias);
  for (int i = 0; i < 3; ++i) {
    const ConvAxis& axis = problem.axes[i];
    job.axes[i] = {Divisor<Index>(axis.stride), static_cast<Index>(axis.dilation), static_cast<Index>(axis.padding),
                   static_cast<Index>(problem.input.shape[2 + i]), static_cast<Index>(problem.output.shape[2 + i])};
  }
  job.group_inputs = Divisor<Index>(problem.weight.shape[1]);
  job.group_outputs = Divisor<Index>(problem.weight.shape[0] / problem.groups);
  job.results = Sites<Index>(problem.result().shape, true);
  job.runs = Sites<Index>(runs.shape, true);
  job.teams = teams_for(problem, runs);
  job.along_channels = runs.along_channels;
  job.extent = static_cast<Index>(runs.extent);
  job.length = static_cast<Index>(runs.length);
  const Field<Index>& first = backward ? job.output : job.input;
  if (runs.along_channels) {
    job.first_step = first.strides[1];
    job.second_step = job.weight.strides[backward ? 0 : 1];
  } else {
    const SmallAxis& last = job.axes[2];
    job.position_step = for_weight ? last.stride.value : (backward ? -last.dilation : last.dilation);
    job.first_step = first.strides[4] * job.position_step;
    job.second_step = (for_weight ? job.output : job.weight).strides[4];
  }
  job.first_sign = problem.conjugated == ConvOperand::input ? -1 : 1;
  job.second_sign = problem.conjugated == ConvOperand::weight || problem.conjugated == ConvOperand::output ? -1 : 1;
  return job;
}

void run(const ConvProblem& problem) {
  const SmallConv job = job_for(problem);
  if (problem.weight.dtype == cf16) return run_in<__half>(problem, job);
  problem.weight.dtype == cbf16 ? run_in<__nv_bfloat16>(problem, job) : run_in<float>(problem, job);
}

/// Whether offsets fit an `Index` even at the padded positions that a run passes.
bool has_small_offsets(const ConvProblem& problem) {
  double reach = 0;
  for (int i = 0; i < 3; ++i) {
    const auto size = [&](const View& view) { return static_cast<double>(view.shape[2 + i]); };
    const auto step = [&](const View& view) { return std::abs(static_cast<double>(view.strides[2 + i])); };
    const ConvAxis& axis = problem.axes[i];
    const double positions = size(problem.input) + (size(problem.output) + 1) * static_cast<double>(axis.stride) +
                             (size(problem.weight) + 1) * static_cast<double>(axis.dilation) +
                             std::abs(static_cast<double>(axis.padding));
    // No run starts outside the other axes.
    reach = std::max(reach, positions * (i == 2 ? std::max({step(problem.input), step(problem.output), 1.0}) : 1));
  }
  return reach <= 1 << 29;
}

bool can_solve(const ConvProblem& problem) {
  const DType dtype = problem.weight.dtype;
  const auto fits = [&](const View& view) {
    const detail::Extent extent(view);
    return view.dtype == dtype && is_compact(view) &&
           std::max<int64_t>(extent.end - extent.begin, view.count()) <= 1 << 30;
  };
  if (!is_complex(dtype) || dtype == cf64 || (problem.bias && real_dtype(problem.bias.dtype) == f64)) return false;
  const Runs runs(problem);
  return fits(problem.input) && fits(problem.weight) && fits(problem.output) && has_small_offsets(problem) &&
         runs.count() <= block_threads * runs.most_per_thread();
}

/// The kernel is priced only while its terms take less time than a launch, and only for layers that would otherwise
/// need columns: those with several taps and channels. A caller who allows TF32 gets the tensor cores at every size.
double cost(const ConvProblem& problem) {
  const double terms = to_double(problem.result().count()) * to_double(detail::product(terms_of(problem)));
  const double seconds = terms * small_term_flops * conv_prices.own_flop;
  const bool has_taps = problem.weight.count() > problem.weight.shape[0] * problem.weight.shape[1];
  const bool is_priced = seconds <= conv_prices.launch && has_taps && !is_depthwise(problem) &&
                         !(problem.weight.dtype == cf32 && may_use_tf32(problem));
  return is_priced ? conv_prices.launch + seconds : unpriced;
}

}  // namespace

Implementation<ConvProblem> small_conv() { return {"small", plan_of<run, cost, can_solve>}; }

}  // namespace argand::kernels::cuda
