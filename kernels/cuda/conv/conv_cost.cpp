#include <argand/core/precision.hpp>
#include <argand/kernels/cost.hpp>
#include <argand/kernels/cuda/conv/conv_cost.hpp>
#include <argand/kernels/cuda/conv/conv_prices.hpp>
#include <argand/kernels/cuda/implementations.hpp>
#include <argand/kernels/cuda/runtime/context.hpp>
#include <argand/kernels/cuda/runtime/workspace.hpp>
#include <argand/kernels/cuda/vendor/product.hpp>
#include <argand/kernels/cuda/vendor/tf32.hpp>

#include <algorithm>
#include <cmath>

namespace argand::kernels::cuda {
namespace {

using detail::parts;

/// How many times as long the card takes in 64 bits: 2 on most for data centres, and 32 or 64 on the others.
struct DoubleSlowdown {
  explicit DoubleSlowdown(Device device) {
    check(cudaDeviceGetAttribute(&ratio, cudaDevAttrSingleToDoublePrecisionPerfRatio, device.index()),
          "cudaDeviceGetAttribute", device);
  }

  int ratio = 1;
};

double bytes_of(const View& view) { return to_double(view.count()) * to_double(element_size(view.dtype)); }

DType precision_of(const ConvProblem& problem) {
  return factor_precision(problem.input, problem.weight, problem.output);
}

/// Estimates the seconds of each implementation. A launch takes as long as its bytes or its flops, whichever is slower.
class ConvCost {
 public:
  explicit ConvCost(const ConvProblem& problem) : ConvCost(problem, precision_of(problem)) {}
  /// For an implementation that multiplies in that real dtype.
  ConvCost(const ConvProblem& problem, DType precision)
      : problem_(problem),
        for_weight_(problem.computed == ConvOperand::weight),
        precision_(precision),
        slowdown_(precision_ == f64 ? per_device<DoubleSlowdown>(problem.weight.device).ratio : 1),
        positions_(problem.output.count() / problem.output.shape[1]),
        outputs_(problem.weight.shape[0] / problem.groups),
        taps_(problem.weight.count() / problem.weight.shape[0] / problem.weight.shape[1]),
        operand_bytes_(bytes_of(problem.input) + bytes_of(problem.weight) + bytes_of(problem.output)) {}

  bool has_tensor_cores() const {
    return detail::is_16_bit(precision_) || (precision_ == f32 && may_use_tf32(problem_));
  }

  /// A second launch arranges the weight, or adds up its gradient.
  double depthwise() const {
    const double terms = to_double(positions_) * to_double(problem_.weight.count());
    const double flops = 2 * terms * to_double(parts(problem_.input.dtype) * parts(problem_.weight.dtype));
    return pass(bytes_of(problem_.weight)) + kernel(operand_bytes_, flops);
  }

  /// The planes of complex activations are staged as samples. cuDNN has kernels of its own for single channels.
  double cudnn() const {
    const double staging =
        is_complex(problem_.input.dtype) ? pass(bytes_of(problem_.input)) + pass(bytes_of(problem_.output)) : 0;
    if (is_depthwise(problem_)) return staging + bias() + depthwise();
    return staging + bias() + pass(bytes_of(problem_.weight)) +
           with_columns(operand_bytes_, 2 * parts(problem_.input.dtype), taps_ * problem_.weight.shape[1], outputs_);
  }

  double doubled() const {
    const int64_t inputs = problem_.weight.shape[1] * parts(problem_.input.dtype);
    const int64_t outputs = outputs_ * parts(problem_.output.dtype);
    // A data gradient gathers its channels from all taps of the outputs.
    const double sums = problem_.computed == ConvOperand::input
                            ? product(operand_bytes_, 2, to_double(problem_.groups),
                                      {positions_, inputs, taps_ * outputs}, has_tensor_cores())
                            : with_columns(operand_bytes_, 2, taps_ * inputs, outputs);
    return pass(2 * bytes_of(problem_.weight)) + bias() + sums;
  }

