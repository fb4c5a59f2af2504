// Filters of any order on the GPU, in direct form I. A thread runs one segment of one line. Where a line has several,
// each first runs from rest, a second kernel carries the past from one to the next, and they run again.
//
// The carry applies a power of the companion matrix. For a narrow filter its entries are huge and nearly cancel, and so
// do the effects of the earlier inputs and outputs. It is therefore computed in double-word arithmetic, which leaves
// only the error of the sequential recurrence.
#include <argand/core/allocator.hpp>
#include <argand/kernels/cuda/scan/scan_operand.cuh>
#include <argand/kernels/cuda/support/block_fold.cuh>
#include <argand/kernels/cuda/support/pair.cuh>

namespace argand::kernels::cuda {
namespace direct_form {
namespace {

enum Operand : std::uint8_t { input, output, feedforward, feedback };

ARGAND_LANE Pair<double> extended(double x) { return {x}; }
ARGAND_LANE Complex<Pair<double>> extended(Complex<double> z) { return {{z.re}, {z.im}}; }
ARGAND_LANE double rounded(Pair<double> x) { return x.high; }
ARGAND_LANE Complex<double> rounded(Complex<Pair<double>> z) { return {z.re.high, z.im.high}; }

template <class Z>
using Extended = std::conditional_t<std::is_same_v<Z, double>, Pair<double>, Complex<Pair<double>>>;

template <class Z>
struct Job {
  ScanOperand operands[ScanLines::operands]{};
  Walk<ScanLines::operands> lines{};
  Divider line_count{};
  int64_t length = 0;
  int64_t taps = 0;
  int64_t order = 0;
  /// The most steps that a coefficient reaches back.
  int64_t memory = 0;
  int64_t segment_length = 0;
  int64_t segment_count = 1;
  /// Whether the segments start from the carried outputs, and store their own.
  bool is_final = true;
  /// These are ring buffers of inputs and outputs, [taps or order, segments, lines]. Between the launches, row k of
  /// the outputs has the one that lies k steps before the end of the segment.
  Z* inputs = nullptr;
  Z* outputs = nullptr;
  /// The carried outputs are arranged in the same way.
  Z* carried = nullptr;
  /// For each line, the impulse response of the feedback over a segment, and `memory` values of forcing.
  Extended<Z>* responses = nullptr;

  ARGAND_LANE int64_t items() const { return segment_count * lines.count; }
};

/// One line's coefficients, without the zeros at their end.
template <class Z>
struct Coefficients {
  ARGAND_LANE Coefficients(const ScanOperand& operand, int64_t line, int64_t most) : step(operand.step), count(most) {
    if (count > 0) first = operand.elements.data + line;
    while (count > 0 && (*this)[count - 1] == Z{}) --count;
  }
  ARGAND_LANE Z operator[](int64_t k) const { return as<Z>(first + k * step); }

  std::byte* first = nullptr;
  int64_t step;
  int64_t count;
};

/// The last values of a sequence. They are a row apart, so that a warp's accesses coalesce.
template <class Z>
struct Ring {
  ARGAND_LANE void push(Z value) {
    if (size == 0) return;
    newest = (newest == 0 ? size : newest) - 1;
    rows[newest * pitch] = value;
  }
  /// Adds the products of the values and the coefficients, from the oldest on.
  ARGAND_LANE Z add_products(const Coefficients<Z>& coefficients, Z sum) const {
    int64_t row = newest;
#pragma unroll 4
    for (int64_t k = size - 1; k >= 0; --k) {
      row = (row == 0 ? size : row) - 1;
      sum = multiply_add(coefficients[k], rows[row * pitch], sum);
    }
    return sum;
  }

