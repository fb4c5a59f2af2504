// These are the CPU's reductions: sums, extremes and their positions. The input is seen as a matrix with one column for
// each output. Tiles of it, which here are cache blocks, are widened to 64 bits and combined element by element, and
// the rows of the last tile are then folded into one. Floating sums whose terms run along memory skip the tiles, and
// add each column in registers. The order of the additions depends on neither the instruction set nor the thread count.
#include <argand/core/allocator.hpp>
#include <argand/core/precision.hpp>
#include <argand/kernels/cpu/backend.hpp>
#include <argand/kernels/cpu/support/walk.hpp>

#include <array>
#include <cmath>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "argand/kernels/cpu/reduce/reduce.cpp"
#include <hwy/foreach_target.h>

#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace argand::kernels::cpu::HWY_NAMESPACE {
namespace {

#include <argand/kernels/cpu/reduce/line_sums.inl>

constexpr int64_t tile_numbers = 1024;
/// A task should have about this many elements.
constexpr int64_t task_elements = 16 * tile_numbers;

/// Holds partial results and, for an extreme, the rows that they came from.
template <class T>
struct Partials {
  T* values;
  T* positions;

  Partials from(int64_t i) const { return {values + i, positions + i}; }
};

template <class T>
void add_to(T* HWY_RESTRICT sums, const T* HWY_RESTRICT terms, int64_t count) {
  // Integers wrap around.
  using Term = typename std::conditional_t<std::is_integral_v<T>, std::make_unsigned<T>, std::type_identity<T>>::type;
  for (int64_t i = 0; i < count; ++i)
    sums[i] = static_cast<T>(static_cast<Term>(sums[i]) + static_cast<Term>(terms[i]));
}

/// Adds `Count` arrays that lie `step` bytes apart, one after the other.
template <int Count, class T, class Term>
void add_arrays(T* HWY_RESTRICT sums, const std::byte* HWY_RESTRICT terms, int64_t step, int64_t count) {
  for (int64_t i = 0; i < count; ++i) {
    T sum = sums[i];
    for (int k = 0; k < Count; ++k) sum += reinterpret_cast<const Term*>(terms + k * step)[i];
    sums[i] = sum;
  }
}

template <bool Largest, class T>
void keep_extremes(Partials<T> best, Partials<T> rivals, T position_offset, int64_t count) {
#pragma omp simd
  for (int64_t i = 0; i < count; ++i) {
    const T held = best.values[i];
    const T rival = rivals.values[i];
    const T held_position = best.positions[i];
    const T position = rivals.positions[i] + position_offset;
    // NOLINTBEGIN(misc-redundant-expression): NaN tests without branches
    const bool beats = (Largest ? rival > held : rival < held) | ((rival != rival) & (held == held));
    const bool ties = (rival == held) | ((rival != rival) & (held != held));
    const bool wins = beats | (ties & (position < held_position));
    // NOLINTEND(misc-redundant-expression)
    best.values[i] = wins ? rival : held;
    best.positions[i] = wins ? position : held_position;
  }
}

template <class T>
class Reduction {
 public:
  explicit Reduction(const ReduceProblem& problem)
      : problem_(problem),
        parts_(detail::parts(problem.input.dtype)),
        arithmetic_(detail::with_domain(detail::dtype_of<T>(), parts_ == 2)) {
    const bool reports_position = problem.reducer == Reducer::argmax || problem.reducer == Reducer::argmin;
    Shape kept;
    Shape reduced;
    for (const int64_t dim : problem.input.order()) (problem.output.shape[dim] == 1 ? reduced : kept).push_back(dim);
    if (reports_position) std::sort(reduced.begin(), reduced.end());
    input_ = Matrix(problem.input, {}, reduced, kept);
    output_ = Sequence(problem.output, kept);
    width_ = std::min(input_.columns.count(), tile_numbers / parts_);
    if (input_.is_row_major()) return;
    adds_lines_ = suits_line_sums();
    if (adds_lines_) {
      width_ = std::min(width_, detail::ceil_div(task_elements, input_.rows.run_length()));
    } else if (input_.rows.count() >= 64) {
      width_ = 1;  // Long columns that run along memory are taken one at a time.
    }
  }

