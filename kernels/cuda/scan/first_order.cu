// The first-order recurrence on the GPU. A block takes a tile of some lines at a time, and each thread a few
// consecutive steps of one line. The threads summarise their steps, scan the summaries to predict their first states,
// and then run the steps. Tiles pass through shared memory, so that global accesses coalesce in any layout.
//
// Lines that would leave most of the card idle are cut into segments, for three launches. No block waits for another,
// and the order of the operations depends on the layout alone.
#include <argand/core/allocator.hpp>
#include <argand/kernels/cuda/scan/scan_operand.cuh>
#include <argand/kernels/cuda/support/block_fold.cuh>

namespace argand::kernels::cuda {

#include <argand/kernels/math/scan_segment.inl>

namespace first_order {
namespace {

enum Operand : std::uint8_t { factors, terms, output, initial };
enum class Stage : std::uint8_t { whole, summarize, finish, repair };

constexpr int step_bits = 3;
constexpr int thread_steps = 1 << step_bits;
/// A spare slot for each thread and each line keeps their accesses in different banks.
constexpr int tile_slots = block_threads * (thread_steps + 2);

template <class Z>
struct Segment {
  SegmentSummary<Z> summary;
  Z start, end;
  bool is_start_reliable;
};

template <class Z>
struct Job {
  ScanOperand operands[ScanLines::operands]{};
  Walk<ScanLines::operands> lines{};
  int64_t length = 0;
  bool conjugate = false;
  /// Each line of a tile has 2^time_bits threads, and 2^adjacent_bits lines lie side by side in memory.
  int time_bits = 0;
  int adjacent_bits = 0;
  Stage stage = Stage::whole;
  /// The number of blocks that cover all lines once.
  Divider groups{};
  int64_t segment_length = 0;
  int segment_count = 1;
  /// These are [lines, segment_count].
  Segment<Z>* segments = nullptr;
};

/// One thread's part in a block's work on a group of lines. All threads must make the same calls.
template <class Z>
class Group {
 public:
  using Summary = SegmentSummary<Z>;
  static constexpr std::size_t shared_bytes = tile_slots * sizeof(Z) + block_threads * sizeof(Offsets<initial>);
  static_assert(block_threads * sizeof(Summary) <= tile_slots * sizeof(Z) && shared_bytes <= 48 << 10);

  ARGAND_LANE Group(const Job<Z>& job, int64_t group)
      : job_(job),
        threads_(1 << job.time_bits),
        rank_(thread_number() & (threads_ - 1)),
        column_(thread_number() >> job.time_bits),
        first_line_(group << (block_bits - job.time_bits)),
        has_line_(first_line_ + column_ < job.lines.count) {
    if (has_line_) {
      const Offsets<ScanLines::operands> offsets = job.lines.offsets(first_line_ + column_);
      if (rank_ == 0) line_offsets()[column_] = {{offsets.of[factors], offsets.of[terms], offsets.of[output]}};
      if (job.operands[initial].exists()) initial_ = job.operands[initial].template read<Z>(offsets.of[initial], 0);
      if (job.operands[factors].exists())
        first_factor_ = job.operands[factors].template read<Z>(offsets.of[factors], 0);
    }
    __syncthreads();
  }

  ARGAND_LANE void run(int segment) {
    const bool in_segments = job_.stage == Stage::summarize || job_.stage == Stage::finish;
    if (job_.stage == Stage::repair && !needs_repair()) return;
    Z state = job_.stage == Stage::finish ? predict_start(segment) : initial_;
    Summary total = nothing();
    const int64_t begin = in_segments ? segment * job_.segment_length : 0;
    const int64_t end = in_segments ? smaller_of(begin + job_.segment_length, job_.length) : job_.length;
    for (int64_t first = begin; first < end; first += threads_ * thread_steps) {
      const auto steps = static_cast<int>(smaller_of<int64_t>(end - first, threads_ * thread_steps));
      load(first, steps);
      const Summary before = scan(summarize());
      if (job_.stage == Stage::summarize) {
        total = total.then(summaries()[thread_number() | (threads_ - 1)]);
      } else {
        __syncthreads();
        state = finish_tile(before, state, steps);
        for_each_element(steps, [&](int column, int step) {
          if (job_.operands[output].step == 0 && first + step + 1 < job_.length) return;
          job_.operands[output].write(line_offsets()[column].of[output], first + step, slot(column, step));
        });
      }
      __syncthreads();
    }
    if (!has_line_ || rank_ != 0) return;
    if (job_.stage == Stage::summarize) segments()[segment].summary = total;
    if (job_.stage == Stage::finish) segments()[segment].end = state;
  }

 private:
  static ARGAND_LANE Summary nothing() { return {one_of_type<Z>(), Z{}}; }

