// This is the GPU's softmax, with the formulas of kernels/math/softmax.inl. A team of 1 to 256 threads takes each line.
// A line that fits their registers is read once; a longer one is read twice, a chunk at a time, by the online softmax.
// The order of the sums depends on the layout alone, so results repeat bit for bit.
#include <argand/core/allocator.hpp>
#include <argand/kernels/cuda/implementations.hpp>
#include <argand/kernels/cuda/support/team.cuh>
#include <argand/kernels/cuda/support/walk.cuh>
#include <argand/kernels/elementwise.hpp>
#include <argand/kernels/softmax.hpp>

namespace argand::kernels::cuda {

#include <argand/kernels/math/overloads.inl>

#include <argand/kernels/math/network_formulas.inl>

#include <argand/kernels/math/softmax.inl>

namespace {

enum Operand : std::uint8_t { input, second_input, output, unrounded, operand_count };

/// A few very long lines would leave most of the card idle. Each is then cut into shares, for two launches.
enum class Stage : std::uint8_t { whole, summarize_shares, finish_shares };

template <class T>
struct Summary {
  T shift, total;
};

template <class T>
struct SoftmaxJob {
  SoftmaxFormula<T> formula;
  LineOperand operands[operand_count]{};
  Walk<operand_count> lines{};
  int64_t length = 0;
  Teams teams{};
  Stage stage = Stage::whole;
  /// The number of blocks that cover all lines once.
  Divider blocks_per_share{};
  int shares = 1;
  /// The summaries are [lines, shares].
  Summary<T>* summaries = nullptr;
};

/// This is one instruction, which ignores NaN.
ARGAND_LANE float larger(float a, float b) { return ::fmaxf(a, b); }
ARGAND_LANE double larger(double a, double b) { return ::fmax(a, b); }

/// Holds one thread's numbers of a chunk: the input, or for the gradient the result and its cotangent.
template <class SomeChunk, bool Gradient>
class Numbers {
 public:
  using T = typename SomeChunk::Number;

  ARGAND_LANE Numbers(const SoftmaxJob<T>& job, const Offsets<operand_count>& line, const SomeChunk& chunk)
      : job_(job), line_(line), chunk_(chunk) {
    chunk.template load<!Gradient>(job.operands[input], line.of[input], Gradient ? 0 : -infinity<T>(), first_);
    if (!Gradient && job.operands[second_input].data == nullptr) return;
    chunk.template load<Gradient>(job.operands[second_input], line.of[second_input], 0, second_);
    if constexpr (!Gradient) replace([&](int i) { return job.formula.masked(first_[i], second_[i]); });
  }

  /// NaN is passed over here, and spoils the total.
  ARGAND_LANE T largest() const {
    T found = job_.formula.least_shift();
#pragma unroll
    for (const T x : first_) found = larger(x, found);
    return found;
  }

  /// For a softmax, this leaves the terms in the place of the input.
  ARGAND_LANE T sum_of_terms([[maybe_unused]] T shift) {
    const SoftmaxFormula<T>& formula = job_.formula;
    if constexpr (Gradient) {
      if (formula.logarithm) return sum_of([&](int i) { return second_[i]; });
      return sum_of([&](int i) { return formula.strong_product(first_[i], second_[i]); });
    } else {
      if (formula.logarithm) return sum_of([&](int i) { return formula.term(first_[i], shift); });
      make_terms(shift);
      return sum_of([&](int i) { return first_[i]; });
    }
  }

  ARGAND_LANE void make_terms(T shift) {
    replace([&](int i) { return job_.formula.term(first_[i], shift); });
  }

  /// Stores the results. A softmax must have its terms.
  ARGAND_LANE void finish(Summary<T> all) {
    const SoftmaxFormula<T>& formula = job_.formula;
    if (Gradient && formula.logarithm) {
      replace([&](int i) { return formula.log_gradient(first_[i], second_[i], all.total); });
    } else if (Gradient) {
      replace([&](int i) { return formula.gradient(first_[i], second_[i], all.total); });
    } else if (formula.logarithm) {
      const T log_total = log(all.total);
      replace([&](int i) { return formula.log_value(first_[i], all.shift, log_total); });
    } else {
      const T factor = formula.factor(all.total);
      replace([&](int i) { return first_[i] * factor; });
    }
    chunk_.template store<true>(job_.operands[output], line_.of[output], first_);
    if (!Gradient && job_.operands[unrounded].data != nullptr) {
      chunk_.template store<false>(job_.operands[unrounded], line_.of[unrounded], first_);
    }
  }

 private:
  static constexpr int slots = SomeChunk::slots;

