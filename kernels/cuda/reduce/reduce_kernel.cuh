// This is the kernel of all reductions. A block is a grid of threads: each column reduces its own outputs, and its rows
// share their terms and then merge in a tree. The order of the merges depends on the shapes alone, so results repeat
// bit for bit.
#pragma once

#include <argand/kernels/cuda/support/numbers.cuh>
#include <argand/kernels/cuda/support/sum.cuh>
#include <argand/kernels/cuda/support/walk.cuh>

namespace argand::kernels::cuda {

/// These name what the strides of the kept axes lead to, and those of the reduced ones.
enum KeptStride : std::uint8_t { in_input, in_values, in_positions, in_centre };
enum TermStride : std::uint8_t { term_offset, term_position, term_centre };

template <class T>
struct Reduction {
  Elements input;
  /// If the input holds the extremes of an earlier pass, this says where each was found.
  const int64_t* input_positions;
  /// Only Distances reads the centre.
  Elements centre;
  /// Whether one element of the centre serves a whole pack.
  bool centre_repeats;
  /// Either may have no data.
  Elements values, positions;
  /// The outermost axis counts the shares.
  Walk<4> kept;
  Walk<3> terms;
  /// The terms of each output are dealt out to this many columns, whose results a second pass reduces.
  Divider columns_per_share;
  int64_t shares;
  int columns, rows;
  /// Whether neighbouring threads are in neighbouring columns, rather than rows.
  bool columns_adjoin;
  /// The numbers of a pack go to this many consecutive outputs in turn; with each turn, the position moves on.
  int outputs_per_pack;
  int64_t position_step;
  T divisor;
  bool smallest;
};

template <class T>
struct Sum {
  using Number = T;

  static ARGAND_LANE Sum none(bool /*smallest*/) { return {CompensatedSum<T>::none()}; }
  static ARGAND_LANE Sum of(T x, int64_t /*position*/) { return {CompensatedSum<T>::of(x)}; }

  ARGAND_LANE void merge(const Sum& other, bool /*smallest*/) { sum.merge(other.sum); }
  ARGAND_LANE T value(T divisor) const { return sum.divided_by(divisor); }
  ARGAND_LANE int64_t position() const { return 0; }

  CompensatedSum<T> sum;
};

/// A sum of squared distances from a centre. Its terms are whole elements, not their parts.
template <class T>
struct Distances : Sum<T> {
  static ARGAND_LANE Distances none(bool smallest) { return {Sum<T>::none(smallest)}; }

  /// The distance is shrunk before it is squared, so the sum keeps its headroom even if the square overflows.
  ARGAND_LANE void add(Complex<T> distance) {
    constexpr T shrink = 0x1p-31;
    static_assert(shrink * shrink * CompensatedSum<T>::headroom == 1);
    this->sum.merge({{squared_modulus(distance)}, squared_modulus(distance * shrink)});
  }
};

template <class State>
inline constexpr bool has_centre = std::is_same_v<State, Distances<typename State::Number>>;

template <class T>
struct Extreme {
  using Number = T;

  static ARGAND_LANE Extreme none(bool smallest) {
    using Limits = std::numeric_limits<T>;
    constexpr T top = Limits::has_infinity ? Limits::infinity() : Limits::max();
    constexpr T bottom = Limits::has_infinity ? -Limits::infinity() : Limits::lowest();
    return {smallest ? top : bottom, std::numeric_limits<int64_t>::max()};
  }
  static ARGAND_LANE Extreme of(T x, int64_t position) { return {x, position}; }

  ARGAND_LANE void merge(const Extreme& other, bool smallest) {
    const bool beats = is_nan(other.best) ? !is_nan(best) : (smallest ? other.best < best : other.best > best);
    const bool ties = other.best == best || (is_nan(other.best) && is_nan(best));
    if (beats || (ties && other.at < at)) *this = other;
  }

  ARGAND_LANE T value(T /*divisor*/) const { return best; }
  ARGAND_LANE int64_t position() const { return at; }

