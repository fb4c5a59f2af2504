// These are the CPU's sorts. Numbers become keys, and radix_sort.hpp orders those. Where only the first few positions
// are wanted, a line is filtered as it is read, so that few of its entries are ever sorted.
#include <argand/core/allocator.hpp>
#include <argand/kernels/cpu/backend.hpp>
#include <argand/kernels/cpu/sort/radix_sort.hpp>
#include <argand/kernels/cpu/support/walk.hpp>
#include <argand/kernels/math/sort_key.hpp>
#include <argand/kernels/sort.hpp>

#include <limits>

namespace argand::kernels::cpu {
namespace {

/// Sorts lines one after another. Each thread has its own.
template <class Key>
class LineSorter {
 public:
  /// `threads` share the work within a line.
  LineSorter(const SortProblem& problem, int threads)
      : input_(problem.input, {}, problem.line_dims(), {problem.dim}),
        output_(problem.output, {}, problem.line_dims(), {problem.dim}),
        inversion_(problem.descending ? ~Key{0} : 0),
        wanted_(problem.wanted()),
        capacity_(std::min(problem.length(), 2 * wanted_ + group)),
        threads_(threads),
        memory_(2 * capacity_ * static_cast<int64_t>(sizeof(Entry))) {}

  void sort(Range lines) {
    const Range whole{0, input_.columns.count()};
    // Short lines are read several at a time, and long ones in pieces.
    const int64_t together = std::max<int64_t>(tile / whole.size(), 1);
    alignas(64) Key keys[tile];
    for (int64_t batch = 0; batch < lines.pieces(together); ++batch) {
      const Range rows = lines.piece(batch, together);
      for (int64_t piece = 0; piece < whole.pieces(tile); ++piece) {
        const Range columns = whole.piece(piece, tile);
        read_keys(rows, columns, keys);
        for (int64_t row = 0; row < rows.size(); ++row) {
          take(keys + row * columns.size(), columns);
          if (columns.end == whole.end) finish(rows.begin + row);
        }
      }
    }
  }

 private:
  using Radix = RadixSort<Key>;
  using Entry = typename Radix::Entry;
  static constexpr int64_t tile = 2048;
  /// The filter passes over this many keys with one branch.
  static constexpr int64_t group = 16;

  void read_keys(Range rows, Range columns, Key* keys) const {
    const bool floating = is_floating(input_.dtype);
    const DType dtype = sizeof(Key) == 4 ? (floating ? f32 : i32) : (floating ? f64 : i64);
    input_.read(0, rows, columns, packed(keys, dtype, columns.size()));
    const int64_t count = rows.size() * columns.size();
    const Key inversion = inversion_;
    if (floating) {
      for (int64_t i = 0; i < count; ++i) keys[i] = key_of_float(keys[i]) ^ inversion;
    } else {
      for (int64_t i = 0; i < count; ++i) keys[i] = key_of_integer(keys[i]) ^ inversion;
    }
  }

  /// Adds the keys at these positions to the candidates. Whenever those fill their array, the wanted ones are kept, and
  /// the last of them becomes the bar that later keys must beat.
  void take(const Key* keys, Range positions) {
    auto* const entries = memory_.data<Entry>();
    const int64_t size = positions.size();
    int64_t count = count_;
    int64_t i = 0;
    for (; !has_bar_ && i < size && count < capacity_; ++i) {
      entries[count++] = Radix::entry(keys[i], positions.begin + i);
    }
    Key bar = bar_;
    for (; i < size; i += group) {
      if (count + group > capacity_) {
        Radix::sort(entries, entries + capacity_, count, wanted_, false);
        count = wanted_;
        bar = Radix::key_of(entries[count - 1]);
        has_bar_ = true;
      }
      const int64_t end = std::min(i + group, size);
      if (end == i + group && !any_below(keys + i, bar)) continue;
      for (int64_t j = i; j < end; ++j) {
        entries[count] = Radix::entry(keys[j], positions.begin + j);
        count += keys[j] < bar ? 1 : 0;
      }
    }
    count_ = count;
    bar_ = bar;
  }

  static bool any_below(const Key* keys, Key bar) {
    Key found = 0;
#pragma omp simd reduction(| : found)
    for (int64_t i = 0; i < group; ++i) found |= keys[i] < bar ? 1 : 0;
    return found != 0;
  }

  void finish(int64_t line) {
    Entry* const sorted = memory_.data<Entry>() + capacity_;
    Radix::sort(memory_.data<Entry>(), sorted, count_, wanted_, true, threads_);
    const Strided to = output_.at(0, line, 0);
    for (int64_t i = 0, end = wanted_; i < end; ++i) {
      *reinterpret_cast<int64_t*>(to.at(0, i).data) = Radix::position_of(sorted[i]);
    }
    count_ = 0;
    has_bar_ = false;
  }

  Matrix input_, output_;
  /// Inverting the bits of the keys reverses their order, and leaves ties as they stand.
  Key inversion_;
  int64_t wanted_;
  /// How many candidates there is room for. It is the whole line, or leaves a group free after the wanted ones.
  int64_t capacity_;
  int threads_;
  /// It holds the candidates, and as much again for sorting them.
  detail::Buffer memory_;
  int64_t count_ = 0;
  bool has_bar_ = false;
  Key bar_ = 0;
};

template <class Key>
void sort_lines_with(const SortProblem& problem) {
  const int64_t lines = problem.lines();
  const int threads = threads_for(static_cast<double>(2 * problem.input.count() + 40 * problem.output.count()));
  if (lines == 1) return LineSorter<Key>(problem, threads).sort({0, 1});
  parallel_ranges(lines, 1, threads, [&](Range range) { LineSorter<Key>(problem, 1).sort(range); });
}

void sort_lines(const SortProblem& problem) {
  const bool narrow =
      element_size(problem.input.dtype) <= 4 && problem.length() <= std::numeric_limits<std::uint32_t>::max();
  narrow ? sort_lines_with<std::uint32_t>(problem) : sort_lines_with<std::uint64_t>(problem);
}

/// Every position is written, and only those that belong are kept, so a random mask costs no mispredicted branches.
void partition_line(const SortProblem& problem) {
  const std::byte* const flags = problem.input.data;
  auto* const positions = reinterpret_cast<int64_t*>(problem.output.data);
  const int64_t flag_step = problem.input.strides[problem.dim];
  const int64_t position_step = problem.output.strides[problem.dim];
  const int64_t length = problem.length();
  const int64_t wanted = problem.wanted();
  int64_t count = 0;
  for (const bool value : {problem.descending, !problem.descending}) {
    for (int64_t i = 0; i < length && count < wanted; ++i) {
      positions[count * position_step] = i;
      count += static_cast<int64_t>((flags[i * flag_step] != std::byte{0}) == value);
    }
  }
}

}  // namespace

Family<SortProblem> sort_family() {
  return {{"radix", plan_of<sort_lines, 2>}, {"partition", plan_of<partition_line, 1, is_partition>}};
}

}  // namespace argand::kernels::cpu