  /// Where real and complex operands meet, the product is taken on copies of their planes.
  double im2col() const {
    const int64_t depth = taps_ * problem_.weight.shape[1];
    const double columns = to_double(positions_) *
                           to_double(problem_.groups * depth * element_size(precision_) * parts(problem_.input.dtype));
    const double pieces = std::ceil((columns + bytes_of(problem_.output)) / to_double(piece_bytes));
    const int all_parts = parts(problem_.input.dtype) * parts(problem_.weight.dtype) * parts(problem_.output.dtype);
    const double planes = all_parts == 1 || all_parts == 8 ? 0 : pass(columns) + pass(bytes_of(problem_.output));
    const double flops_per_term = 2.0 * all_parts / parts(problem_.result().dtype);
    const double weight = multiplied_bytes(problem_.weight);
    const double output = multiplied_bytes(problem_.output);
    const double widening = output > bytes_of(problem_.output) ? launch(bytes_of(problem_.output) + output, 0) : 0;
    return launch(bytes_of(problem_.weight) + weight, 0) + bias() + kernel(bytes_of(problem_.input) + columns, 0) +
           planes + widening + with_columns(columns + weight + output, flops_per_term, depth, outputs_) +
           (pieces - 1) * (problem_.bias ? 3 : 2) * conv_prices.launch;
  }

  double tiles(const TileGrid& grid, const TilePlan& plan) const {
    const bool checked = problem_.accuracy == Accuracy::checked;
    const double matrices = to_double(plan.points() * problem_.groups);
    const double pieces = to_double(plan.pieces());
    const double tiles = to_double(plan.tiles) / pieces;
    const double size = to_double(element_size(problem_.weight.dtype));
    const double signal = matrices * tiles * to_double(grid.signal_channels);
    const double other = matrices * tiles * to_double(grid.other_channels);
    const double weight = matrices * to_double(grid.signal_channels * grid.other_channels);
    // Each of these moves its elements once, and those of its operand.
    const auto transform = [&](double elements, double operand_bytes) {
      return kernel(elements * size + operand_bytes,
                    elements * (5 * std::log2(to_double(plan.points())) + tile_element_flops));
    };
    // With few channels in a group, the rest of each sector is another block's.
    const double waste = std::max(32 / (size * to_double(std::min(problem_.weight.shape[1], outputs_))), 1.0);
    const double activations = transform(signal, waste * signal * size) + transform(other, waste * other * size);

    if (for_weight_) {
      const double shares = to_double(plan.shares);
      const double bytes = (signal + other + (pieces > 1 ? 2 : 1) * shares * weight) * size;
      const double sums = product(bytes, 8, matrices * shares,
                                  {grid.other_channels, grid.signal_channels, plan.piece_tiles / plan.shares});
      return pieces * (activations + sums + (checked ? conv_prices.launch : 0)) +
             transform(weight, (shares - 1) * weight * size + bytes_of(problem_.weight)) +
             pass(bytes_of(problem_.weight));
    }
    const double sums = product((signal + weight + other) * size, 8, matrices,
                                {plan.piece_tiles, grid.other_channels, grid.signal_channels});
    const double windows = checked ? 4 * to_double(positions_ * problem_.groups) * to_double(taps_) / pieces : 0;
    const double check =
        kernel(0, tiles * to_double(problem_.groups) * tile_check_flops + windows) + conv_prices.launch;
    return transform(weight, bytes_of(problem_.weight)) + (checked ? 3 * pass(bytes_of(problem_.weight) / 2) : 0) +
           (grid.covers_result ? 0 : kernel(bytes_of(problem_.result()), 0)) + pieces * (activations + sums + check);
  }

 private:
  struct Sizes {
    int64_t rows, columns, depth;
  };

