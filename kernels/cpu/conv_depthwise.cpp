// Convolution with one channel in each group. A GEMM would have a single column, so this vectorises across the groups.
#include <argand/core/allocator.hpp>
#include <argand/kernels/cpu/backend.hpp>
#include <argand/kernels/cpu/correlation.hpp>

#include <cstring>

namespace argand::kernels::cpu {
namespace {

using detail::Buffer;
using detail::parts;
using detail::round_up;

constexpr int64_t strip_channels = 64;
constexpr int64_t block_taps = 64;
constexpr int64_t block_bytes = 96 << 10;

Matrix by_position(const View& activations) { return {activations, {}, {0, 3, 4, 5}, {2}}; }

/// Some of the channels, as the single group of a correlation.
Correlation strip_of(const Correlation& whole, Range channels) {
  const auto activations = [&](const View& view) {
    return view ? view.slice(1, channels.begin, channels.size()).transpose(1, 2) : view;
  };
  return {activations(whole.signal), whole.weight.slice(0, channels.begin, channels.size()).transpose(0, 2),
          activations(whole.result), activations(whole.bias), whole.axes};
}

/// One thread's buffers for a strip, and the steps that both passes share. The signal is multiplied by a `factor`:
/// the weight, with a row for each tap, or the cotangent, with a row for each position.
class Strip {
 public:
  Strip(const Correlation& operands, DType factor_dtype, DType arithmetic, bool conjugate_signal, bool conjugate_factor)
      : channels{0, operands.signal.shape[2]},
        weight(operands.weight, {}, {3, 4, 5}, {2}),
        result(by_position(operands.result)),
        taps{0, weight.rows.count()},
        patches_(operands, false),
        arithmetic_(arithmetic),
        kernels_(micro_kernels(arithmetic)),
        pairing_{parts(factor_dtype), parts(operands.signal.dtype), conjugate_factor, conjugate_signal},
        width_(round_up(channels.size() * pairing_.right_parts, kernels_.lanes)) {
    const int64_t row_bytes = width_ * element_size(arithmetic);
    const int64_t tap_count = std::min(taps.size(), block_taps);
    block_positions = std::clamp<int64_t>(block_bytes / (row_bytes * tap_count) / 6 * 6, 6, 120);
    const int64_t most_rows = round_up(std::max(block_positions, tap_count), MicroKernels::row_multiple);
    patch_block_ = Buffer((block_positions * tap_count + 1) * row_bytes);
    sums_bytes = 2 * most_rows * row_bytes;
    spread_ = Buffer(sums_bytes);
    scratch_ = Buffer(sums_bytes);
  }

  void load_factor(const Matrix& factor, Range rows) const {
    const int factor_parts = pairing_.left_parts;
    factor.read(0, rows, channels,
                packed(scratch_.data(), detail::with_domain(arithmetic_, factor_parts == 2), channels.size()));
    const Block block{scratch_.data(), rows.size(), channels.size(), channels.size() * factor_parts,
                      factor_parts,    factor_parts};
    kernels_.spread(block, pairing_.right_parts, spread_.data(), width_);
  }

  /// Sums the loaded factor times the signal, over the taps or else over the positions.
  void multiply(Range positions, Range tap_range, bool over_taps, void* sums, bool accumulate) const {
    const int signal_parts = pairing_.right_parts;
    const Range depth{tap_range.begin * channels.size(), tap_range.end * channels.size()};
    const Strided buffer =
        packed(patch_block_.data(), detail::with_domain(arithmetic_, signal_parts == 2), depth.size());
    patches_.read(0, positions, depth, buffer);
    // The last vector of a row runs into the next; here it would run into whatever the buffer held.
    std::memset(buffer.at(positions.size(), 0).data, 0, kernels_.lanes * element_size(arithmetic_));
    Block block{
        buffer.data, positions.size(), tap_range.size(), depth.size() * signal_parts, channels.size() * signal_parts,
        signal_parts};
    if (!over_taps) {
      std::swap(block.rows, block.depth);
      std::swap(block.row_step, block.depth_step);
    }
    kernels_.multiply_channels(block, spread_.data(), pairing_.left_parts, {sums, width_}, accumulate);
  }

  void add(void* sums, const void* terms, Range rows) const {
    kernels_.add(sums, terms, rows.size() * pairing_.left_parts * width_);
  }