  template <class Value>
  ARGAND_LANE void replace(Value value) {
#pragma unroll
    for (int i = 0; i < slots; ++i) first_[i] = value(i);
  }

  template <int First = 0, int Count = slots, class Term>
  static ARGAND_LANE T sum_of(Term term) {
    if constexpr (Count == 1) {
      return term(First);
    } else {
      return sum_of<First, Count / 2>(term) + sum_of<First + Count / 2, Count / 2>(term);
    }
  }

  const SoftmaxJob<T>& job_;
  const Offsets<operand_count>& line_;
  SomeChunk chunk_;
  T first_[slots];
  T second_[slots];
};

template <class T>
ARGAND_LANE T largest_in(const Teams& teams, T x) {
  return teams.merge(x, [](T a, T b) { return larger(a, b); });
}

template <class T>
ARGAND_LANE T sum_in(const Teams& teams, T x) {
  return teams.merge(x, [](T a, T b) { return a + b; });
}

/// This kernel takes lines of one chunk.
template <class SomeChunk, bool Gradient>
ARGAND_KERNEL softmax_kernel(const __grid_constant__ SoftmaxJob<typename SomeChunk::Number> job) {
  const Teams& teams = job.teams;
  for (int64_t block = blockIdx.x; block < job.blocks_per_share.divisor; block += gridDim.x) {
    const int64_t line = block * teams.per_block + teams.team();
    const Offsets<operand_count> offsets = job.lines.offsets(line);
    // Threads without a line still take part in the merges.
    Numbers<SomeChunk, Gradient> numbers(job, offsets, SomeChunk(teams, 0, line < job.lines.count ? job.length : 0));
    Summary<typename SomeChunk::Number> all{};
    if constexpr (!Gradient) all.shift = largest_in(teams, numbers.largest());
    all.total = sum_in(teams, numbers.sum_of_terms(all.shift));
    numbers.finish(all);
  }
}

/// A sum of terms whose shift is not known in advance, as in an online softmax.
template <class T>
struct OnlineSum {
  /// The shift follows the largest number only in steps of more than 1. Each rescaling then shrinks the roundings of
  /// the earlier ones, which would otherwise pile up along a rising line.
  ARGAND_LANE void follow(T largest) {
    if (!(largest > shift + 1)) return;
    sum.scale(SoftmaxFormula<T>::term(shift, largest));
    shift = largest;
  }

  T shift = SoftmaxFormula<T>::least_shift();
  RunningSum<T> sum;
};

/// This kernel takes lines of several chunks. For the gradient, all shifts stay equal.
template <class SomeChunk, bool Gradient>
ARGAND_KERNEL long_softmax_kernel(const __grid_constant__ SoftmaxJob<typename SomeChunk::Number> job) {
  using T = typename SomeChunk::Number;
  const Teams& teams = job.teams;
  const int64_t chunk_length = teams.size * SomeChunk::slots;
  const int64_t stride = job.shares * chunk_length;
  for (int64_t block = blockIdx.x; block < job.blocks_per_share.divisor * job.shares; block += gridDim.x) {
    int64_t share = block;
    const int64_t line = peel(share, job.blocks_per_share) * teams.per_block + teams.team();
    const Offsets<operand_count> offsets = job.lines.offsets(line);
    const int64_t length = line < job.lines.count ? job.length : 0;
    OnlineSum<T> own;
    if (job.stage == Stage::finish_shares) {
      for (int i = teams.thread_rank(); i < job.shares && length > 0; i += teams.size) {
        const Summary<T> other = job.summaries[line * job.shares + i];
        own.follow(other.shift);
        own.sum.add(other.total * job.formula.term(other.shift, own.shift));
      }
    } else {
      for (int64_t start = share * chunk_length; start < length; start += stride) {
        Numbers<SomeChunk, Gradient> numbers(job, offsets, SomeChunk(teams, start, length));
        if constexpr (!Gradient) own.follow(numbers.largest());
        own.sum.add(numbers.sum_of_terms(own.shift));
      }
    }
    Summary<T> all{Gradient ? own.shift : largest_in(teams, own.shift), 0};
    all.total = sum_in(teams, own.sum.value() * job.formula.term(own.shift, all.shift));
    if (job.stage == Stage::summarize_shares) {
      if (teams.thread_rank() == 0 && length > 0) job.summaries[line * job.shares + share] = all;
      continue;
    }
    for (int64_t start = share * chunk_length; start < length; start += stride) {
      Numbers<SomeChunk, Gradient> numbers(job, offsets, SomeChunk(teams, start, length));
      if (!Gradient && !job.formula.logarithm) numbers.make_terms(all.shift);
      numbers.finish(all);
    }
  }
}

template <class T>
class SoftmaxPlanner {
 public:
  explicit SoftmaxPlanner(const SoftmaxProblem& problem) : problem_(problem), job_{SoftmaxFormula<T>(problem)} {
    std::array views = {&problem.input, &problem.second_input(), &problem.output, &problem.unrounded};
    for (int i = 0; i < operand_count; ++i) {
      if (*views[i]) {
        job_.operands[i] = LineOperand(*views[i], problem.dim);
      } else {
        views[i] = nullptr;
      }
    }
    Shape others = problem.output.shape;
    job_.length = std::exchange(others[problem.dim], 1);
    lines_ = Axes(views, others, problem.output.order());
    job_.lines = Walk<operand_count>(lines_);
    side_by_side_ = lines_.rank() > 0 && std::abs(lines_[0].strides[output]) < std::abs(job_.operands[output].step);
  }