  static double launch(double bytes, double seconds) {
    return conv_prices.launch + std::max(bytes * conv_prices.byte, seconds);
  }
  double kernel(double bytes, double flops) const { return launch(bytes, slowdown_ * flops * conv_prices.own_flop); }
  /// A launch that reads so many bytes and writes as many.
  static double pass(double bytes) { return launch(2 * bytes, 0); }
  /// The size of an operand in the dtype that is multiplied.
  double multiplied_bytes(const View& view) const {
    return to_double(view.count()) * to_double(element_size(precision_) * parts(view.dtype));
  }
  /// The vendors' calls add to a result that holds the bias.
  double bias() const { return problem_.bias ? pass(bytes_of(problem_.result())) : 0; }

  double product(double bytes, double flops_per_term, double matrices, const Sizes& sizes,
                 bool tensor_cores = false) const {
    const int64_t side = tensor_cores ? tensor_product_side : product_side;
    const double tensor_flop = precision_ == f32 ? conv_prices.tf32_flop : conv_prices.f16_flop;
    const double terms = matrices * to_double(detail::round_up(sizes.rows, side)) *
                         to_double(detail::round_up(sizes.columns, side)) * to_double(sizes.depth);
    return launch(bytes, flops_per_term * terms * (tensor_cores ? tensor_flop : conv_prices.f32_flop * slowdown_));
  }

  /// The product that relates the columns of each position, the weight and the output.
  double with_columns(double bytes, double flops_per_term, int64_t depth, int64_t outputs) const {
    Sizes sizes{positions_, outputs, depth};
    if (problem_.computed == ConvOperand::input) std::swap(sizes.columns, sizes.depth);
    if (for_weight_) std::swap(sizes.rows, sizes.depth);
    return product(bytes, flops_per_term, to_double(problem_.groups), sizes, has_tensor_cores());
  }

  const ConvProblem& problem_;
  bool for_weight_;
  DType precision_;
  double slowdown_;
  int64_t positions_;
  /// The output channels of a group.
  int64_t outputs_;
  int64_t taps_;
  double operand_bytes_;
};

}  // namespace

/// cuBLAS has no complex product in 16 bits, so such operands are widened.
double im2col_seconds(const ConvProblem& problem) {
  const bool all_real =
      !is_complex(problem.input.dtype) && !is_complex(problem.weight.dtype) && !is_complex(problem.output.dtype);
  const DType precision = precision_of(problem);
  return ConvCost(problem, all_real ? precision : detail::widened(precision)).im2col();
}

double depthwise_seconds(const ConvProblem& problem) { return ConvCost(problem).depthwise(); }

double cudnn_seconds(const ConvProblem& problem) { return ConvCost(problem).cudnn(); }

/// Doubling is priced only on the tensor cores, and with a real activation, for which cuBLAS has no complex product.
/// Groups of one channel do not reach the tensor cores.
double doubled_seconds(const ConvProblem& problem) {
  const ConvCost cost(problem);
  const bool all_complex = is_complex(problem.input.dtype) && is_complex(problem.output.dtype);
  return is_depthwise(problem) || (all_complex && !cost.has_tensor_cores()) ? unpriced : cost.doubled();
}

std::optional<PricedTilePlan> cheapest_tile_plan(const ConvProblem& problem, double most_seconds) {
  // Every plan takes this many launches, which spares small problems the search.
  constexpr int least_launches = 5;
  if (least_launches * conv_prices.launch > most_seconds) return std::nullopt;
  const std::vector<TilePlan> plans = tile_plans(problem);
  if (plans.empty()) return std::nullopt;
  const ConvCost cost(problem);
  const TileGrid grid(problem);
  std::optional<PricedTilePlan> best;
  for (const TilePlan& plan : plans) {
    const double seconds = cost.tiles(grid, plan);
    if (seconds <= most_seconds && (!best || seconds < best->seconds)) best = {plan, seconds};
  }
  return best;
}

}  // namespace argand::kernels::cuda
