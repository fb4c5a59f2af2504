// This is the GPU's depthwise convolution, in which each group has one input or one output channel. It is a direct
// convolution, since there is no matrix to multiply. This file lays a problem out for the kernels of
// depthwise_kernels.cuh, which take channels-last activations of one precision, in pieces that 32-bit indices reach.
#include <argand/kernels/conv/conv_pieces.hpp>
#include <argand/kernels/cuda/conv/depthwise_kernels.cuh>
#include <argand/kernels/cuda/implementations.hpp>
#include <argand/kernels/elementwise.hpp>
#include <argand/kernels/reduce.hpp>
#include <argand/kernels/staging.hpp>

#include <numeric>
#include <optional>

namespace argand::kernels::cuda {
namespace {

using detail::ceil_div;
using detail::with_domain;

/// A weight gradient needs enough threads to fill a card, each with enough positions to be worth its partial sums.
constexpr int64_t wanted_depthwise_threads = 1 << 18;
constexpr int64_t least_positions_per_share = 96;

const View& stripped_of(const ConvProblem& problem) {
  return problem.computed == ConvOperand::input ? problem.input : problem.output;
}

/// Says how strips lie along one axis.
struct StripAxis {
  StripAxis(const ConvProblem& problem, int axis) {
    const auto [stride, dilation, padding] = problem.axes[axis];
    const int64_t taps = problem.weight.shape[2 + axis];
    size = stripped_of(problem).shape[2 + axis];
    tap_spacing = stride / std::gcd(stride, dilation);
    spacing = tap_spacing * dilation / stride;
    source_spacing = tap_spacing * dilation;
    if (problem.computed == ConvOperand::input) std::swap(spacing, source_spacing);
    phases = std::min(tap_spacing, taps);
    chunks = ceil_div(taps, tap_spacing * chunk_taps);
  }

  /// Returns how many strips or segments of this length a line has.
  int64_t count(int64_t length) const {
    const int64_t block = spacing * length;
    return size / block * spacing + std::min(size % block, spacing);
  }

  int64_t size, tap_spacing, spacing, source_spacing, phases;
  /// The number of chunks of taps in the longest phase.
  int64_t chunks;
};

/// Returns the order of the dimensions that puts last the axis whose strips take the fewest instructions.
Shape strip_order(const ConvProblem& problem) {
  const auto cost = [&](int axis) {
    const StripAxis along(problem, axis);
    const auto count = [](int64_t n) { return static_cast<double>(n); };
    const double taps = count(problem.weight.shape[2 + axis]);
    // Loading a run costs about as much as two taps.
    return count(along.count(strip_length)) / count(along.size) * (1 + 2 * count(along.phases * along.chunks) / taps);
  };
  int best = 2;
  for (const int axis : {1, 0}) best = cost(axis) < cost(best) ? axis : best;
  Shape order = detail::erased(detail::row_major_order(5), 2 + best);
  order.push_back(2 + best);
  return order;
}

ConvProblem with_strips_last(const ConvProblem& problem) {
  const Shape order = strip_order(problem);
  ConvProblem turned = problem;
  for (View* view : {&turned.input, &turned.weight, &turned.output}) *view = view->permute(order);
  for (int axis = 0; axis < 3; ++axis) turned.axes[axis] = problem.axes[order[2 + axis] - 2];
  return turned;
}

Line line_of(const View& view, int64_t spacing) {
  const int64_t step = spacing * Field<int>(view).strides[4] * element_size(view.dtype);
  const int64_t whole_starts = std::max<int64_t>(view.shape[4] - (strip_length - 1) * spacing, 0);
  return {static_cast<int>(view.shape[4]), static_cast<int>(spacing), static_cast<int>(whole_starts), step,
          strip_length * step};
}

void lay_out(Sliding& job, const ConvProblem& piece, int64_t channels) {
  const View& stripped = stripped_of(piece);
  const View& source = piece.computed == ConvOperand::input ? piece.output : piece.input;
  const StripAxis along(piece, 2);
  const int64_t per_line = along.count(piece.computed == ConvOperand::weight ? segment_length : strip_length);
  job.source = Field<int>(source);
  job.stripped = Field<int>(stripped);
  job.source_line = line_of(source, along.source_spacing);
  job.strip_line = line_of(stripped, along.spacing);
  job.strips = {{Divisor<int>(stripped.shape[2]), Divisor<int>(stripped.shape[3])},
                Divisor<int>(per_line),
                Divisor<int>(along.spacing),
                static_cast<int>(stripped.shape[0] * stripped.shape[2] * stripped.shape[3] * per_line)};
  job.tap_spacing = Divisor<int>(along.tap_spacing);
  job.channels = Divisor<int>(channels);
  for (int axis = 0; axis < 3; ++axis) job.taps[axis] = Taps<int>(piece, axis);
}

/// `Kernels<Stored>::all` has a kernel for each domain of two operands.
template <template <class> class Kernels, class Job>
void run_depthwise(const Job& job, const View& first, const View& second) {
  with_stored_type(first.dtype, [&](auto number) {
    const int domains = (is_complex(first.dtype) ? 2 : 0) + (is_complex(second.dtype) ? 1 : 0);
    launch(first.device, Kernels<decltype(number)>::all[domains], job, job.items);
  });
}

template <class S>
struct ActivationKernels {
  static constexpr std::array all = {depthwise_kernel<S, false, false>, depthwise_kernel<S, false, true>,
                                     depthwise_kernel<S, true, false>, depthwise_kernel<S, true, true>};
};

template <class S>
struct WeightKernels {
  static constexpr std::array all = {depthwise_weight_kernel<S, false, false>, depthwise_weight_kernel<S, false, true>,
                                     depthwise_weight_kernel<S, true, false>, depthwise_weight_kernel<S, true, true>};
};

class DepthwiseConv {
 public:
  explicit DepthwiseConv(const ConvProblem& problem)
      : problem_(with_strips_last(problem)), order_(detail::channels_last_order(5)) {
    const DType input = real_dtype(problem.input.dtype);
    const DType output = real_dtype(problem.output.dtype);
    const bool doubles = input == f64 || output == f64 || real_dtype(problem.weight.dtype) == f64;
    arithmetic_ = doubles ? f64 : f32;
    const DType stored = !doubles && input == output ? input : arithmetic_;
    // A result has the domain of the products.
    bool complex_input = is_complex(problem.input.dtype);
    bool complex_output = is_complex(problem.output.dtype);
    const bool complex_weight = is_complex(problem.weight.dtype);
    if (problem.computed == ConvOperand::input) complex_input = complex_output || complex_weight;
    if (problem.computed == ConvOperand::output) complex_output = complex_input || complex_weight;
    if (problem.computed == ConvOperand::weight && complex_weight && !complex_input) complex_output = true;
    input_dtype_ = with_domain(stored, complex_input);
    output_dtype_ = with_domain(stored, complex_output);

    // A staged activation is dense, with the spatial axes in their first order.
    const Shape turn = strip_order(problem);
    for (int dim = 2; dim < 5; ++dim) order_[turn[dim] - 1] = dim;

    const bool ready =
        suits_channel_threads(problem.input, input_dtype_) && suits_channel_threads(problem.output, output_dtype_);
    const int64_t bytes = element_size(with_domain(stored, complex_input || complex_output));
    const int64_t budget = ready ? most_index / 2 : std::min(most_index / 2, piece_bytes / bytes);
    const int64_t pieces = ceil_div(problem.input.count() + problem.output.count(), std::max<int64_t>(budget, 1));
    most_positions_ = stripped_of(problem).count() / stripped_of(problem).shape[1] / pieces;
  }

