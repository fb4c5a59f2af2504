#pragma once

#include <argand/core/check.hpp>
#include <argand/kernels/cpu/support/walk.hpp>
#include <argand/kernels/index.hpp>

// These classes present an IndexProblem as matrices whose rows are counted along the indexed dimension, and divide it
// among threads.
namespace argand::kernels::cpu {

template <class T>
T& element(const Strided& matrix, int64_t row, int64_t column) {
  return *reinterpret_cast<T*>(matrix.at(row, column).data);
}

/// A Patch is some evenly spaced columns of one matrix. Loops take it by value, so that the compiler need not assume
/// that their stores change it.
struct Patch {
  /// Throws for an index out of range.
  int64_t position(int64_t row, int64_t column) const {
    const int64_t found = element<int64_t>(index, row, column);
    if (static_cast<std::uint64_t>(found) >= static_cast<std::uint64_t>(limit)) fail(*problem, found);
    return found;
  }
  /// Returns a row of the table to prefetch, even where the index is out of range.
  int64_t likely_position(int64_t row) const {
    return static_cast<int64_t>(std::min<std::uint64_t>(element<int64_t>(index, row, 0), limit - 1));
  }

  /// Calls `visit(row, column, position)` for each value, row by row. In a lone column, where the processor cannot
  /// guess what comes next but the index tells, `address(position)` is prefetched.
  template <class Address, class Visit>
  [[gnu::always_inline]] void for_each_value(const Address& address, const Visit& visit) const {
    int64_t row = rows.begin;
    if (width == 1) {
      constexpr int64_t entries_ahead = 128;
      // The processor's own prefetcher falls behind on these streams once it competes with the entries.
      constexpr int64_t streams_ahead = 384;
      constexpr int64_t group = 4;
      for (; row + streams_ahead < rows.end; row += group) {
        __builtin_prefetch(index.at(row + streams_ahead, 0).data);
        __builtin_prefetch(values.at(row + streams_ahead, 0).data);
        for (int64_t i = 0; i < group; ++i) {
          __builtin_prefetch(address(likely_position(row + i + entries_ahead)));
          visit(row + i, 0, position(row + i, 0));
        }
      }
      for (; row < rows.end; ++row) visit(row, 0, position(row, 0));
    }
    for (; row < rows.end; ++row) {
      for (int64_t column = 0; column < width; ++column) visit(row, column, position(row, column));
    }
  }

  [[noreturn, gnu::cold, gnu::noinline]] static void fail(const IndexProblem& problem, int64_t found) {
    detail::fail(problem.op, "the {} {} is outside [0, {})", problem.noun, found, problem.table.shape[problem.dim]);
  }

  const IndexProblem* problem;
  Strided table, index, values, cofactors;
  int64_t width;
  /// The table's number of rows.
  int64_t limit;
  /// The rows of the values to visit.
  Range rows;
};

class IndexWalk {
 public:
  explicit IndexWalk(const IndexProblem& problem, const View& cofactors = {}) : problem_(problem) {
    Shape outer;
    Shape inner;
    bool past_dim = false;
    for (const int64_t dim : problem.values.order()) {
      if (dim == problem.dim) {
        past_dim = true;
      } else if (problem.values.shape[dim] > 1) {
        (past_dim ? inner : outer).push_back(dim);
      }
    }
    // Finding a patch costs more than a short line does, so such lines go side by side.
    if (inner.empty() && problem.values.shape[problem.dim] < 8) std::swap(outer, inner);
    const auto matrix = [&](const View& view) { return Matrix(view, outer, {problem.dim}, inner); };
    table_ = matrix(problem.table);
    index_ = matrix(problem.index);
    values_ = matrix(problem.values);
    cofactors_ = cofactors ? matrix(cofactors) : values_;
  }

  /// Returns whether each index stands for adjacent elements of the table and of the values, enough to fill a vector.
  bool has_whole_rows() const {
    const int64_t size = element_size(table_.dtype);
    const int64_t run =
        std::min({table_.columns.run_length(), index_.columns.run_length(), values_.columns.run_length()});
    return index_.columns.step() == 0 && table_.columns.step() == size && values_.columns.step() == size &&
           run * size >= 16;
  }

  /// A strip is up to `width` columns of one matrix. No two strips share an entry of the table.
  int64_t strips(int64_t width) const { return values_.batches.count() * columns().pieces(width); }

  /// Returns at most `widest`, and less if that gives each thread a strip.
  int64_t strip_width(int64_t widest, int threads) const {
    const int64_t wanted = detail::ceil_div(threads, values_.batches.count());
    return std::min(widest, detail::round_up(detail::ceil_div(columns().size(), wanted), 16));
  }

  template <class Visit>
  void for_each_patch(int64_t strip, int64_t strip_width, const Visit& visit) const {
    const int64_t in_matrix = columns().pieces(strip_width);
    const int64_t batch = strip / in_matrix;
    const Range range = columns().piece(strip % in_matrix, strip_width);
    for (int64_t column = range.begin; column < range.end;) {
      const int64_t width =
          std::min({range.end - column, table_.columns.run_from(column), index_.columns.run_from(column),
                    values_.columns.run_from(column), cofactors_.columns.run_from(column)});
      visit(Patch{&problem_, table_.at(batch, 0, column), index_.at(batch, 0, column), values_.at(batch, 0, column),
                  cofactors_.at(batch, 0, column), width, table_.rows.count(), Range{0, values_.rows.count()}});
      column += width;
    }
  }

 private:
  Range columns() const { return {0, values_.columns.count()}; }

  const IndexProblem& problem_;
  Matrix table_, index_, values_, cofactors_;
};

/// Handles every combiner but `replace`.
void scatter_folds(const ScatterProblem& problem);

}  // namespace argand::kernels::cpu
