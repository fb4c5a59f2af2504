// These are the GPU's gathers, and the scatters in which each value goes straight to its entry. An addition uses
// atomics where its order does not matter. A replacement first finds the last value for each entry, and lets only that
// one write. index_sorted.cu has the other scatters, and index_faults.* reports indices that are out of range.
#include <argand/core/allocator.hpp>
#include <argand/kernels/copy.hpp>
#include <argand/kernels/cuda/implementations.hpp>
#include <argand/kernels/cuda/index/lookup.cuh>

namespace argand::kernels::cuda {
namespace {

enum Operand : std::uint8_t { table, index, values, step, line };

/// The type of CUDA's 64-bit integer atomics.
using Counter = unsigned long long;

template <int Operands>
struct Move {
  Indices indices;
  Lines entries;
  std::byte* items;
  /// Holds, for each entry of each distinct line, the last step that names it. It is null if it does not matter which
  /// wins.
  Counter* claims;
  Walk<Operands> walk;
};

template <class Word>
ARGAND_KERNEL gather_kernel(const __grid_constant__ Move<3> job) {
  for (int64_t item = first_item(); item < job.walk.count; item += item_step()) {
    const Offsets<3> at = job.walk.offsets(item);
    const int64_t position = job.indices[at.of[index]];
    Word word{};
    if (position < job.indices.limit) word = job.entries.at<Word>(at.of[table], position);
    as<Word>(job.items + at.of[values]) = word;
  }
}

template <class T>
ARGAND_KERNEL add_kernel(const __grid_constant__ Move<3> job) {
  for (int64_t item = first_item(); item < job.walk.count; item += item_step()) {
    const Offsets<3> at = job.walk.offsets(item);
    const int64_t position = job.indices[at.of[index]];
    if (position == job.indices.limit) continue;
    atomicAdd(&job.entries.at<T>(at.of[table], position), as<T>(job.items + at.of[values]));
  }
}

ARGAND_KERNEL claim_kernel(const __grid_constant__ Move<5> job) {
  for (int64_t item = first_item(); item < job.walk.count; item += item_step()) {
    const Offsets<5> at = job.walk.offsets(item);
    const int64_t position = job.indices[at.of[index]];
    if (position == job.indices.limit) continue;
    atomicMax(&job.claims[at.of[line] * job.indices.limit + position], static_cast<Counter>(at.of[step]));
  }
}

/// Several threads may store the same bits in one place. Volatile stores are relaxed atomic ones, so that is no race.
template <class Word>
ARGAND_LANE void store_relaxed(volatile Word& entry, Word word) {
  entry = word;
}

ARGAND_LANE void store_relaxed(uint4& entry, uint4 word) {
  store_relaxed(entry.x, word.x);
  store_relaxed(entry.y, word.y);
  store_relaxed(entry.z, word.z);
  store_relaxed(entry.w, word.w);
}

/// Only the value that has claimed an entry writes it, so its parts cannot come from different ones.
template <class Word>
ARGAND_KERNEL replace_kernel(const __grid_constant__ Move<5> job) {
  for (int64_t item = first_item(); item < job.walk.count; item += item_step()) {
    const Offsets<5> at = job.walk.offsets(item);
    const int64_t position = job.indices[at.of[index]];
    if (position == job.indices.limit) continue;
    Word& entry = job.entries.at<Word>(at.of[table], position);
    const Word& word = as<Word>(job.items + at.of[values]);
    if (job.claims == nullptr) {
      store_relaxed(entry, word);
    } else if (job.claims[at.of[line] * job.indices.limit + position] == static_cast<Counter>(at.of[step])) {
      entry = word;
    }
  }
}

Axes element_axes(const IndexProblem& problem, const Shape& shape, int operands) {
  const View starts = line_starts(problem.table, problem.dim);
  const View steps = step_numbers(problem);
  const View lines = line_numbers(problem, distinct_shape(problem));
  const std::array views = {&starts, &problem.index, &problem.values, &steps, &lines};
  return {std::span(views).first(operands), shape, problem.values.order()};
}

/// Says what one thread moves: part of an element, or several if one index stands for a row of them.
struct Words {
  Words(const IndexProblem& problem, int operands, int64_t most_bytes) : bytes(most_bytes) {
    const Axes elements = element_axes(problem, problem.values.shape, operands);
    const Axis adjacent{element_size(problem.values.dtype), {1, 0, 1}};
    axes.wrap(adjacent);
    for (int i = 0; i < elements.rank(); ++i) axes.wrap(elements[i]);
    const auto fits = [&] {
      return axes[0].strides == adjacent.strides && axes[0].size % bytes == 0 && problem.table.is_aligned(bytes) &&
             problem.values.is_aligned(bytes) && Lines(problem.table, problem.dim).stride % bytes == 0 &&
             axes.keeps_alignment(table, 1, bytes) && axes.keeps_alignment(values, 1, bytes);
    };
    while (bytes > 1 && !fits()) bytes /= 2;
    axes = axes.in_packs_of(bytes);
  }