  /// Returns false if even the pieces are too large, as with billions of channels or taps that lie far apart.
  bool usable() const {
    bool good = problem_.weight.count() <= index_limit / chunk_taps;
    for_each_piece(problem_, cut(), most_positions_, [&](const ConvProblem& piece) {
      good = good && has_small_positions(piece, segment_length + run_length) &&
             std::max(piece.input.count(), piece.output.count()) <= index_limit &&
             staged_bytes(piece.input, input_dtype_) + staged_bytes(piece.output, output_dtype_) <=
                 conv_workspace_limit / 4 * 3;
    });
    return good;
  }

  void compute_activation() const {
    const bool backward = problem_.computed == ConvOperand::input;
    // The weight is seen as [groups, results of a group, sources of a group, taps...], with the result's channels
    // innermost.
    const View grouped = problem_.weight.split(0, problem_.groups).transpose(1, backward ? 2 : 1);
    const DType dtype = with_domain(arithmetic_, is_complex(grouped.dtype));
    const detail::Buffer memory(grouped.count() * element_size(dtype), grouped.device);
    View weight = detail::dense_view(memory.data(), dtype, grouped.device, grouped.shape, {2, 3, 4, 5, 0, 1});
    if (problem_.conjugated == ConvOperand::weight && is_complex(dtype)) {
      elementwise(Formula::Conjugate, {grouped}, weight);
    } else {
      copy(grouped, weight);
    }
    for (int dim = 3; backward && dim < 6; ++dim)
      weight = weight.slice(dim, weight.shape[dim] - 1, weight.shape[dim], -1);

    ActivationJob job{};
    job.weight.data = weight.data;
    job.bias = Bias(problem_.bias);
    job.results_per_group = Divisor<int>(weight.shape[1]);
    job.sources_per_group = static_cast<int>(weight.shape[2]);
    job.source_weight_stride = static_cast<int>(weight.strides[2]);
    const StripAxis along(problem_, 2);
    job.phases = backward ? 1 : static_cast<int>(along.phases);
    job.weight_step = along.tap_spacing * weight.strides[5] * element_size(dtype);
    for (int axis = 0; axis < 3; ++axis) job.tap_strides[axis] = static_cast<int>(weight.strides[3 + axis]);
    for_each_staged_piece([&](const ConvProblem& piece) {
      lay_out(job, piece, piece.result().shape[1]);
      job.items = job.strips.count * job.channels.value;
      run_depthwise<ActivationKernels>(job, backward ? piece.output : piece.input, weight);
    });
  }

