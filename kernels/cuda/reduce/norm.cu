// This is the GPU's normalisation, whose steps kernels/norm.hpp explains. The data is walked in lines, along which the
// set or the channel stays the same, so that a thread keeps its entries of the tables in registers. Several threads
// share a line, and merge their sums in a tree whose order depends on the sizes alone, so results repeat bit for bit.
#include <argand/kernels/cuda/implementations.hpp>
#include <argand/kernels/cuda/support/numbers.cuh>
#include <argand/kernels/cuda/support/walk.cuh>
#include <argand/kernels/norm.hpp>
#include <argand/kernels/partial_sums.hpp>

namespace argand::kernels::cuda {

#include <argand/kernels/math/norm_passes.inl>

#include <argand/kernels/math/norm_tables.inl>

namespace {

/// A thread asks for this many elements before it uses any, and takes at most this many of a line.
constexpr int batch = 4;
constexpr int most_terms = 32;

/// An item is one share of one line of one sample.
template <class T>
struct NormPass {
  Elements x, cotangent, result;
  const T *pivots, *frames, *affines, *slopes;
  /// The sums have an entry for each item.
  T* sums;
  T share;
  int64_t items, terms;
  Divider lines, shares, lines_per_set;
  /// These steps count elements.
  int64_t sample_step, line_step, term_step;
  /// This is 0 if the samples have their sets in common.
  int64_t sets_per_sample;
  /// Whether the term picks the set, or the channel. Otherwise the line picks it.
  bool term_picks_set, term_picks_channel;
  /// These give the number of threads that share an item, and whether neighbouring threads have neighbouring items
  /// instead of one.
  int lanes;
  bool items_adjoin;
};

template <class T, int N>
ARGAND_LANE void load_entry(T (&entry)[N], const T* table, int64_t index) {
#pragma unroll
  for (int i = 0; i < N; ++i) entry[i] = table[index * N + i];
}

template <class Stored, class T, class Z>
ARGAND_LANE void load_batch_of(const Elements& from, const int64_t (&places)[batch], Z (&values)[batch]) {
  const auto* numbers = reinterpret_cast<const Stored*>(from.data);
#pragma unroll
  for (int i = 0; i < batch; ++i) {
    if constexpr (std::is_same_v<Z, T>) {
      values[i] = widen(numbers[places[i]]);
    } else {
      values[i].re = widen(numbers[from.complex ? 2 * places[i] : places[i]]);
      values[i].im = from.complex ? widen(numbers[2 * places[i] + 1]) : 0;
    }
  }
}

template <class T, class Z>
ARGAND_LANE void load_batch(const Elements& from, const int64_t (&places)[batch], Z (&values)[batch]) {
  if constexpr (std::is_same_v<T, float>) {
    if (from.part == f16) return load_batch_of<__half, T>(from, places, values);
    if (from.part == bf16) return load_batch_of<__nv_bfloat16, T>(from, places, values);
  }
  load_batch_of<T, T>(from, places, values);
}

/// Runs one thread's part of an item.
template <NormStep Step, class T, class Z>
struct LineWalk {
  using Entries = NormEntries<T, Z>;
  static constexpr int sum_size = Step == NormStep::means ? Entries::parts + 1 : Entries::size;
  static constexpr bool has_cotangent = Step == NormStep::gradient_sums || Step == NormStep::apply_gradient;

  ARGAND_LANE void load_set(const NormPass<T>& job, int64_t set) {
    if constexpr (Step != NormStep::means) load_entry(entries.pivot, job.pivots, set);
    if constexpr (Step != NormStep::means && Step != NormStep::moments) load_entry(entries.frame, job.frames, set);
    if (Step == NormStep::apply_gradient && job.slopes != nullptr) load_entry(entries.slope, job.slopes, set);
  }

