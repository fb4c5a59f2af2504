// This kernel checks and repairs a weight gradient that was computed by overlap-save. A block takes one tap of a square
// of channels.
//
// An element's own sum of |x||g| is at least its own modulus, and at least the sum over any part of the positions. The
// noise grows only with the root of the positions, so on ordinary data a hundred of them prove the error bound. If a
// quarter of all do not, the block forms the direct sums.
#include <argand/kernels/cuda/conv/fourier/tile_points.cuh>
#include <argand/kernels/cuda/support/block_fold.cuh>

namespace argand::kernels::cuda {
namespace {

/// Each factor has 2^round_bits elements in shared memory at once: a *round* of positions, by a side of the square.
constexpr int round_bits = 10;
constexpr int least_side_bits = 3;
constexpr int most_side_bits = 5;
/// Equal terms all round in the same direction, so the rounds of a direct sum are added in runs.
constexpr int rounds_per_run = 32;

template <class T>
struct Check : GradientCheck<T> {
  int side_bits;
  Divisor<int> input_blocks;
  Divisor<int> output_blocks;
  Divisor<int> taps[3];
  int blocks;
};

/// A Quad holds a thread's 2 x 2 elements, with the input channel counting fastest.
template <class Z>
struct Quad {
  ARGAND_LANE Quad operator+(Quad other) const {
#pragma unroll
    for (int i = 0; i < 4; ++i) other.of[i] = of[i] + other.of[i];
    return other;
  }

  Z of[4];
};

/// A Square is what a block works on. Its tap lies inside the input for a box of output positions.
struct Square {
  int group;
  int first_input;
  int first_output;
  Point tap;
  Point first;
  Point counts;
  int terms;
};

struct Offsets {
  int64_t input;
  int64_t output;
};

/// The factors double as room for sums over the block.
template <class T>
struct SharedRound {
  ARGAND_LANE explicit SharedRound(int bits)
      : side_bits(bits),
        rows(1 << (round_bits - bits)),
        pitch((1 << bits) + 1),
        inputs(shared_array<NumberPair<T>>()),
        outputs(inputs + rows * pitch),
        offsets(reinterpret_cast<Offsets*>(outputs + rows * pitch)) {}

  /// A thread has two channels of each side, half a side apart, and every few positions of a round.
  ARGAND_LANE int half() const { return 1 << (side_bits - 1); }
  ARGAND_LANE int input() const { return thread_number() & (half() - 1); }
  ARGAND_LANE int output() const { return thread_number() >> (side_bits - 1) & (half() - 1); }
  ARGAND_LANE int first_row() const { return thread_number() >> (2 * side_bits - 2); }
  ARGAND_LANE int row_step() const { return block_threads >> (2 * side_bits - 2); }

  template <class Z>
  ARGAND_LANE Quad<Z> total_of(const Quad<Z>& own) const {
    return fold_block(own, thread_number(), half() * half(), inputs);
  }