  void compute_weight() const {
    const View& weight = problem_.weight;
    const int64_t channels = weight.shape[0] * weight.shape[1];
    const StripAxis along(problem_, 2);
    const std::array chunks = {along.chunks, along.phases, weight.shape[3], weight.shape[2]};
    const int64_t threads = channels * chunks[0] * chunks[1] * chunks[2] * chunks[3];
    const int64_t most_shares = std::min(most_positions_ / least_positions_per_share,
                                         ceil_div(most_positions_, along.size) * along.count(segment_length));
    const int64_t shares = std::max<int64_t>(1, std::min(wanted_depthwise_threads / threads, most_shares));

    const DType dtype = with_domain(arithmetic_, is_complex(input_dtype_) || is_complex(output_dtype_));
    const detail::Buffer memory(shares * weight.count() * element_size(dtype), weight.device);
    const View partial = detail::dense_view(memory.data(), dtype, weight.device,
                                            detail::inserted(weight.shape, 0, shares), {0, 3, 4, 5, 1, 2});
    WeightJob job{};
    job.items = static_cast<int>(threads * shares);
    job.partial.data = partial.data;
    job.inputs_per_group = Divisor<int>(weight.shape[1]);
    job.outputs_per_group = Divisor<int>(weight.shape[0] / problem_.groups);
    std::ranges::transform(chunks, job.chunks, [](int64_t count) { return Divisor<int>(count); });
    job.shares = static_cast<int>(shares);
    job.share_stride = static_cast<int>(weight.count());
    job.conjugate_input = problem_.conjugated == ConvOperand::input;
    for (int axis = 0; axis < 3; ++axis) job.tap_strides[axis] = static_cast<int>(partial.strides[3 + axis]);
    for_each_staged_piece([&](const ConvProblem& piece) {
      lay_out(job, piece, channels);
      run_depthwise<WeightKernels>(job, piece.input, piece.output);
      job.accumulate = true;
    });
    reduce({Reducer::sum, is_complex(weight.dtype) ? partial : partial.plane(0), weight.unsqueeze(0)});
  }

 private:
  ConvOperand cut() const { return problem_.computed == ConvOperand::input ? ConvOperand::input : ConvOperand::output; }

  static int64_t staged_bytes(const View& view, DType dtype) {
    return suits_channel_threads(view, dtype) && is_small(view) ? 0 : view.count() * element_size(dtype);
  }

  /// Calls `visit` with pieces whose activations the kernels can take.
  void for_each_staged_piece(const std::function<void(const ConvProblem&)>& visit) const {
    for_each_piece(problem_, cut(), most_positions_, [&](ConvProblem piece) {
      std::optional<Staged> input, output;
      const auto stage = [&](ConvOperand operand, View& view, DType dtype, std::optional<Staged>& slot) {
        if (staged_bytes(view, dtype) == 0) {
          view.dtype = dtype;  // an empty one may have had another
          return;
        }
        view = slot.emplace(view, dtype, order_, element_size(dtype)).view();
        if (piece.computed != operand) slot->load();
      };
      stage(ConvOperand::input, piece.input, input_dtype_, input);
      stage(ConvOperand::output, piece.output, output_dtype_, output);
      visit(piece);
      if (input && piece.computed == ConvOperand::input) input->store();
      if (output && piece.computed == ConvOperand::output) output->store();
    });
  }

  ConvProblem problem_;
  Shape order_;
  DType arithmetic_ = f32;
  DType input_dtype_ = f32;
  DType output_dtype_ = f32;
  int64_t most_positions_ = 0;
};

}  // namespace

bool is_depthwise(const ConvProblem& problem) {
  const int64_t inputs = problem.input.shape[1];
  const int64_t outputs = problem.output.shape[1];
  // A single group with many filters is one large matrix product.
  return std::min(inputs, outputs) == problem.groups && (problem.groups > 1 || inputs == outputs);
}

void conv_depthwise(const ConvProblem& problem) {
  const auto is_moderate = [](const ConvAxis& axis) { return axis.stride <= index_limit / axis.dilation; };
  if (!std::ranges::all_of(problem.axes, is_moderate)) return conv_im2col(problem);
  const DepthwiseConv conv(problem);
  if (!conv.usable()) return conv_im2col(problem);
  problem.computed == ConvOperand::weight ? conv.compute_weight() : conv.compute_activation();
}

}  // namespace argand::kernels::cuda
