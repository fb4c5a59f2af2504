// These are the deterministic scatters, whose result does not depend on the order in which threads run. A merge sort
// orders the indices of each line, which brings the values of an entry together in a run. A segmented reduction
// follows, in which one thread folds each run.
#include <argand/core/allocator.hpp>
#include <argand/core/error.hpp>
#include <argand/kernels/cuda/index/lookup.cuh>
#include <argand/kernels/cuda/sort/merge_sort.hpp>
#include <argand/kernels/cuda/support/sum.cuh>

#include <bit>
#include <string>

namespace argand::kernels::cuda {
namespace {

#include <argand/kernels/folds.inl>

/// A key has an index in its high bits and the step at which that stands in its low ones, so keys are unique and the
/// sort is stable.
using Key = std::uint64_t;

struct KeyJob {
  Indices indices;
  Key* keys;
  int64_t length;
  int step_bits;
  /// The walk gives the index, the step and the line.
  Walk<3> walk;
};

ARGAND_KERNEL key_kernel(const __grid_constant__ KeyJob job) {
  for (int64_t item = first_item(); item < job.walk.count; item += item_step()) {
    const Offsets<3> at = job.walk.offsets(item);
    const auto position = static_cast<Key>(job.indices[at.of[0]]);
    job.keys[at.of[2] * job.length + at.of[1]] = position << job.step_bits | static_cast<Key>(at.of[1]);
  }
}

/// Returns the sorted keys of each distinct line in turn. Indices out of range come last, as the table's size.
detail::Buffer sorted_keys(const IndexProblem& problem, int step_bits) {
  const Device device = problem.values.device;
  const Shape distinct = distinct_shape(problem);
  const int64_t count = detail::product(distinct);
  const int64_t length = distinct[problem.dim];
  detail::Buffer keys(count * element_size(i64), device);
  {
    const View steps = step_numbers(problem);
    const View lines = line_numbers(problem, distinct);
    const Axes axes(std::array{&problem.index, &steps, &lines}, distinct, problem.index.order());
    const FaultWatch watch(device, problem.op, problem.noun);
    launch(device, key_kernel, KeyJob{{problem, watch}, keys.data<Key>(), length, step_bits, Walk<3>(axes)}, count);
  }
  merge_sort<Key>(device, keys, count / length, length, length);
  return keys;
}

/// `line` numbers the sorted lines, and `lane` the lines of the values, several of which may share a sorted one.
enum Operand : std::uint8_t { table, values, cofactors, step, line, lane, operands };
using Place = Offsets<operands>;

struct FoldJob {
  ARGAND_LANE Key key(const Place& at, int64_t rank) const { return keys[at.of[line] * length + rank]; }
  ARGAND_LANE int64_t position(const Place& at, int64_t rank) const {
    return static_cast<int64_t>(key(at, rank) >> step_bits);
  }
  ARGAND_LANE int64_t origin(const Place& at, int64_t rank) const {
    return static_cast<int64_t>(key(at, rank) & ((Key{1} << step_bits) - 1));
  }
  template <class Z>
  ARGAND_LANE Z value(const Place& at, int64_t rank) const {
    return items.at<Z>(at.of[values], origin(at, rank));
  }
  template <class Fold>
  ARGAND_LANE Fold& kept(std::byte* folds, const Place& at, int64_t row) const {
    return reinterpret_cast<Fold*>(folds)[row * lanes + at.of[lane]];
  }

