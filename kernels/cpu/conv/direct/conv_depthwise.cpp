// This is the CPU's depthwise convolution, in which each group has one channel. Vectors run across the channels, so
// channels-last data of the arithmetic type is read in place. The forward pass sums over the taps for each position of
// a line, and the weight gradient sums over the positions for each tap.
//
// conv_depthwise_lines.* cuts the work into lines and finds their terms, and conv_depthwise-inl.hpp has the inner loop.
#include <argand/kernels/cpu/backend.hpp>
#include <argand/kernels/cpu/conv/conv_cost.hpp>
#include <argand/kernels/cpu/conv/direct/conv_depthwise_lines.hpp>
#include <argand/kernels/long_sums.hpp>

#include <cstring>

namespace argand::kernels::cpu {
namespace {

using detail::Buffer;
using detail::ceil_div;
using detail::parts;
using detail::with_domain;

constexpr int64_t strip_bytes = 2048;
/// Larger results would not be in a cache by the time they are used.
constexpr int64_t most_cached_bytes = 16 << 20;
/// The kernel sums the taps in one piece.
constexpr int64_t most_taps = most_additions;
// Together with the limit on the taps, these bound the workspace.
constexpr int64_t most_widened_bytes = 16 << 20;
constexpr int64_t all_threads_bytes = 128'000'000;

DType arithmetic_of(const ConvProblem& problem) {
  return product_arithmetic({problem.input.dtype, problem.weight.dtype, problem.output.dtype});
}

int threads_of(const Strip& strip) {
  const double cycles =
      static_cast<double>(strip.result.count()) * static_cast<double>(parts(strip.wide) * (strip.taps + 8)) / 12;
  const int64_t bytes = StripReader::bytes(strip) + 2 * strip.taps * strip.row_bytes;
  return static_cast<int>(std::clamp<int64_t>(all_threads_bytes / bytes, 1, threads_for(cycles)));
}

/// Returns how the kernel writes the result in place, if it can.
std::optional<Storage> storage_of(const Strip& strip, int64_t lanes) {
  const View& result = strip.result;
  if (result.strides[1] != 1) return std::nullopt;
  if (strip.arithmetic == f32 && real_dtype(result.dtype) == f16) return Storage::f16;
  if (strip.arithmetic == f32 && real_dtype(result.dtype) == bf16) return Storage::bf16;
  if (result.dtype != strip.wide) return std::nullopt;
  const int64_t size = element_size(result.dtype);
  const auto is_whole = [&](int64_t elements) { return elements * size % 64 == 0; };
  const bool streams =
      result.count() * size > most_cached_bytes && lanes * element_size(strip.arithmetic) == 64 &&
      result.is_aligned(64) && is_whole(strip.channels) &&
      std::ranges::all_of(std::array{0, 3, 4, 5}, [&](int dim) { return is_whole(result.strides[dim]); });
  return streams ? Storage::streamed : Storage::cached;
}

void correlate(const Strip& strip, const View& bias, bool conjugate_weight) {
  const Buffer constants((1 + strip.taps) * strip.row_bytes);
  const Strided addends = strip.rows_at(constants.data());
  if (bias) {
    convert({bias.data, bias.dtype, bias.strides[1] * element_size(bias.dtype)}, addends, strip.channels);
  } else {
    std::memset(addends.data, 0, strip.row_bytes);
  }
  // A real weight stands in the lanes of both parts.
  Strided weights = addends.at(1, 0);
  const bool complex = is_complex(strip.weight.dtype);
  weights.dtype = with_domain(strip.arithmetic, complex);
  for (int64_t part = 0; part < weights.step; part += element_size(weights.dtype)) {
    strip.weight.read(0, {0, strip.taps}, {0, strip.channels},
                      {weights.data + part, weights.dtype, weights.step, weights.row_step});
  }
  const DirectKernels& kernels = direct_kernels(strip.arithmetic);
  const std::optional<Storage> storage = storage_of(strip, kernels.lanes);
  parallel_ranges(strip.lines(), 1, threads_of(strip), [&](Range share) {
    StripReader reader(strip);
    ChannelProducts products{.signal = reader.table(),
                             .row_offsets = strip.position_offsets.data(),
                             .depth_offsets = strip.tap_offsets.data(),
                             .depth = strip.taps,
                             .width = strip.channels * parts(strip.wide),
                             .factors = strip.planes(weights),
                             .addends = {addends.data, 0},
                             .complex = complex,
                             .conjugate_factors = conjugate_weight,
                             .storage = storage.value_or(Storage::cached)};
    for (int64_t i = share.begin; i < share.end; ++i) {
      const Strided line = reader.go_to(i);
      const Strided sums = storage ? line : reader.scratch();
      products.rows = reader.positions();
      products.results = strip.planes(sums);
      products.upcoming = strip.memory(i + 1, storage != Storage::streamed);
      kernels.multiply_channels(products);
      if (!storage) convert(sums, line, strip.channels, reader.positions());
    }
  });
}

void compute_weight(const Strip& strip, ConvOperand conjugated) {
  const DirectKernels& kernels = direct_kernels(strip.arithmetic);
  const Range all{0, strip.lines()};
  const int threads = threads_of(strip);
  const int64_t share = ceil_div(all.size(), threads);
  const int64_t bytes = strip.taps * strip.row_bytes;
  // A piece has few enough positions to stay in the L1 cache while the kernel goes through their channels.
  const int64_t most = std::clamp<int64_t>(8192 / strip.row_bytes, 16, most_additions);
  // Those pieces are so short that a long sum would lose digits, so runs of them are added apart.
  constexpr int64_t pieces_per_run = most_additions;
  const int64_t numbers = bytes / element_size(strip.arithmetic);
  const Buffer totals(all.pieces(share) * 3 * bytes);
  parallel_for(all.pieces(share), threads, [&](int64_t task) {
    std::byte* const total = totals.data() + task * 3 * bytes;
    std::memset(total, 0, 3 * bytes);
    ChannelProducts products{.row_offsets = strip.tap_offsets.data(),
                             .depth_offsets = strip.position_offsets.data(),
                             .rows = strip.taps,
                             .width = strip.channels * parts(strip.wide),
                             .addends = strip.planes(strip.rows_at(total + 2 * bytes)),
                             .results = strip.planes(strip.rows_at(total + bytes)),
                             .complex = is_complex(strip.wide),
                             .conjugate_signal = conjugated == ConvOperand::input,
                             .conjugate_factors = conjugated == ConvOperand::output};
    StripReader reader(strip);
    int64_t done = 0;
    for (int64_t i = all.piece(task, share).begin; i < all.piece(task, share).end; ++i) {
      Strided cotangents = reader.go_to(i);
      const Range positions{0, reader.positions()};
      if (!strip.in_place(strip.result)) {
        convert(std::exchange(cotangents, reader.scratch()), reader.scratch(), strip.channels, positions.size());
      }
      const int64_t length = ceil_div(positions.size(), positions.pieces(most));
      const Upcoming next = strip.memory(i + 1, true);
      for (int64_t p = 0; p < positions.pieces(length); ++p) {
        const Range piece = positions.piece(p, length);
        products.signal = reader.table() + piece.begin;
        products.depth = piece.size();
        products.factors = strip.planes(cotangents.at(piece.begin, 0));
        products.upcoming = share_of(next, p, positions.pieces(length));
        std::swap(products.addends, products.results);
        kernels.multiply_channels(products);
        if (++done % pieces_per_run > 0) continue;
        kernels.add(total, products.results.data, numbers);
        std::memset(products.results.data, 0, bytes);
      }
    }
    kernels.add(total, products.results.data, numbers);
  });
  for (int64_t task = 1; task < all.pieces(share); ++task) {
    kernels.add(totals.data(), totals.data() + task * 3 * bytes, numbers);
  }
  strip.weight.write(0, {0, strip.taps}, {0, strip.channels}, strip.rows_at(totals.data()));
}

/// Calls `visit(strip, its bias)`. The last strip takes what is left over, so that each fills a vector.
template <class Visit>
void for_each_strip(const ConvProblem& problem, const Visit& visit) {
  const DType arithmetic = arithmetic_of(problem);
  const int64_t most = strip_bytes / element_size(with_domain(arithmetic, is_complex(problem.input.dtype)));
  const auto cut = [&](const Correlation& whole) {
    for (Range channels; channels.end < problem.groups;) {
      const bool is_last = problem.groups - channels.end < most + widest_vector;
      channels = {channels.end, is_last ? problem.groups : channels.end + most};
      visit(Strip(whole, channels, arithmetic),
            whole.bias ? whole.bias.slice(1, channels.begin, channels.size()) : whole.bias);
    }
  };
  problem.computed == ConvOperand::weight ? cut(grouped(problem)) : for_each_correlation(problem, std::cref(cut));
}

void run(const ConvProblem& problem) {
  for_each_strip(problem, [&](const Strip& strip, const View& bias) {
    if (problem.computed == ConvOperand::weight) return compute_weight(strip, problem.conjugated);
    correlate(strip, bias, problem.conjugated == ConvOperand::weight);
  });
}

bool can_solve(const ConvProblem& problem) {
  const bool complex = is_complex(problem.input.dtype);
  if (!is_depthwise(problem) || is_complex(problem.output.dtype) != complex) return false;
  if (is_complex(problem.weight.dtype) && !complex) return false;
  if (problem.weight.count() / problem.groups > most_taps) return false;
  const int64_t lanes = direct_kernels(arithmetic_of(problem)).lanes;
  if (lanes == 1 || problem.groups * parts(problem.input.dtype) < lanes) return false;
  // At least as much as `Strip` widens, also for the correlations of a data gradient.
  const Shape& signal = (problem.computed == ConvOperand::input ? problem.output : problem.input).shape;
  const auto extent = [&](int axis) { return problem.axes[axis].extent(problem.weight.shape[2 + axis]); };
  const double span = std::min<double>(2.0 * extent(2) + 1.0 * Strip::longest_line * problem.axes[2].stride, signal[4]);
  const double lines = problem.weight.shape[2] * std::min<double>(extent(1), signal[3]);
  return lines * span * std::min(problem.groups * element_size(cf64), strip_bytes) <= most_widened_bytes;
}

double cost(const ConvProblem& problem) { return ConvCost(problem).depthwise(); }

}  // namespace

bool is_depthwise(const ConvProblem& problem) {
  return problem.groups > 1 && problem.input.shape[1] == problem.groups && problem.output.shape[1] == problem.groups;
}

Implementation<ConvProblem> depthwise_conv() { return {"depthwise", plan_of<run, cost, can_solve>}; }

}  // namespace argand::kernels::cpu