  ARGAND_LANE void take(const NormPass<T>& job, int64_t term, int64_t place, Z x, [[maybe_unused]] Z g) {
    if (Step == NormStep::gradient_sums && job.term_picks_set) load_set(job, term);
    if ((has_cotangent || Step == NormStep::apply) && job.term_picks_channel) {
      load_entry(entries.affine, job.affines, term);
    }
    const int64_t offset = place * job.result.part_bytes * (job.result.complex ? 2 : 1);
    if constexpr (Step == NormStep::means) {
      add_with_magnitude(sums, x * job.share);
    } else if constexpr (Step == NormStep::moments) {
      add_products(sums, entries.deviation(x), entries.deviation(x));
    } else if constexpr (Step == NormStep::gradient_sums) {
      add_products(sums, job.term_picks_channel ? entries.weighted(g) : g, entries.standardized(x));
    } else if constexpr (Step == NormStep::apply) {
      store(job.result, offset, entries.value(x));
    } else {
      store(job.result, offset, job.slopes != nullptr ? entries.gradient(g, x) : entries.gradient(g));
    }
  }

  ARGAND_LANE void run(const NormPass<T>& job, int64_t item, int lane) {
    int64_t sample = item;
    const int64_t line = peel(sample, job.lines);
    const int64_t begin = peel(sample, job.shares) * job.lanes * most_terms;
    const int64_t end = smaller_of(job.terms, begin + job.lanes * most_terms);
    int64_t set = line;
    peel(set, job.lines_per_set);
    if (!job.term_picks_set) load_set(job, sample * job.sets_per_sample + set);
    if (!adds_up(Step) && !job.term_picks_channel) load_entry(entries.affine, job.affines, line);

    const int64_t start = sample * job.sample_step + line * job.line_step;
#pragma unroll 1
    for (int64_t first = begin + lane; first < end; first += batch * job.lanes) {
      int64_t places[batch];
      // Beyond the end the last element is read again, which keeps branches from between the loads.
#pragma unroll
      for (int i = 0; i < batch; ++i) places[i] = start + smaller_of(first + i * job.lanes, end - 1) * job.term_step;
      Z x[batch];
      Z g[batch]{};
      load_batch<T>(job.x, places, x);
      if constexpr (has_cotangent) load_batch<T>(job.cotangent, places, g);
#pragma unroll
      for (int i = 0; i < batch; ++i) {
        if (first + i * job.lanes < end) take(job, first + i * job.lanes, places[i], x[i], g[i]);
      }
    }
  }

  /// Leaves an item's sums in its first lane. A slot is written once, by a lane that then retires.
  ARGAND_LANE void merge(int lanes, int lane, int lane_step) {
    T* mine = shared_array<T>() + threadIdx.x;
    for (int half = lanes / 2; half > 0; half /= 2) {
#pragma unroll
      for (int i = 0; i < sum_size; ++i) {
        if (lane >= half && lane < 2 * half) mine[i * block_threads] = sums[i];
      }
      __syncthreads();
#pragma unroll
      for (int i = 0; i < sum_size; ++i) {
        if (lane < half) sums[i] += mine[i * block_threads + half * lane_step];
      }
    }
  }