  int side_bits;
  int rows;
  int pitch;
  NumberPair<T>* inputs;
  NumberPair<T>* outputs;
  Offsets* offsets;
};

/// Returns the input position that a tap meets at output position 0. Each output is `class_step` further on.
ARGAND_LANE int shift_of(const LatticeAxis& input, int tap) {
  return static_cast<int>(input.origin) + tap * static_cast<int>(input.phase_step);
}

template <class T>
ARGAND_LANE Square square_of(const Check<T>& job, int block) {
  Square square{};
  square.terms = job.output.samples;
#pragma unroll
  for (int axis = 2; axis >= 0; --axis) {
    const LatticeAxis& input = job.input.axes[axis].lattice;
    const int stride = static_cast<int>(input.class_step);
    const int outputs = static_cast<int>(job.output.axes[axis].lattice.size);
    const int shift = shift_of(input, square.tap.at[axis] = peel(block, job.taps[axis]));
    const auto outputs_before = [&](int position) {
      const int count = position > shift ? (position - shift + stride - 1) / stride : 0;
      return count < outputs ? count : outputs;
    };
    square.first.at[axis] = outputs_before(0);
    square.counts.at[axis] = outputs_before(static_cast<int>(input.size)) - square.first.at[axis];
    square.terms *= square.counts.at[axis];
  }
  square.first_input = peel(block, job.input_blocks) << job.side_bits;
  square.first_output = peel(block, job.output_blocks) << job.side_bits;
  square.group = block;
  return square;
}

template <bool Moduli, class T>
ARGAND_LANE void load_factor(const TileOperand& operand, bool conjugate, int group, int first_channel, int rows,
                             int64_t Offsets::* offset, const SharedRound<T>& shared, NumberPair<T>* factor) {
  const bool channels_first = operand.channel_step == sizeof(NumberPair<T>);
  std::byte* base = operand.data + group * operand.group_step;
#pragma unroll
  for (int item = thread_number(), i = 0; i < (1 << round_bits) / block_threads; ++i, item += block_threads) {
    const int row = channels_first ? item >> shared.side_bits : item & (shared.rows - 1);
    const int column = channels_first ? item & ((1 << shared.side_bits) - 1) : item >> (round_bits - shared.side_bits);
    if (row >= rows) continue;
    const int channel = first_channel + column;
    const Complex<T> z = element_at<T>(
        channel < operand.channels ? base + channel * operand.channel_step + shared.offsets[row].*offset : nullptr);
    factor[row * shared.pitch + column] =
        packed(Moduli ? Complex<T>{modulus_estimate(z), 0} : conjugated_if(conjugate, z));
  }
}

/// Returns this thread's part of a round's sums of x g, or of |x||g|.
template <bool Moduli, class T>
ARGAND_LANE Quad<std::conditional_t<Moduli, T, Complex<T>>> sum_round(const Check<T>& job, const Square& square,
                                                                      const SharedRound<T>& shared, int round) {
  const int left = square.terms - round * shared.rows;
  const int rows = left < shared.rows ? left : shared.rows;
  if (thread_number() < rows) {
    int index = round * shared.rows + thread_number();
    Offsets offsets{};
#pragma unroll
    for (int axis = 2; axis >= 0; --axis) {
      const LatticeAxis& input = job.input.axes[axis].lattice;
      const int position = square.first.at[axis] + index % square.counts.at[axis];
      index /= square.counts.at[axis];
      offsets.input += (position * input.class_step + shift_of(input, square.tap.at[axis])) * input.byte_step;
      offsets.output += position * job.output.axes[axis].lattice.byte_step;
    }
    shared.offsets[thread_number()] = {offsets.input + index * job.input.sample_step,
                                       offsets.output + index * job.output.sample_step};
  }
  __syncthreads();
  load_factor<Moduli>(job.input, job.conjugate_input, square.group, square.first_input, rows, &Offsets::input, shared,
                      shared.inputs);
  load_factor<Moduli>(job.output, job.conjugate_output, square.group, square.first_output, rows, &Offsets::output,
                      shared, shared.outputs);
  __syncthreads();
  Quad<std::conditional_t<Moduli, T, Complex<T>>> sums{};
#pragma unroll 2
  for (int row = shared.first_row(); row < rows; row += shared.row_step()) {
#pragma unroll
    for (int i = 0; i < 4; ++i) {
      const Complex<T> x = unpacked<T>(shared.inputs[row * shared.pitch + shared.input() + i % 2 * shared.half()]);
      const Complex<T> g = unpacked<T>(shared.outputs[row * shared.pitch + shared.output() + i / 2 * shared.half()]);
      if constexpr (Moduli) {
        sums.of[i] = fma(x.re, g.re, sums.of[i]);
      } else {
        add_term(sums.of[i], x, g);
      }
    }
  }
  __syncthreads();
  return sums;
}

/// Locates one of a thread's elements. Only the threads with the first row of a round have any.
struct Element {
  std::byte* address;
  /// The index is into an array of [group, output channel, lane].
  int index;
};

template <class T>
ARGAND_LANE Element element_of(const Check<T>& job, const Square& square, const SharedRound<T>& shared, int i) {
  const TileOperand& weight = job.weight;
  const int input = square.first_input + shared.input() + i % 2 * shared.half();
  const int output = square.first_output + shared.output() + i / 2 * shared.half();
  if (shared.first_row() > 0 || input >= weight.channels || output >= weight.samples) return {};
  std::byte* address =
      weight.data + square.group * weight.group_step + output * weight.sample_step + input * weight.channel_step;
  int phase = 0;
#pragma unroll
  for (int axis = 0; axis < 3; ++axis) {
    const TileOperand::Axis& along = weight.axes[axis];
    address += square.tap.at[axis] * along.lattice.byte_step;
    int tap = square.tap.at[axis];
    phase = phase * along.phases.value + peel(tap, along.phases);
  }
  return {address, (square.group * weight.samples + output) * weight.lanes() + phase * weight.channels + input};
}

/// Returns the own sum that an element must be shown to have: 0 if it is known to be within the bound, and infinity if
/// none helps.
template <class T>
ARGAND_LANE T needed_by(const Check<T>& job, const Square& square, const Element& element) {
  constexpr T never = std::numeric_limits<T>::infinity();
  if (element.address == nullptr) return 0;
  const Complex<T> value = element_at<T>(element.address);
  // A tap that only ever meets padding has no gradient, and an optimizer such as Adam would take noise for one.
  if (square.terms == 0 || !is_finite(part_sum(value))) return never;
  if (job.products == nullptr) return 0;
  const int plane = job.groups * job.weight.samples * job.weight.lanes();
  const T size = job.products[plane + element.index];
  if (size == 0) return 0;  // in each tile, one of the two channels is zero
  const T lost = static_cast<T>(job.tiles) * std::numeric_limits<T>::min();
  const T error = job.noise.error(job.products[element.index] + lost, job.magnitudes[element.index]);
  const T needed = error / allowed_error<T>(square.terms);
  if (!is_finite(needed) || is_lopsided(job.products[2 * plane + element.index] / size)) return never;
  return greater(abs(value.re), abs(value.im)) >= needed ? 0 : needed;
}

/// Returns whether a part of the positions shows that all elements have the own sums that they need.
template <class T>
ARGAND_LANE bool is_proved(const Check<T>& job, const Square& square, const SharedRound<T>& shared, int rounds,
                           const Quad<T>& needed) {
  const auto any_above = [&](const Quad<T>& sums) {
    bool above = false;
#pragma unroll
    for (int i = 0; i < 4; ++i) above = above || (needed.of[i] > 0 && !(sums.of[i] >= needed.of[i]));
    return any_in_block(above, shared.offsets);
  };
  if (!any_above({})) return true;
  constexpr T most = std::numeric_limits<T>::max();
  if (any_above({{most, most, most, most}})) return false;
  // An odd step near the golden section of a power of two visits the rounds evenly, however few are taken.
  int bits = 1;
  while (1 << bits < rounds) ++bits;
  const unsigned step = 0x9E3779B9U >> (32 - bits) | 1;
  const int taken = 1 << (bits <= 3 ? bits : (bits <= 5 ? 3 : bits - 2));
  Quad<T> sums{};
  for (int i = 0; i < taken; ++i) {
    const auto round = static_cast<int>(i * step & ((1U << bits) - 1));
    if (round < rounds) sums = sums + sum_round<true>(job, square, shared, round);
    if ((i & (i + 1)) == 0 && !any_above(shared.total_of(sums))) return true;
  }
  return false;
}

template <class T>
ARGAND_KERNEL gradient_check_kernel(const __grid_constant__ Check<T> job) {
  const SharedRound<T> shared(job.side_bits);
  for (auto block = static_cast<int>(blockIdx.x); block < job.blocks; block += gridDim.x) {
    const Square square = square_of(job, block);
    const int rounds = (square.terms + shared.rows - 1) >> (round_bits - job.side_bits);
    Quad<T> needed{};
#pragma unroll
    for (int i = 0; i < 4; ++i) needed.of[i] = needed_by(job, square, element_of(job, square, shared, i));
    if (is_proved(job, square, shared, rounds, needed)) continue;
    Quad<Complex<T>> sums{};
    for (int first = 0; first < rounds; first += rounds_per_run) {
      Quad<Complex<T>> run{};
#pragma unroll 1
      for (int round = first; round < rounds && round < first + rounds_per_run; ++round) {
        run = run + sum_round<false>(job, square, shared, round);
      }
      sums = sums + run;
    }
    sums = shared.total_of(sums);
#pragma unroll
    for (int i = 0; i < 4; ++i) {
      if (needed.of[i] > 0) as<NumberPair<T>>(element_of(job, square, shared, i).address) = packed(sums.of[i]);
    }
  }
}

}  // namespace

template <class T>
void check_gradient(Device device, const GradientCheck<T>& check) {
  const TileOperand& weight = check.weight;
  const Triple taps = {weight.axes[0].lattice.size, weight.axes[1].lattice.size, weight.axes[2].lattice.size};
  const auto squares = [](int channels, int bits) { return detail::ceil_div(channels, 1 << bits); };
  const auto blocks = [&](int bits) {
    return check.groups * taps[0] * taps[1] * taps[2] * squares(weight.samples, bits) * squares(weight.channels, bits);
  };
  // Larger squares read less, but there must be enough of them for a card.
  constexpr int64_t wanted_blocks = 256;
  int bits = most_side_bits;
  while (bits > least_side_bits &&
         (blocks(bits) < wanted_blocks || 1 << (bits - 1) >= std::min(weight.samples, weight.channels))) {
    --bits;
  }
  const Check<T> job{check,
                     bits,
                     Divisor<int>(squares(weight.channels, bits)),
                     Divisor<int>(squares(weight.samples, bits)),
                     {Divisor<int>(taps[0]), Divisor<int>(taps[1]), Divisor<int>(taps[2])},
                     static_cast<int>(blocks(bits))};
  const std::size_t row_bytes = 2 * sizeof(NumberPair<T>) * ((1 << bits) + 1) + sizeof(Offsets);
  launch_blocks(device, gradient_check_kernel<T>, job, job.blocks, row_bytes << (round_bits - bits));
}

template void check_gradient(Device, const GradientCheck<float>&);
template void check_gradient(Device, const GradientCheck<double>&);

}  // namespace argand::kernels::cuda