  Z* rows;
  int64_t pitch;
  int64_t size;
  int64_t newest;
};

template <class Z>
ARGAND_KERNEL direct_form_kernel(const __grid_constant__ Job<Z> job) {
  const int64_t items = job.items();
  for (int64_t item = first_item(); item < items; item += item_step()) {
    int64_t segment = item;
    const Offsets<ScanLines::operands> line = job.lines.offsets(peel(segment, job.line_count));
    const Coefficients<Z> forward(job.operands[feedforward], line.of[feedforward], job.taps);
    const Coefficients<Z> back(job.operands[feedback], line.of[feedback], job.order);
    if (!job.is_final && back.count == 0) continue;
    const int64_t begin = segment * job.segment_length;
    const auto sample = [&](int64_t time) { return job.operands[input].template read<Z>(line.of[input], time); };

    Ring<Z> inputs{job.inputs + item, items, forward.count, 0};
#pragma unroll 1
    for (int64_t time = begin - forward.count; time < begin; ++time)
      inputs.push(job.is_final && time >= 0 ? sample(time) : Z{});
    // The ring starts so that a whole segment leaves its newest output in row 0.
    Ring<Z> outputs{job.outputs + item, items, back.count, back.count > 0 ? job.segment_length % back.count : 0};
#pragma unroll 1
    for (int64_t k = back.count - 1; k >= 0; --k) {
      outputs.push(job.is_final && segment > 0 ? job.carried[k * items + item] : Z{});
    }
#pragma unroll 1
    for (int64_t time = begin; time < smaller_of(begin + job.segment_length, job.length); ++time) {
      inputs.push(sample(time));
      const Z result = outputs.add_products(back, inputs.add_products(forward, Z{}));
      outputs.push(result);
      if (job.is_final) job.operands[output].write(line.of[output], time, result);
    }
  }
}

/// A block takes a line. The inputs and outputs before a segment act on it like a forcing in its first steps, whose
/// effect on its last outputs follows from the impulse response.
template <class Z>
ARGAND_KERNEL carry_outputs_kernel(const __grid_constant__ Job<Z> job) {
  const int64_t items = job.items();
  for (int64_t line = blockIdx.x; line < job.lines.count; line += gridDim.x) {
    const Offsets<ScanLines::operands> offsets = job.lines.offsets(line);
    const Coefficients<Z> forward(job.operands[feedforward], offsets.of[feedforward], job.taps);
    const Coefficients<Z> back(job.operands[feedback], offsets.of[feedback], job.order);
    const int64_t memory = larger_of(back.count, forward.count - 1);
    Extended<Z>* const response = job.responses + line * (job.segment_length + job.memory);
    Extended<Z>* const forcing = response + job.segment_length;
    if (back.count == 0) continue;
#pragma unroll 1
    for (int64_t time = 0; thread_number() == 0 && time < job.segment_length; ++time) {
      Extended<Z> sum = extended(time == 0 ? one_of_type<Z>() : Z{});
#pragma unroll 1
      for (int64_t k = smaller_of(back.count, time) - 1; k >= 0; --k) {
        sum = sum + extended(back[k]) * response[time - 1 - k];
      }
      response[time] = sum;
    }
#pragma unroll 1
    for (int64_t segment = 0; segment + 1 < job.segment_count; ++segment) {
      const int64_t item = segment * job.lines.count + line;
      for (int64_t time = thread_number(); time < memory; time += block_threads) {
        Extended<Z> sum{};
#pragma unroll 1
        for (int64_t k = time; segment > 0 && k < back.count; ++k) {
          sum = sum + extended(back[k]) * extended(job.carried[(k - time) * items + item]);
        }
#pragma unroll 1
        for (int64_t k = time + 1; segment > 0 && k < forward.count; ++k) {
          const int64_t earlier = segment * job.segment_length + time - k;
          sum = sum + extended(forward[k]) * extended(job.operands[input].template read<Z>(offsets.of[input], earlier));
        }
        forcing[time] = sum;
      }
      __syncthreads();
      for (int64_t k = thread_number(); k < back.count; k += block_threads) {
        Extended<Z> sum = extended(job.outputs[k * items + item]);
#pragma unroll 1
        for (int64_t time = 0; time < memory; ++time) {
          // The response of an unstable filter may have overflowed, which does not matter while it is at rest.
          if (rounded(forcing[time]) == Z{}) continue;
          sum = sum + forcing[time] * response[job.segment_length - 1 - k - time];
        }
        job.carried[k * items + item + job.lines.count] = rounded(sum);
      }
      __syncthreads();
    }
  }
}

template <class Z>
void run_with(const ScanProblem& problem, bool by_parts) {
  const View none;
  const std::array views = {&problem.terms, &problem.output, &problem.feedforward,
                            problem.order() > 0 ? &problem.feedback : &none};
  const ScanLines lines(problem, views, by_parts);
  Job<Z> job{.lines = Walk<ScanLines::operands>(lines.axes),
             .line_count = Divider(lines.axes.count()),
             .length = problem.length(),
             .taps = problem.taps(),
             .order = problem.order(),
             .memory = std::max(problem.order(), problem.taps() - 1)};
  for (int i = 0; i < ScanLines::operands; ++i) {
    job.operands[i] = ScanOperand(*views[i], problem.dim, problem.reverse && i <= output, by_parts);
  }
  // The segments and the carry are both sequential, so they share the length evenly. The constants are the same on all
  // cards, and so are the bits.
  constexpr int64_t wanted_threads = 1 << 15;
  constexpr int64_t short_line = 256;
  const int64_t most_segments = wanted_threads / job.lines.count;
  job.segment_length = job.length;
  if (most_segments >= 8 && job.length > short_line) {
    const auto balanced = static_cast<int64_t>(std::sqrt(static_cast<double>(job.length)));
    job.segment_length = std::max({balanced, job.order + job.memory, detail::ceil_div(job.length, most_segments)});
  }
  job.segment_count = detail::ceil_div(job.length, job.segment_length);

  const Device device = problem.output.device;
  const int64_t items = job.segment_count * job.lines.count;
  const detail::Buffer rings((job.taps + 2 * job.order) * items * int64_t{sizeof(Z)}, device);
  job.inputs = rings.data<Z>();
  job.outputs = job.inputs + job.taps * items;
  job.carried = job.outputs + job.order * items;
  if (job.segment_count > 1 && job.order > 0) {
    const detail::Buffer responses(job.lines.count * (job.segment_length + job.memory) * int64_t{sizeof(Extended<Z>)},
                                   device);
    job.responses = responses.data<Extended<Z>>();
    job.is_final = false;
    launch(device, direct_form_kernel<Z>, job, items);
    launch_blocks(device, carry_outputs_kernel<Z>, job, job.lines.count);
    job.is_final = true;
  }
  launch(device, direct_form_kernel<Z>, job, items);
}

}  // namespace
}  // namespace direct_form

void direct_form_segments(const ScanProblem& problem) {
  if (is_complex(problem.feedforward.dtype)) return direct_form::run_with<Complex<double>>(problem, false);
  direct_form::run_with<double>(problem, is_complex(problem.output.dtype));
}

}  // namespace argand::kernels::cuda
