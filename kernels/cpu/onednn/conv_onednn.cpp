// oneDNN's side of vendor_conv.hpp: the format that it takes, the size of the pieces, a kernel for each, and the
// layers on which it is fast.
#include <argand/core/precision.hpp>
#include <argand/kernels/conv/vendor_conv.hpp>
#include <argand/kernels/cpu/backend.hpp>
#include <argand/kernels/cpu/conv/conv_cost.hpp>
#include <argand/kernels/cpu/gemm/micro_kernels.hpp>
#include <argand/kernels/cpu/onednn/onednn.hpp>
#include <argand/kernels/cpu/support/parallel.hpp>
#include <argand/kernels/long_sums.hpp>
#include <argand/kernels/real_time.hpp>

namespace argand::kernels::cpu {
namespace {

using detail::parts;

/// In bytes. oneDNN's kernels use 32-bit offsets.
constexpr int64_t largest_tensor = (int64_t{1} << 31) - 1;
constexpr int64_t least_staging_bytes = 1 << 20;
constexpr int64_t cached_staging_bytes = 8 << 20;

/// The CPU gains nothing from gathering copies. oneDNN pads each end as it is told, so no copy has a `start`.
class ImmediateCopies final : public OperandCopies {
 public:
  void add(const View& source, const View& target) override { copy(source, target); }
  void add(const BlockCopy& blocks, const Shape& /*start*/) override { copy_by_entries(blocks); }
  void run() override {}
};

/// A piece has whole samples. Gives 0 if even one is too large for oneDNN.
int64_t samples_per_piece(const ConvProblem& problem, const VendorFormat& format) {
  const int64_t samples = problem.input.shape[0];
  const auto staging = static_cast<int64_t>(format.staged_bytes(problem));
  const int64_t addressable = largest_tensor / (std::max(problem.input.count(), problem.output.count()) / samples * 8);
  if (staging == 0) return std::min(samples, addressable);
  // A piece should stay in the cache from staging to use, and leave most of what 16 bits save, yet outweigh the
  // reordering of the weight.
  const int64_t weight_bytes = detail::product(format.weight_shape(problem)) * element_size(f32);
  const int64_t share = std::clamp(staging / 16, least_staging_bytes, cached_staging_bytes);
  const int64_t budget = std::min(std::max(share, 8 * weight_bytes), conv_workspace_limit / 4);
  return std::min({samples, addressable, std::max<int64_t>(1, budget / (staging / samples))});
}

struct PlannedConv {
  VendorConv conv;
  /// Whether oneDNN has chosen its batch-reduce GEMM kernels.
  bool is_brgemm;
};

std::optional<PlannedConv> plan_in(DType read_dtype, const ConvProblem& problem) {
  // oneDNN would start each sum from the bias, and so round every product at its magnitude. Its post-op for an
  // addition is no faster than a pass of our own, and is wrong for 3-D depthwise layers in 2.6.
  const VendorFormat format{.computed = problem.computed,
                            .doubled = is_complex(problem.weight.dtype),
                            .read = read_dtype,
                            .written = f32,
                            .channels_last = true,
                            .weight_order = detail::row_major_order(5),
                            .alignment = 1,
                            .accumulates = false};
  const int64_t samples = samples_per_piece(problem, format);
  if (samples == 0) return std::nullopt;
  std::shared_ptr<const onednn::Plan> first;
  const auto kernel_for = [&](const ConvProblem& piece) -> std::optional<VendorKernel> {
    const Shape weight = format.weight_shape(piece);
    const double products = format.real_count(piece.output) * to_double(detail::product(weight) / weight[0]);
    const std::shared_ptr<const onednn::Plan> kernel =
        onednn::plan({format.real_shape(piece.input), weight, format.real_shape(piece.output), piece.axes, piece.groups,
                      piece.computed, read_dtype, threads_for(products / 8)});
    if (!kernel) return std::nullopt;
    if (!first) first = kernel;
    const auto run = [kernel](void* input, void* filters, void* output, bool /*accumulate*/) {
      kernel->run(input, filters, output, nullptr);
      return true;
    };
    return VendorKernel{run, kernel->workspace_bytes()};
  };
  const View& cut = problem.computed == ConvOperand::input ? problem.input : problem.output;
  const int64_t positions = samples * detail::product(detail::part(cut.shape, 2, 5));
  std::optional<VendorConv> conv = VendorConv::plan(problem, format, positions, std::cref(kernel_for));
  // The allocator rounds up by as much as an eighth.
  if (!conv || conv->workspace_bytes() > conv_workspace_limit / 8 * 7) return std::nullopt;
  return PlannedConv{std::move(*conv), first->is_brgemm()};
}

/// In bf16 if the operands are so and the processor multiplies it, and otherwise in f32.
std::optional<PlannedConv> plan_conv(const ConvProblem& problem) {
  const auto is_bf16 = [&](ConvOperand operand, const View& view) {
    return operand == problem.computed || real_dtype(view.dtype) == bf16;
  };
  const bool native = is_bf16(ConvOperand::input, problem.input) && is_bf16(ConvOperand::weight, problem.weight) &&
                      is_bf16(ConvOperand::output, problem.output) && onednn::has_native_bf16();
  std::optional<PlannedConv> planned = native ? plan_in(bf16, problem) : std::nullopt;
  return planned ? std::move(planned) : plan_in(f32, problem);
}

/// Windows that lie wholly in the padding, and sizes beyond 32 bits, are outside what oneDNN's kernels are built for.
bool has_plain_geometry(const ConvProblem& problem) {
  // Its 1x1 kernels write past their scratch memory when they compact a strided input (seen in 2.6).
  const bool pointwise = detail::product(detail::part(problem.weight.shape, 2, 5)) == 1;
  for (int axis = 0; axis < 3; ++axis) {
    const auto [stride, dilation, padding] = problem.axes[axis];
    const int64_t size = problem.input.shape[2 + axis];
    const int64_t extent = problem.axes[axis].extent(problem.weight.shape[2 + axis]);
    const int64_t last_start = (problem.output.shape[2 + axis] - 1) * stride - padding;
    if (padding < 0 || padding >= extent || last_start >= size || last_start + extent + stride <= size) return false;
    if (std::max({stride, dilation, extent}) > 1 << 20 || dilation > size || (pointwise && stride > 1)) return false;
  }
  return true;
}

bool takes_dtypes(const ConvProblem& problem, bool doubled) {
  const auto is_double = [](const View& view) { return real_dtype(view.dtype) == f64; };
  const bool complex_activations = is_complex(problem.input.dtype) || is_complex(problem.output.dtype);
  return is_complex(problem.weight.dtype) == doubled && complex_activations == doubled && !is_double(problem.input) &&
         !is_double(problem.weight) && !is_double(problem.output);
}

/// The properties of a layer that oneDNN's speed depends on. Channels are those of one group.
struct Layer {
  explicit Layer(const ConvProblem& problem)
      : inputs(problem.weight.shape[1]),
        outputs(problem.weight.shape[0] / problem.groups),
        computed(problem.computed == ConvOperand::input ? inputs : outputs),
        positions(problem.output.count() / problem.weight.shape[0]),
        width(problem.weight.shape[4]),
        pointwise(detail::product(detail::part(problem.weight.shape, 2, 5)) == 1),
        strided(std::ranges::any_of(problem.axes, [](const ConvAxis& axis) { return axis.stride > 1; })),
        dilated(std::ranges::any_of(problem.axes, [](const ConvAxis& axis) { return axis.dilation > 1; })),
        tiny(to_double(positions) * to_double(problem.weight.count()) < 50'000) {}

  int64_t inputs;
  int64_t outputs;
  /// The channels that lie in the lanes.
  int64_t computed;
  int64_t positions;
  /// The taps along the last axis, which oneDNN unrolls.
  int64_t width;
  bool pointwise;
  bool strided;
  bool dilated;
  /// Whether the call would cost more than the arithmetic.
  bool tiny;
};

/// oneDNN takes each sum in one piece, in which a long one loses more digits than we promise.
bool has_short_sums(const ConvProblem& problem) {
  const View& other = problem.computed == ConvOperand::output ? problem.input : problem.output;
  const int64_t terms = problem.computed == ConvOperand::weight ? other.count() / other.shape[1]
                                                                : problem.weight.count() / problem.result().shape[1];
  return terms * parts(other.dtype) <= most_additions;
}

/// Whether the processor multiplies bf16 itself. Such a result's own rounding is 65,536 times that of an addition.
bool has_native_products(const ConvProblem& problem) {
  return real_dtype(problem.input.dtype) == bf16 && real_dtype(problem.output.dtype) == bf16 &&
         onednn::has_native_bf16();
}

// oneDNN's time jumps with the kernel that it picks, so it is priced only on the kinds of layer where version 2.6 was
// measured to be fast, on Zen 3 (AVX2) and Ice Lake (AVX-512). Above all those have few channels.

/// The AVX-512 measurements hold only if both our kernels and oneDNN's use it.
bool has_avx512() { return micro_kernels(f32).lanes == 16 && onednn::uses_avx512(); }

bool is_fast_with_avx512(const Layer& layer, ConvOperand computed) {
  if (computed == ConvOperand::output) return true;
  if (computed == ConvOperand::input) {
    return layer.inputs <= 16 || (layer.inputs <= 32 && layer.width <= 3 && !layer.strided);
  }
  return !layer.strided && layer.width <= 7 && (layer.outputs <= 32 || !layer.pointwise);
}

/// Its kernels there were written for blocked layouts, and fall behind on many channels-last channels.
bool is_fast_with_avx2(const Layer& layer, ConvOperand computed) {
  if (computed == ConvOperand::weight) {
    return !layer.strided && layer.width <= 7 && std::max(layer.inputs, layer.outputs) <= 16;
  }
  if (layer.computed <= 8 && layer.width <= 16) return true;
  const int64_t summed = computed == ConvOperand::input ? layer.outputs : layer.inputs;
  return layer.pointwise || (summed < 32 && layer.width <= 16) || layer.positions <= 4 * layer.outputs;
}

/// It is fast only on whole vectors of channels that it need not stage, and on a weight gradient of few taps.
bool is_fast_depthwise(const ConvProblem& problem) {
  const Shape& weight = problem.weight.shape;
  const View& read = problem.computed == ConvOperand::input ? problem.output : problem.input;
  return read.dtype == f32 && read.strides[1] == 1 && problem.groups % 16 == 0 && weight[2] == 1 &&
         (problem.computed != ConvOperand::weight || (weight[3] <= 3 && weight[4] <= 3));
}

/// What is known of the cost before oneDNN is asked for its kernels, which may have to be compiled.
struct Estimate {
  double cycles = unpriced;
  /// Whether it holds only for the batch-reduce kernels of version 3, which were written for channels-last data.
  bool needs_brgemm = false;
};

Estimate real_estimate(const ConvProblem& problem) {
  const Layer layer(problem);
  if (layer.tiny || !(has_short_sums(problem) || has_native_products(problem))) return {};
  if (is_depthwise(problem)) return {is_fast_depthwise(problem) ? ConvCost(problem).at_peak_rate() : unpriced};
  if (layer.computed < 3 || layer.width > 32) return {};
  // With few positions, reordering the weight takes most of the time. A data gradient needs that in any kernel.
  const bool few_positions = 4 * layer.positions <= layer.outputs;
  if (few_positions && (problem.computed != ConvOperand::input || layer.pointwise)) return {};
  // With few channels it does the work of any GEMM, which pads them to whole vectors.
  const ConvCost cost(problem);
  return {layer.computed < 16 ? cost.narrow_onednn() : cost.at_peak_rate(),
          !few_positions && !(has_avx512() ? is_fast_with_avx512 : is_fast_with_avx2)(layer, problem.computed)};
}

Estimate doubled_estimate(const ConvProblem& problem) {
  const Layer layer(problem);
  if (layer.tiny || layer.width > 32 || layer.computed < 2 || is_depthwise(problem)) return {};
  // Doubling a weight takes as long as hundreds of positions do.
  const bool repays_doubling = layer.positions >= 16 * std::max<int64_t>(layer.outputs, 16);
  if (has_native_products(problem) && repays_doubling && layer.computed >= 16) {
    return {ConvCost(problem).at_bf16_rate(), true};
  }
  if (problem.computed == ConvOperand::weight || !has_short_sums(problem)) return {};
  // Such a data gradient may fall to its reference code.
  const bool has_gaps = problem.computed == ConvOperand::input && (layer.strided || layer.dilated);
  if (has_gaps && (!has_avx512() || layer.inputs < 4)) return {};
  // From one channel it gains next to nothing, and takes several times the memory.
  if (problem.computed == ConvOperand::input && layer.outputs == 1) return {};
  return {ConvCost(problem).doubled()};
}

template <bool Doubled>
std::optional<Plan<ConvProblem>> plan(const ConvProblem& problem, double most_cost) {
  if (!takes_dtypes(problem, Doubled)) return std::nullopt;
  Estimate estimate = is_real_time() ? Estimate{} : (Doubled ? doubled_estimate : real_estimate)(problem);
  if (estimate.cycles > most_cost || !has_plain_geometry(problem)) return std::nullopt;
  std::optional<PlannedConv> planned = plan_conv(problem);
  if (!planned) return std::nullopt;
  if (estimate.needs_brgemm && !planned->is_brgemm) estimate = {};
  if (estimate.cycles > most_cost) return std::nullopt;
  const int64_t workspace_bytes = planned->conv.workspace_bytes();
  auto run = [conv = std::move(planned->conv)](const ConvProblem& given) {
    ImmediateCopies copies;
    static_cast<void>(conv.run(given, copies));  // oneDNN's kernels throw rather than decline
  };
  return Plan<ConvProblem>{estimate.cycles, std::move(run), workspace_bytes};
}

}  // namespace

Implementation<ConvProblem> onednn_conv() { return {"onednn", plan<false>}; }
Implementation<ConvProblem> doubled_conv() { return {"doubled", plan<true>}; }

}  // namespace argand::kernels::cpu