  // The summaries take turns with the tile in shared memory.
  static ARGAND_LANE Summary* summaries() { return shared_array<Summary>(); }
  static ARGAND_LANE Offsets<initial>* line_offsets() {
    return reinterpret_cast<Offsets<initial>*>(shared_array<Z>() + tile_slots);
  }
  ARGAND_LANE Z& slot(int column, int step) const {
    return shared_array<Z>()[column * (threads_ * (thread_steps + 1) + 1) + step + (step >> step_bits)];
  }
  ARGAND_LANE Z& own_slot(int i) const { return slot(column_, rank_ * thread_steps + i); }
  /// No step of the tile has this slot.
  static ARGAND_LANE void* flag() { return shared_array<Z>() + thread_steps; }
  ARGAND_LANE Segment<Z>* segments() const { return job_.segments + (first_line_ + column_) * job_.segment_count; }

  /// Shares the tile's elements among the threads, in the order of the leading operand's memory.
  template <class Visit>
  ARGAND_LANE void for_each_element(int steps, const Visit& visit) const {
    const int adjacent = job_.adjacent_bits;
    const int line_bits = job_.time_bits + step_bits;
#pragma unroll 4
    for (int i = thread_number(); i < block_threads * thread_steps; i += block_threads) {
      const int step = i >> adjacent & ((1 << line_bits) - 1);
      const int column = (i >> (adjacent + line_bits) << adjacent) + (i & ((1 << adjacent) - 1));
      if (step < steps && first_line_ + column < job_.lines.count) visit(column, step);
    }
  }

  /// Gives the thread its steps of one operand, or else `constant` for each.
  ARGAND_LANE void load(Operand operand, bool varies, Z constant, int64_t first, int steps, Z (&own)[thread_steps]) {
    if (varies) {
      for_each_element(steps, [&](int column, int step) {
        slot(column, step) = job_.operands[operand].template read<Z>(line_offsets()[column].of[operand], first + step);
      });
      __syncthreads();
    }
#pragma unroll
    for (int i = 0; i < thread_steps; ++i) own[i] = varies && i < own_steps_ ? own_slot(i) : constant;
    if (varies) __syncthreads();
  }

  ARGAND_LANE void load(int64_t first, int steps) {
    own_steps_ = has_line_ ? steps - rank_ * thread_steps : 0;
    load(factors, job_.operands[factors].step != 0, first_factor_, first, steps, factors_);
    load(terms, has_terms(), Z{}, first, steps, terms_);
    if (!job_.conjugate) return;
#pragma unroll
    for (Z& factor : factors_) factor = conj(factor);
  }

  ARGAND_LANE bool has_terms() const { return job_.operands[terms].exists(); }
  ARGAND_LANE Z step(int i, Z state) const {
    return has_terms() ? scan_step(factors_[i], state, terms_[i]) : factors_[i] * state;
  }

  ARGAND_LANE Summary summarize() const {
    Summary own = nothing();
#pragma unroll
    for (int i = 0; i < thread_steps; ++i) {
      if (i >= own_steps_) break;
      const bool restarts = has_terms() && factors_[i] == Z{};
      own = {restarts ? Z{} : factors_[i] * own.factor, step(i, own.term), own.restarts || restarts,
             own.is_doubtful || size_of(factors_[i]) > Summary::harmless_growth};
    }
    return own;
  }

  /// Returns the summary of the line's earlier threads, by Hillis and Steele's scan. Each thread's place in
  /// `summaries()` is left with that and its own.
  ARGAND_LANE Summary scan(Summary own) const {
    Summary* const mine = summaries() + thread_number();
    *mine = own;
    __syncthreads();
#pragma unroll 1
    for (int distance = 1; distance < threads_; distance *= 2) {
      const bool merges = has_line_ && rank_ >= distance;
      if (merges) own = mine[-distance].then(own);
      __syncthreads();
      if (merges) *mine = own;
      __syncthreads();
    }
    return rank_ > 0 ? mine[-1] : nothing();
  }

  /// Puts the results in the tile, and returns the line's last state.
  ARGAND_LANE Z finish_tile(const Summary& before, Z state, int steps) const {
    const bool follows = rank_ > 0 && own_steps_ > 0;
    const Z start = follows ? before.after(state) : state;
    run_steps(start);
    __syncthreads();
    const auto previous = [&] { return slot(column_, rank_ * thread_steps - 1); };
    if (any_in_block(follows && !prediction_holds(start, previous(), before.is_reliable_for(state)), flag())) {
#pragma unroll 1
      for (int turn = 1; turn < threads_; ++turn) {
        if (follows && rank_ == turn) run_steps(previous());
        __syncthreads();
      }
    }
    return has_line_ ? slot(column_, steps - 1) : state;
  }

  ARGAND_LANE void run_steps(Z state) const {
#pragma unroll
    for (int i = 0; i < thread_steps; ++i) {
      if (i >= own_steps_) break;
      own_slot(i) = state = step(i, state);
    }
  }