  void run() const {
    const Range rows{0, input_.rows.count()};
    const Range columns{0, input_.columns.count()};
    const int64_t strips = columns.pieces(width_);
    const int threads = threads_for(0.5 * static_cast<double>(problem_.input.count() * parts_));
    constexpr int64_t enough_tasks = 64;
    const int64_t wanted = std::min(enough_tasks / strips, rows.size() * width_ / task_elements);
    if (wanted < 2) {
      return parallel_for(strips, threads, [&](int64_t strip) HWY_ATTR {
        alignas(64) T values[tile_numbers];
        alignas(64) T positions[tile_numbers];
        reduce(rows, columns.piece(strip, width_), {values, positions});
        finish(columns.piece(strip, width_), {values, positions});
      });
    }

    const int64_t split_rows = detail::ceil_div(rows.size(), wanted);
    const int64_t splits = rows.pieces(split_rows);
    const int64_t numbers = strips * splits * tile_numbers;
    const detail::Buffer buffer(2 * numbers * int64_t{sizeof(T)});
    const Partials<T> all{buffer.data<T>(), buffer.data<T>() + numbers};
    parallel_for(strips * splits, threads, [&](int64_t task) HWY_ATTR {
      reduce(rows.piece(task % splits, split_rows), columns.piece(task / splits, width_),
             all.from(task * tile_numbers));
    });
    for (int64_t strip = 0; strip < strips; ++strip) {
      const Partials<T> first = all.from(strip * splits * tile_numbers);
      const Range range = columns.piece(strip, width_);
      for (int64_t i = 1; i < splits; ++i) combine(first, first.from(i * tile_numbers), 0, range.size() * parts_);
      finish(range, first);
    }
  }

 private:
  /// A column with gaps is a line for each of its runs. Adding those up in turn would cost doubles their accuracy.
  bool suits_line_sums() const {
    if (problem_.reducer != Reducer::sum || !is_floating(input_.dtype)) return false;
    return input_.rows.is_even() || real_dtype(input_.dtype) != f64;
  }

  /// Packed lines of 32 or 64 bits are read in place, and the others through a buffer.
  void sum_lines(Range rows, Range columns, double* sums) const {
    const DType dtype = detail::widened(input_.dtype);
    const bool in_place = dtype == input_.dtype && input_.rows.step() == element_size(dtype);
    alignas(64) double buffer[tile_numbers];
    const int64_t capacity = in_place ? rows.size() * columns.size() : int64_t{sizeof(buffer)} / element_size(dtype);
    std::fill_n(sums, columns.size() * parts_, -0.0);
    for (int64_t row = rows.begin; row < rows.end;) {
      const int64_t length = std::min({input_.rows.run_from(row), rows.end - row, capacity});
      for (int64_t column = columns.begin; column < columns.end;) {
        const int64_t count = std::min({input_.columns.run_from(column), columns.end - column, capacity / length});
        const Strided source = input_.at(0, row, column).transposed();
        const Strided lines = in_place ? source : packed(buffer, dtype, length);
        if (!in_place) convert(source, lines, length, count);
        add_lines(sums + (column - columns.begin) * parts_, lines, length, count, length == input_.rows.count());
        column += count;
      }
      row += length;
    }
  }

  void combine(Partials<T> into, Partials<T> from, T position_offset, int64_t count) const {
    switch (problem_.reducer) {
      case Reducer::sum: return add_to(into.values, from.values, count);
      case Reducer::max:
      case Reducer::argmax: return keep_extremes<true>(into, from, position_offset, count);
      default: return keep_extremes<false>(into, from, position_offset, count);
    }
  }