  Entries entries;
  T sums[sum_size];
};

template <NormStep Step, class T, class Z>
ARGAND_KERNEL norm_pass_kernel(const __grid_constant__ NormPass<T> job) {
  using Walker = LineWalk<Step, T, Z>;
  const int thread = static_cast<int>(threadIdx.x);
  const int block_items = block_threads / job.lanes;
  const int lane = job.items_adjoin ? thread / block_items : thread % job.lanes;
  const int place = job.items_adjoin ? thread % block_items : thread / job.lanes;
  const int64_t step = static_cast<int64_t>(gridDim.x) * block_items;
  for (int64_t first = static_cast<int64_t>(blockIdx.x) * block_items; first < job.items; first += step) {
    const int64_t item = first + place;
    Walker walk{};
    if (item < job.items) walk.run(job, item, lane);
    if constexpr (adds_up(Step)) {
      walk.merge(job.lanes, lane, job.items_adjoin ? block_items : 1);
      if (job.lanes > 1 && first + step < job.items) __syncthreads();  // before the slots are written again
#pragma unroll
      for (int i = 0; i < Walker::sum_size; ++i) {
        if (item < job.items && lane == 0) job.sums[item * Walker::sum_size + i] = walk.sums[i];
      }
    }
  }
}

template <NormStep Step, class T, class Z>
ARGAND_KERNEL norm_tables_kernel(const __grid_constant__ NormTables<T, Z> tables) {
  for (int64_t item = first_item(); item < tables.items(); item += item_step()) tables.template make<Step>(item);
}

/// The lines are the data's columns or its rows. A step that adds up writes `sums`.
template <NormStep Step, class T, class Z>
void run_pass(const NormProblem& problem, bool by_column, const View& sums) {
  const int64_t samples = problem.x.shape[0];
  const int64_t columns = problem.x.shape[2];
  const int64_t lines = problem.x.shape[by_column ? 2 : 1];
  const int64_t terms = problem.x.shape[by_column ? 1 : 2];
  // Neighbouring columns make up a warp's access, as far as there are any.
  const int most_lanes = by_column ? block_threads / power_of_two_for(columns, 32) : block_threads;
  const int lanes = power_of_two_for(detail::ceil_div(terms, most_terms / 2), most_lanes);
  const int64_t shares = detail::ceil_div(terms, lanes * most_terms);
  const bool features = problem.layout == NormLayout::features;
  const auto numbers = [](const View& table) { return reinterpret_cast<const T*>(table.data); };
  NormPass<T> job{.x = Elements(problem.x),
                  .cotangent = Elements(problem.cotangent),
                  .result = Elements(problem.result),
                  .pivots = numbers(problem.pivots),
                  .frames = numbers(problem.frames),
                  .affines = numbers(problem.affines),
                  .slopes = numbers(problem.slopes),
                  .sums = nullptr,
                  .share = static_cast<T>(problem.share()),
                  .items = samples * shares * lines,
                  .terms = terms,
                  .lines = Divider(lines),
                  .shares = Divider(shares),
                  .lines_per_set = Divider(problem.lines_per_set),
                  .sample_step = lines * terms,
                  .line_step = by_column ? 1 : columns,
                  .term_step = by_column ? columns : 1,
                  .sets_per_sample = problem.pivots.shape[0] > 1 ? problem.pivots.shape[1] : 0,
                  .term_picks_set = features && by_column,
                  .term_picks_channel = features && !by_column,
                  .lanes = lanes,
                  .items_adjoin = by_column};
  const int64_t blocks = detail::ceil_div(job.items, block_threads / lanes);
  if constexpr (adds_up(Step)) {
    const PartialSums partials(sums, samples, shares, lines);
    job.sums = partials.data<T>();
    launch_blocks(sums.device, norm_pass_kernel<Step, T, Z>, job, blocks, block_threads * sums.shape[2] * sizeof(T));
    partials.add_up();
  } else {
    launch_blocks(problem.x.device, norm_pass_kernel<Step, T, Z>, job, blocks);
  }
}

template <NormStep Step, class T, class Z>
void run_step(const NormProblem& problem) {
  if constexpr (makes_tables(Step)) {
    const NormTables<T, Z> tables(problem);
    launch(problem.x.device, norm_tables_kernel<Step, T, Z>, tables, tables.items());
  } else {
    run_pass<Step, T, Z>(problem, problem.layout == NormLayout::interleaved, problem.line_sums());
    if (problem.sums_channels_apart()) run_pass<Step, T, Z>(problem, true, problem.channel_sums);
  }
}

template <class T, class Z>
void run_in(const NormProblem& problem) {
  switch (problem.step) {
    case NormStep::means: return run_step<NormStep::means, T, Z>(problem);
    case NormStep::scales: return run_step<NormStep::scales, T, Z>(problem);
    case NormStep::moments: return run_step<NormStep::moments, T, Z>(problem);
    case NormStep::frames: return run_step<NormStep::frames, T, Z>(problem);
    case NormStep::apply: return run_step<NormStep::apply, T, Z>(problem);
    case NormStep::gradient_sums: return run_step<NormStep::gradient_sums, T, Z>(problem);
    case NormStep::slopes: return run_step<NormStep::slopes, T, Z>(problem);
    case NormStep::apply_gradient: return run_step<NormStep::apply_gradient, T, Z>(problem);
  }
}

}  // namespace

void norm_lines(const NormProblem& problem) {
  switch (problem.arithmetic) {
    case f32: return run_in<float, float>(problem);
    case f64: return run_in<double, double>(problem);
    case cf32: return run_in<float, Complex<float>>(problem);
    default: return run_in<double, Complex<double>>(problem);
  }
}

}  // namespace argand::kernels::cuda
