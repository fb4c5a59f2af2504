// These kernels turn each number and its position into one key for the merge sort, and the sorted keys into positions.
#include <argand/kernels/cuda/sort/merge_sort.hpp>
#include <argand/kernels/cuda/sort/sort.hpp>
#include <argand/kernels/cuda/support/numbers.cuh>
#include <argand/kernels/cuda/support/walk.cuh>
#include <argand/kernels/math/sort_key.hpp>

namespace argand::kernels::cuda {
namespace {

/// Describes the input or the output beside the packed lines of keys.
struct SortKeysJob {
  SortKeysJob(const SortProblem& problem, const View& view, const detail::Buffer& buffer)
      : data(view.data),
        dtype(view.dtype),
        descending(problem.descending),
        keys(buffer.data()),
        length(problem.length()),
        steps(view.shape[problem.dim]),
        walk(Axes(std::array{&view}, view.shape, detail::joined(problem.line_dims(), {problem.dim}))) {}

  std::byte* data;
  DType dtype;
  bool descending;
  std::byte* keys;
  int64_t length;
  /// The length of the view's own lines.
  Divider steps;
  Walk<1> walk;
};

ARGAND_LANE std::uint32_t narrow_key(std::byte* address, DType dtype) {
  if (dtype == i32) return key_of_integer(as<std::uint32_t>(address));
  if (dtype == boolean) return as<std::uint8_t>(address) != 0 ? 1 : 0;
  return key_of_float<std::uint32_t>(__float_as_uint(load_number<float>(address, dtype)));
}

ARGAND_LANE std::uint64_t wide_key(std::byte* address, DType dtype) {
  if (dtype == i64) return key_of_integer(as<std::uint64_t>(address));
  return dtype == f64 ? key_of_float(as<std::uint64_t>(address)) : narrow_key(address, dtype);
}

template <class Key>
ARGAND_KERNEL sort_keys_kernel(const __grid_constant__ SortKeysJob job) {
  // Inverting the bits of the numbers' keys reverses their order, and leaves ties as they stand.
  const std::uint64_t inversion = job.descending ? ~std::uint64_t{0} : 0;
#pragma unroll 1
  for (int64_t item = first_item(); item < job.walk.count; item += item_step()) {
    int64_t line = item;
    const auto position = static_cast<std::uint64_t>(peel(line, job.steps));
    std::byte* address = job.data + job.walk.offsets(item).of[0];
    Key& key = reinterpret_cast<Key*>(job.keys)[item];
    if constexpr (std::is_same_v<Key, WideKey>) {
      key = {wide_key(address, job.dtype) ^ inversion, position};
    } else {
      key = (narrow_key(address, job.dtype) ^ inversion) << 32 | position;
    }
  }
}

template <class Key>
ARGAND_KERNEL sorted_positions_kernel(const __grid_constant__ SortKeysJob job) {
#pragma unroll 1
  for (int64_t item = first_item(); item < job.walk.count; item += item_step()) {
    int64_t line = item;
    const int64_t rank = peel(line, job.steps);
    const Key key = reinterpret_cast<const Key*>(job.keys)[line * job.length + rank];
    auto& position = as<std::uint64_t>(job.data + job.walk.offsets(item).of[0]);
    if constexpr (std::is_same_v<Key, WideKey>) {
      position = key.low;
    } else {
      position = key & 0xFFFFFFFF;
    }
  }
}

template <class Key>
void sort_lines_with(const SortProblem& problem) {
  const Device device = problem.input.device;
  const int64_t count = problem.input.count();
  detail::Buffer keys(count * static_cast<int64_t>(sizeof(Key)), device);
  launch(device, sort_keys_kernel<Key>, SortKeysJob(problem, problem.input, keys), count);
  merge_sort<Key>(device, keys, problem.lines(), problem.length(), problem.wanted());
  launch(device, sorted_positions_kernel<Key>, SortKeysJob(problem, problem.output, keys), problem.output.count());
}

}  // namespace

void sort_lines(const SortProblem& problem) {
  const bool narrow = element_size(problem.input.dtype) <= 4 && problem.length() <= int64_t{1} << 32;
  narrow ? sort_lines_with<std::uint64_t>(problem) : sort_lines_with<WideKey>(problem);
}

}  // namespace argand::kernels::cuda