  /// For a sum of 32-bit or 16-bit numbers, adds the first tiles of `rows` without a 64-bit copy, and packed ones
  /// straight from the input. Returns the number of rows that it took.
  int64_t add_floats(Range rows, int64_t height, Range columns, T* sums, void* buffer) const {
    if constexpr (std::is_floating_point_v<T>) {
      const DType narrow = detail::widened(input_.dtype);
      if (problem_.reducer != Reducer::sum || real_dtype(narrow) != f32) return 0;
      height = std::min(height, rows.size());
      const int64_t numbers = height * columns.size() * parts_;
      const Strided tile = input_.at(0, rows.begin, columns.begin);
      const Strided wanted = packed(buffer, narrow, columns.size());
      const int64_t run = std::min(rows.size(), input_.rows.run_from(rows.begin));
      if (tile.dtype != narrow || run < height || input_.columns.run_from(columns.begin) < columns.size() ||
          (columns.size() > 1 && tile.step != wanted.step) || (height > 1 && tile.row_step != wanted.row_step)) {
        input_.read(0, rows.piece(0, height), columns, wanted);
        add_arrays<1, T, float>(sums, wanted.data, 0, numbers);
        return height;
      }
      constexpr int together = 4;
      const bool several = run >= together * height;
      (several ? add_arrays<together, T, float> : add_arrays<1, T, float>)(sums, tile.data, height * tile.row_step,
                                                                           numbers);
      return several ? together * height : height;
    }
    return 0;
  }

  /// Leaves one result for each column at the start of `result`, which has room for a tile.
  void reduce(Range rows, Range columns, Partials<T> result) const {
    if constexpr (std::is_floating_point_v<T>) {
      if (adds_lines_) return sum_lines(rows, columns, result.values);
    }
    const int64_t row_numbers = columns.size() * parts_;
    int64_t height = std::min(rows.size(), tile_numbers / row_numbers);
    alignas(64) T values[tile_numbers];
    alignas(64) T row_in_tile[tile_numbers];
    if (problem_.reducer != Reducer::sum) {
      for (int64_t row = 0; row < height; ++row) std::fill_n(row_in_tile + row * row_numbers, row_numbers, T(row));
      for (int64_t i = 0; i < height * row_numbers; ++i) result.positions[i] = row_in_tile[i] + T(rows.begin);
    }
    input_.read(0, rows.piece(0, height), columns, packed(result.values, arithmetic_, columns.size()));
    for (int64_t row = rows.begin + height; row < rows.end;) {
      if (const int64_t added = add_floats({row, rows.end}, height, columns, result.values, values); added > 0) {
        row += added;
        continue;
      }
      const Range tile{row, std::min(row + height, rows.end)};
      input_.read(0, tile, columns, packed(values, arithmetic_, columns.size()));
      combine(result, {values, row_in_tile}, T(tile.begin), tile.size() * row_numbers);
      row = tile.end;
    }
    while (height > 1) {
      const int64_t folded = height / 2;
      height -= folded;
      combine(result, result.from(height * row_numbers), 0, folded * row_numbers);
    }
  }

  void finish(Range columns, Partials<T> result) const {
    if (problem_.divisor != 1) {
      for (int64_t i = 0; i < columns.size() * parts_; ++i) result.values[i] /= static_cast<T>(problem_.divisor);
    }
    const bool reports_position = problem_.reducer == Reducer::argmax || problem_.reducer == Reducer::argmin;
    output_.write(columns, reports_position ? result.positions : result.values, arithmetic_);
  }

  const ReduceProblem& problem_;
  int64_t parts_;
  DType arithmetic_;
  Matrix input_;
  Sequence output_;
  /// The number of columns in a task's strip.
  int64_t width_ = 1;
  bool adds_lines_ = false;
};

void run_reduction(const ReduceProblem& problem) {
  if (is_floating(problem.input.dtype)) return Reduction<double>(problem).run();
  Reduction<int64_t>(problem).run();
}

}  // namespace
}  // namespace argand::kernels::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace argand::kernels::cpu {

HWY_EXPORT(run_reduction);

void reduce_tiles(const ReduceProblem& problem) { HWY_DYNAMIC_DISPATCH(run_reduction)(problem); }

}  // namespace argand::kernels::cpu
#endif