  void finish(void* sums, const Matrix& target, const Matrix& bias, Range rows) const {
    finish_sums({sums, width_}, pairing_, arithmetic_, target, bias, 0, rows, channels, scratch_.data());
  }

  Range channels;
  Matrix weight;
  Matrix result;
  Range taps;
  int64_t block_positions = 0;
  int64_t sums_bytes = 0;

 private:
  Patches patches_;
  DType arithmetic_;
  const MicroKernels& kernels_;
  Pairing pairing_;
  int64_t width_;
  Buffer patch_block_;
  Buffer spread_;
  Buffer scratch_;
};

int threads_for(const Correlation& operands) {
  constexpr int most_threads = 128;  // bounds the workspace
  const int64_t taps = operands.weight.count() / operands.weight.shape[0];
  return std::min(most_threads,
                  cpu::threads_for(static_cast<double>(operands.result.count()) * static_cast<double>(taps) / 2));
}

void correlate(const Correlation& whole, DType arithmetic, bool conjugate_weight) {
  const Range channels{0, whole.signal.shape[1]};
  for (int64_t i = 0; i < channels.pieces(strip_channels); ++i) {
    const Correlation operands = strip_of(whole, channels.piece(i, strip_channels));
    const Matrix bias = operands.bias ? by_position(operands.bias) : Matrix();
    parallel_ranges(operands.result.count() / operands.result.shape[2], 1, threads_for(operands), [&](Range range) {
      const Strip strip(operands, operands.weight.dtype, arithmetic, false, conjugate_weight);
      const Buffer sums(strip.sums_bytes);
      const int64_t tap_blocks = strip.taps.pieces(block_taps);
      for (int64_t p = 0; p < range.pieces(strip.block_positions); ++p) {
        const Range positions = range.piece(p, strip.block_positions);
        for (int64_t t = 0; t < tap_blocks; ++t) {
          if (p == 0 || tap_blocks > 1) strip.load_factor(strip.weight, strip.taps.piece(t, block_taps));
          strip.multiply(positions, strip.taps.piece(t, block_taps), true, sums.data(), t > 0);
        }
        strip.finish(sums.data(), strip.result, bias, positions);
      }
    });
  }
}

void weight_gradient(const Correlation& operands, DType arithmetic, ConvOperand conjugated) {
  const auto make_strip = [&] {
    return Strip(operands, operands.result.dtype, arithmetic, conjugated == ConvOperand::input,
                 conjugated == ConvOperand::output);
  };
  const Strip total = make_strip();
  const Range all{0, total.result.rows.count()};
  const int threads = threads_for(operands);
  const int64_t share = detail::ceil_div(all.size(), threads);
  const Buffer sums(all.pieces(share) * total.sums_bytes);
  for (int64_t t = 0; t < total.taps.pieces(block_taps); ++t) {
    const Range taps = total.taps.piece(t, block_taps);
    parallel_for(all.pieces(share), threads, [&](int64_t task) {
      const Strip strip = make_strip();
      const Range range = all.piece(task, share);
      for (int64_t p = 0; p < range.pieces(strip.block_positions); ++p) {
        const Range positions = range.piece(p, strip.block_positions);
        strip.load_factor(strip.result, positions);
        strip.multiply(positions, taps, false, sums.data() + task * strip.sums_bytes, p > 0);
      }
    });
    for (int64_t task = 1; task < all.pieces(share); ++task) {
      total.add(sums.data(), sums.data() + task * total.sums_bytes, taps);
    }
    total.finish(sums.data(), total.weight, {}, taps);
  }
}

}  // namespace

bool is_depthwise(const ConvProblem& problem) {
  return problem.groups > 1 && problem.input.shape[1] == problem.groups && problem.output.shape[1] == problem.groups;
}

void conv_depthwise(const ConvProblem& problem) {
  const DType arithmetic = product_arithmetic({problem.input.dtype, problem.weight.dtype, problem.output.dtype});
  if (problem.computed != ConvOperand::weight) {
    return for_each_correlation(problem, [&](const Correlation& correlation) {
      correlate(correlation, arithmetic, problem.conjugated == ConvOperand::weight);
    });
  }
  const Range channels{0, problem.groups};
  for (int64_t i = 0; i < channels.pieces(strip_channels); ++i) {
    weight_gradient(strip_of(grouped(problem), channels.piece(i, strip_channels)), arithmetic, problem.conjugated);
  }
}

}  // namespace argand::kernels::cpu