  Lines entries, items, results;
  const Key* keys;
  int64_t limit, length, lanes;
  int step_bits;
  /// Sorted lines are cut into chunks of 2^chunk_bits.
  int chunk_bits;
  bool include_self;
  /// The fold of each chunk that lies within one run.
  std::byte* chunk_folds;
  /// The fold of each entry, if cofactors are wanted.
  std::byte* entry_folds;
  Walk<operands> walk;
};

/// Folds chunks beforehand, so that however long a run is, no thread takes more than about 3 sqrt(length) steps.
template <class Z, class Fold>
ARGAND_KERNEL chunk_kernel(const __grid_constant__ FoldJob job) {
  for (int64_t item = first_item(); item < job.walk.count; item += item_step()) {
    const Place at = job.walk.offsets(item);
    const int64_t first = at.of[step] << job.chunk_bits;
    const int64_t last = first + (int64_t{1} << job.chunk_bits) - 1;
    if (job.position(at, first) != job.position(at, last)) continue;
    Fold fold = Fold::of(job.value<Z>(at, first));
#pragma unroll 1
    for (int64_t rank = first + 1; rank <= last; ++rank) fold.merge(Fold::of(job.value<Z>(at, rank)));
    job.kept<Fold>(job.chunk_folds, at, at.of[step]) = fold;
  }
}

template <class Z, class Fold>
ARGAND_KERNEL run_kernel(const __grid_constant__ FoldJob job) {
  const int64_t chunk = int64_t{1} << job.chunk_bits;
  for (int64_t item = first_item(); item < job.walk.count; item += item_step()) {
    const Place at = job.walk.offsets(item);
    const int64_t first = at.of[step];
    const int64_t position = job.position(at, first);
    if (position == job.limit || (first > 0 && job.position(at, first - 1) == position)) continue;
    const auto is_in_run = [&](int64_t rank) { return rank < job.length && job.position(at, rank) == position; };
    Z& entry = job.entries.at<Z>(at.of[table], position);
    Fold fold = Fold::of(job.include_self ? entry : job.value<Z>(at, first));
    int64_t rank = job.include_self ? first : first + 1;
    while (is_in_run(rank)) {
      const bool whole = (rank & (chunk - 1)) == 0 && is_in_run(rank + chunk - 1);
      fold.merge(whole ? job.kept<Fold>(job.chunk_folds, at, rank >> job.chunk_bits)
                       : Fold::of(job.value<Z>(at, rank)));
      rank += whole ? chunk : 1;
    }
    entry = fold.result(rank - first + (job.include_self ? 1 : 0));
    if (job.entry_folds != nullptr) job.kept<Fold>(job.entry_folds, at, position) = fold;
  }
}

template <class Z, class Fold>
ARGAND_KERNEL cofactor_kernel(const __grid_constant__ FoldJob job) {
  for (int64_t item = first_item(); item < job.walk.count; item += item_step()) {
    const Place at = job.walk.offsets(item);
    const int64_t rank = at.of[step];
    const int64_t position = job.position(at, rank);
    Z cofactor{};
    if (position < job.limit) cofactor = job.kept<Fold>(job.entry_folds, at, position).without(job.value<Z>(at, rank));
    job.results.at<Z>(at.of[cofactors], job.origin(at, rank)) = cofactor;
  }
}

struct FoldKernels {
  void (*chunks)(FoldJob);
  void (*runs)(FoldJob);
  void (*cofactors)(FoldJob);
  int64_t fold_bytes;
};

FoldKernels kernels_for(const ScatterProblem& problem) {
  FoldKernels kernels{};
  with_fold(problem, [&]<class Z, class Fold>() {
    kernels = {chunk_kernel<Z, Fold>, run_kernel<Z, Fold>, nullptr, sizeof(Fold)};
    if constexpr (HasCofactors<Fold>) kernels.cofactors = cofactor_kernel<Z, Fold>;
  });
  return kernels;
}

/// Returns a walk over `steps` places of every lane.
Walk<operands> walk_of(const ScatterProblem& problem, int64_t steps) {
  const int dim = problem.dim;
  const std::array views = {line_starts(problem.table, dim),
                            line_starts(problem.values, dim),
                            line_starts(problem.cofactors ? problem.cofactors : problem.values, dim),
                            step_numbers(problem),
                            line_numbers(problem, distinct_shape(problem)),
                            line_numbers(problem, problem.values.shape)};
  std::array<const View*, operands> pointers{};
  for (int i = 0; i < operands; ++i) pointers[i] = &views[i];
  Shape shape = problem.values.shape;
  shape[dim] = steps;
  return Walk<operands>(Axes(pointers, shape, problem.values.order()));
}

int bits_for(int64_t largest) { return static_cast<int>(std::bit_width(static_cast<Key>(largest))); }

}  // namespace

void scatter_sorted(const ScatterProblem& problem) {
  const Device device = problem.values.device;
  const int dim = problem.dim;
  const int64_t limit = problem.table.shape[dim];
  const int64_t length = problem.values.shape[dim];
  const int64_t lanes = problem.values.count() / length;
  const int step_bits = bits_for(length - 1);
  if (step_bits + bits_for(limit) > 64) {
    // nvcc cannot compile the format strings of detail::fail.
    throw ValueError(std::string(problem.op) + ": " + std::to_string(length) + " indices into " +
                     std::to_string(limit) + " entries are too many to sort on a GPU; scatter them in parts");
  }
  const int chunk_bits = std::max(step_bits / 2, 5);
  const int64_t chunks = length >> chunk_bits;

  const FoldKernels kernels = kernels_for(problem);
  const detail::Buffer keys = sorted_keys(problem, step_bits);
  const detail::Buffer chunk_folds(chunks * lanes * kernels.fold_bytes, device);
  const detail::Buffer entry_folds(problem.cofactors ? limit * lanes * kernels.fold_bytes : 0, device);
  const auto run = [&](void (*kernel)(FoldJob), int64_t steps) {
    const FoldJob job{.entries = {problem.table, dim},
                      .items = {problem.values, dim},
                      .results = {problem.cofactors, dim},
                      .keys = keys.data<Key>(),
                      .limit = limit,
                      .length = length,
                      .lanes = lanes,
                      .step_bits = step_bits,
                      .chunk_bits = chunk_bits,
                      .include_self = problem.include_self,
                      .chunk_folds = chunk_folds.data(),
                      .entry_folds = entry_folds.data(),
                      .walk = walk_of(problem, steps)};
    launch(device, kernel, job, job.walk.count);
  };
  if (chunks > 0) run(kernels.chunks, chunks);
  run(kernels.runs, length);
  if (problem.cofactors) run(kernels.cofactors, length);
}

}  // namespace argand::kernels::cuda