  /// Returns the state before a segment, and records it for the check.
  ARGAND_LANE Z predict_start(int segment) const {
    const int share = (segment + threads_ - 1) >> job_.time_bits;
    Summary own = nothing();
#pragma unroll 1
    for (int i = rank_ * share; has_line_ && i < smaller_of((rank_ + 1) * share, segment); ++i) {
      own = own.then(segments()[i].summary);
    }
    scan(own);
    const Summary before = summaries()[thread_number() | (threads_ - 1)];
    __syncthreads();
    const Z start = segment > 0 ? before.after(initial_) : initial_;
    if (has_line_ && rank_ == 0) {
      segments()[segment].start = start;
      segments()[segment].is_start_reliable = before.is_reliable_for(initial_);
    }
    return start;
  }

  ARGAND_LANE bool needs_repair() const {
    bool holds = true;
#pragma unroll 1
    for (int i = rank_ + 1; has_line_ && holds && i < job_.segment_count; i += threads_) {
      holds = prediction_holds(segments()[i].start, segments()[i - 1].end, segments()[i].is_start_reliable);
    }
    return any_in_block(!holds, flag());
  }

  const Job<Z>& job_;
  /// The threads of each line, and this thread's place among them.
  int threads_;
  int rank_;
  int column_;
  int64_t first_line_;
  bool has_line_;
  Z initial_{};
  Z first_factor_ = one_of_type<Z>();
  /// The steps that are left in the tile from this thread's first on.
  int own_steps_ = 0;
  Z factors_[thread_steps];
  Z terms_[thread_steps];
};

ARGAND_LANE int64_t blocks_of(int64_t groups, Stage stage, int segment_count) {
  return stage == Stage::repair ? groups : groups * segment_count;
}

template <class Z>
ARGAND_KERNEL first_order_kernel(const __grid_constant__ Job<Z> job) {
  for (int64_t block = blockIdx.x; block < blocks_of(job.groups.divisor, job.stage, job.segment_count);
       block += gridDim.x) {
    int64_t segment = block;
    const int64_t group = peel(segment, job.groups);
    Group<Z>(job, group).run(static_cast<int>(segment));
    __syncthreads();
  }
}

int bits_for(int64_t count, int most_bits) {
  return std::countr_zero<unsigned>(power_of_two_for(count, 1 << most_bits));
}

template <class Z>
void run_with(const ScanProblem& problem, bool by_parts) {
  const std::array views = {&problem.factors, &problem.terms, &problem.output, &problem.initial};
  const ScanLines lines(problem, views, by_parts);
  Job<Z> job{
      .lines = Walk<ScanLines::operands>(lines.axes), .length = problem.length(), .conjugate = problem.conjugate};
  for (int i = 0; i < ScanLines::operands; ++i) {
    job.operands[i] = ScanOperand(*views[i], problem.dim, problem.reverse, by_parts);
  }
  // Sixteen adjacent lines fill their sectors. The other threads go along time, as far as it reaches.
  job.time_bits = bits_for(detail::ceil_div(job.length, thread_steps), block_bits - bits_for(lines.adjacent, 4));
  job.adjacent_bits = bits_for(lines.adjacent, block_bits - job.time_bits);
  const int64_t groups = detail::ceil_div(job.lines.count, block_threads >> job.time_bits);
  job.groups = Divider(groups);
  const auto start = [&](Stage stage, int64_t blocks) {
    job.stage = stage;
    launch_blocks(problem.output.device, first_order_kernel<Z>, job, blocks, Group<Z>::shared_bytes);
  };

  // These are constants, so that all cards give the same bits.
  constexpr int64_t few_blocks = 128;
  constexpr int64_t wanted_blocks = 512;
  constexpr int64_t few_tiles = 4;
  const int64_t tile_steps = thread_steps << job.time_bits;
  const int64_t tiles = detail::ceil_div(job.length, tile_steps);
  if (groups > few_blocks || tiles <= few_tiles) return start(Stage::whole, groups);
  job.segment_length = tile_steps * detail::ceil_div(tiles, wanted_blocks / groups);
  job.segment_count = static_cast<int>(detail::ceil_div(job.length, job.segment_length));
  const detail::Buffer segments(job.lines.count * job.segment_count * int64_t{sizeof(Segment<Z>)},
                                problem.output.device);
  job.segments = segments.data<Segment<Z>>();
  start(Stage::summarize, groups * job.segment_count);
  start(Stage::finish, groups * job.segment_count);
  if constexpr (!std::is_integral_v<Z>) start(Stage::repair, groups);
}

}  // namespace
}  // namespace first_order

void first_order_segments(const ScanProblem& problem) {
  using first_order::run_with;
  if (!is_floating(problem.output.dtype)) return run_with<std::uint64_t>(problem, false);
  if (!is_complex(problem.output.dtype)) return run_with<double>(problem, false);
  const bool by_parts = !(problem.factors && is_complex(problem.factors.dtype)) && is_complex(problem.terms.dtype);
  by_parts ? run_with<double>(problem, true) : run_with<Complex<double>>(problem, false);
}

}  // namespace argand::kernels::cuda