  T best;
  int64_t at;
};

/// Merges one thread's terms into the first `outputs_per_pack` of its states.
template <class State, int Width, class T>
ARGAND_LANE void reduce_terms(const Reduction<T>& job, const Offsets<4>& start, int64_t first_term,
                              State (&states)[Width]) {
  for (int64_t term = first_term; term < job.terms.count; term += job.shares * job.rows) {
    const Offsets<3> found = job.terms.offsets(term);
    const int64_t offset = start.of[in_input] + found.of[term_offset];
    int64_t position = found.of[term_position];
    T numbers[Width];
    if constexpr (Width > 1) {
      load_packs<(Width * sizeof(T) > pack_bytes)>(job.input, offset, numbers);
    } else {
      load(job.input, offset, numbers[0]);
      if (job.input_positions != nullptr) position = job.input_positions[offset / sizeof(T)];
    }
#pragma unroll
    for (int i = 0; i < Width; ++i) {
      states[i].merge(State::of(numbers[i], position + i / job.outputs_per_pack * job.position_step), job.smallest);
    }
  }
  // Folds the upper half of the states onto the lower, until one is left for each output. The indices are constants,
  // which keeps the states in registers.
#pragma unroll
  for (int i = Width - 1; i > 0; --i) {
    const int half = i >= 4 ? 4 : (i >= 2 ? 2 : 1);
    if (half >= job.outputs_per_pack) states[i - half].merge(states[i], job.smallest);
  }
}

/// Adds one thread's terms to its state. In a pack, two real numbers count as one complex.
template <int Width, class T>
ARGAND_LANE void add_distances(const Reduction<T>& job, const Offsets<4>& start, int64_t first_term,
                               Distances<T>& state) {
  for (int64_t term = first_term; term < job.terms.count; term += job.shares * job.rows) {
    const Offsets<3> found = job.terms.offsets(term);
    const int64_t offset = start.of[in_input] + found.of[term_offset];
    const int64_t centre_offset = start.of[in_centre] + found.of[term_centre];
    if constexpr (Width == 1) {
      state.add(loaded<Complex<T>>(job.input, offset) - loaded<Complex<T>>(job.centre, centre_offset));
    } else {
      constexpr bool maybe_16_bit = Width * sizeof(T) > pack_bytes;
      Run<T, true, Width / 2> inputs;
      Run<T, true, Width / 2> centres;
      load_packs<maybe_16_bit>(job.input, offset, inputs.numbers);
      if (job.centre_repeats) {
        const auto centre = loaded<Complex<T>>(job.centre, centre_offset);
#pragma unroll
        for (int i = 0; i < Width / 2; ++i) centres.set(i, {centre.re, job.input.complex ? centre.im : centre.re});
      } else {
        load_packs<maybe_16_bit>(job.centre, centre_offset, centres.numbers);
      }
#pragma unroll
      for (int i = 0; i < Width / 2; ++i) state.add(inputs.get(i) - centres.get(i));
    }
  }
}

/// Leaves each column's result in its first row.
template <class State, int Width, class T>
ARGAND_LANE void merge_rows(const Reduction<T>& job, int row, State (&states)[Width]) {
  State* mine = shared_array<State>() + threadIdx.x;
  const int row_step = job.columns_adjoin ? job.columns : 1;
  // A slot is written once, by a row that then retires.
  for (int half = job.rows / 2; half > 0; half /= 2) {
#pragma unroll
    for (int i = 0; i < Width; ++i) {
      if (i < job.outputs_per_pack && row >= half && row < 2 * half) mine[i * block_threads] = states[i];
    }
    __syncthreads();
#pragma unroll
    for (int i = 0; i < Width; ++i) {
      if (i < job.outputs_per_pack && row < half)
        states[i].merge(mine[i * block_threads + half * row_step], job.smallest);
    }
  }
}

template <class State, int Width>
ARGAND_KERNEL reduce_kernel(const __grid_constant__ Reduction<typename State::Number> job) {
  constexpr int most_outputs = has_centre<State> ? 1 : Width;
  const int thread = static_cast<int>(threadIdx.x);
  const int row = job.columns_adjoin ? thread / job.columns : thread % job.rows;
  const int column = job.columns_adjoin ? thread % job.columns : thread / job.rows;
  const int64_t step = static_cast<int64_t>(gridDim.x) * job.columns;
  for (int64_t first = static_cast<int64_t>(blockIdx.x) * job.columns; first < job.kept.count; first += step) {
    const bool active = first + column < job.kept.count;
    const Offsets<4> offsets = job.kept.offsets(first + column);
    int64_t share = first + column;
    peel(share, job.columns_per_share);
    State states[most_outputs];
#pragma unroll
    for (State& state : states) state = State::none(job.smallest);
    if constexpr (has_centre<State>) {
      if (active) add_distances<Width>(job, offsets, share * job.rows + row, states[0]);
    } else {
      if (active) reduce_terms(job, offsets, share * job.rows + row, states);
    }
    merge_rows(job, row, states);
    if (job.rows > 1 && first + step < job.kept.count) __syncthreads();  // before the slots are written again
#pragma unroll
    for (int i = 0; i < most_outputs; ++i) {
      if (!active || row != 0 || i >= job.outputs_per_pack) continue;
      if (job.values.data != nullptr) {
        store(job.values, offsets.of[in_values] + i * job.values.part_bytes, states[i].value(job.divisor));
      }
      if (job.positions.data != nullptr) {
        as<int64_t>(job.positions.data + offsets.of[in_positions] + i * sizeof(int64_t)) = states[i].position();
      }
    }
  }
}

}  // namespace argand::kernels::cuda