  Axes axes;
  int64_t bytes;
};

template <int Operands>
void run(const IndexProblem& problem, void (*kernel)(Move<Operands>), const Axes& axes, Counter* claims = nullptr) {
  const FaultWatch watch(problem.values.device, problem.op, problem.noun);
  const Move<Operands> job{
      {problem, watch}, {problem.table, problem.dim}, problem.values.data, claims, Walk<Operands>(axes)};
  launch(problem.values.device, kernel, job, job.walk.count);
}

void replace(const IndexProblem& problem) {
  const Device device = problem.values.device;
  const int dim = problem.dim;
  detail::Buffer buffer;
  if (problem.values.shape[dim] > 1 && problem.values.strides[dim] != 0) {
    const Shape distinct = distinct_shape(problem);
    const int64_t count = detail::product(detail::erased(distinct, dim)) * problem.table.shape[dim];
    buffer = detail::Buffer(count * element_size(i64), device);
    fill(detail::dense_view(buffer.data(), i64, device, {count}, {0}), 0);
    run(problem, claim_kernel, element_axes(problem, distinct, 5), buffer.data<Counter>());
  }
  auto* claims = buffer.data<Counter>();
  const Words words(problem, 5, pack_bytes);
  switch (words.bytes) {
    case 1: return run(problem, replace_kernel<std::uint8_t>, words.axes, claims);
    case 2: return run(problem, replace_kernel<std::uint16_t>, words.axes, claims);
    case 4: return run(problem, replace_kernel<std::uint32_t>, words.axes, claims);
    case 8: return run(problem, replace_kernel<std::uint64_t>, words.axes, claims);
    default: return run(problem, replace_kernel<uint4>, words.axes, claims);
  }
}

}  // namespace

void gather_elements(const IndexProblem& problem) {
  const Words words(problem, 3, pack_bytes);
  switch (words.bytes) {
    case 1: return run(problem, gather_kernel<std::uint8_t>, words.axes);
    case 2: return run(problem, gather_kernel<std::uint16_t>, words.axes);
    case 4: return run(problem, gather_kernel<std::uint32_t>, words.axes);
    case 8: return run(problem, gather_kernel<std::uint64_t>, words.axes);
    default: return run(problem, gather_kernel<uint4>, words.axes);
  }
}

void scatter_atomic(const ScatterProblem& problem) {
  const DType part = real_dtype(problem.table.dtype);
  const Words words(problem, 3, element_size(part));
  switch (part) {
    case f32: return run(problem, add_kernel<float>, words.axes);
    case f64: return run(problem, add_kernel<double>, words.axes);
    default: return run(problem, add_kernel<Counter>, words.axes);
  }
}

void scatter_ordered(const ScatterProblem& problem) {
  problem.combiner == Combiner::replace ? replace(problem) : scatter_sorted(problem);
}

}  // namespace argand::kernels::cuda