  void run() {
    if constexpr (std::is_same_v<T, float>) {
      if (can_pack()) return run_with<pack_numbers>();
    }
    run_with<1>();
  }

 private:
  /// These count the numbers that a thread holds. With few, short lines get enough threads for their loads to fill
  /// sectors.
  static constexpr int few_slots = 4;
  static constexpr int many_slots = 64 / sizeof(T);

  bool can_pack() const {
    if (job_.length % pack_numbers != 0) return false;
    for (int i = 0; i < operand_count; ++i) {
      const LineOperand& operand = job_.operands[i];
      if (operand.data == nullptr) continue;
      const int64_t bytes = pack_numbers * element_size(operand.dtype);
      const bool aligned = reinterpret_cast<std::intptr_t>(operand.data) % bytes == 0;
      if (operand.step * pack_numbers != bytes || !aligned || !lines_.keeps_alignment(i, 0, bytes)) return false;
    }
    return true;
  }

  /// Neighbouring threads go along whichever is contiguous: a line, or the lines side by side.
  void arrange_teams(int slots) {
    constexpr int two_sectors = 64;
    const int64_t wanted_lines = two_sectors / element_size(problem_.output.dtype);
    const int most = block_threads / (side_by_side_ ? power_of_two_for(lines_[0].size, wanted_lines) : 1);
    const int size = power_of_two_for(detail::ceil_div(job_.length, slots), most);
    job_.teams = side_by_side_ ? Teams::interleaved(size) : Teams::adjoining(size);
    job_.blocks_per_share = Divider(detail::ceil_div(lines_.count(), job_.teams.per_block));
  }

  template <int Width>
  void run_with() {
    using Few = Chunk<T, few_slots, Width>;
    using Many = Chunk<T, many_slots, Width>;
    if (job_.length <= (side_by_side_ ? 2 : 8) * few_slots) {
      arrange_teams(few_slots);
      return start(softmax_kernel<Few, false>, softmax_kernel<Few, true>);
    }
    arrange_teams(many_slots);
    const int64_t chunks = detail::ceil_div(job_.length, job_.teams.size * many_slots);
    if (chunks == 1) return start(softmax_kernel<Many, false>, softmax_kernel<Many, true>);

    // These are constants, so that all cards give the same bits.
    constexpr int64_t few_blocks = 64;
    constexpr int64_t many_chunks = 16;
    constexpr int64_t wanted_blocks = 1024;
    const int64_t blocks = job_.blocks_per_share.divisor;
    detail::Buffer summaries;
    if (blocks <= few_blocks && chunks > many_chunks) {
      job_.shares = static_cast<int>(std::min({wanted_blocks / blocks, chunks / 2, job_.teams.size * many_chunks}));
      summaries = detail::Buffer(lines_.count() * job_.shares * int64_t{sizeof(Summary<T>)}, problem_.output.device);
      job_.summaries = summaries.data<Summary<T>>();
      job_.stage = Stage::summarize_shares;
      start(long_softmax_kernel<Many, false>, long_softmax_kernel<Many, true>);
      job_.stage = Stage::finish_shares;
    }
    start(long_softmax_kernel<Many, false>, long_softmax_kernel<Many, true>);
  }

  void start(void (*value)(SoftmaxJob<T>), void (*gradient)(SoftmaxJob<T>)) const {
    launch_blocks(problem_.output.device, problem_.cotangent ? gradient : value, job_,
                  job_.blocks_per_share.divisor * job_.shares, block_threads * sizeof(T));
  }

  const SoftmaxProblem& problem_;
  SoftmaxJob<T> job_;
  Axes lines_;
  bool side_by_side_ = false;
};

}  // namespace

void softmax_teams(const SoftmaxProblem& problem) {
  if (problem.output.dtype == f64) return SoftmaxPlanner<double>(problem).run();
  SoftmaxPlanner<float>(problem).run();
}

}  // namespace argand::kernels::cuda
