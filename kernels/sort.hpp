#pragma once

#include <argand/core/view.hpp>

namespace argand::kernels {

using detail::View;

/// Finds the positions that would sort each line of `input` along `dim`. The sort is stable in both directions, NaN is
/// greater than all else, and -0 equals 0.
struct SortProblem {
  /// It has any real dtype.
  View input{};
  /// It is i64, and has the input's shape outside `dim`. If its lines are shorter, they get only the first positions.
  View output{};
  int dim = 0;
  bool descending = false;

  const View& result() const { return output; }
  int64_t length() const { return input.shape[dim]; }
  int64_t wanted() const { return output.shape[dim]; }
  int64_t lines() const { return output.count() / wanted(); }
  /// The dimensions that number the lines, in the input's memory order.
  Shape line_dims() const {
    Shape dims;
    for (const int64_t other : input.order()) {
      if (other != dim) dims.push_back(other);
    }
    return dims;
  }
};

/// Sorting one line of booleans is a stable partition, which is how the true elements of a mask are found.
inline bool is_partition(const SortProblem& problem) { return problem.input.dtype == boolean && problem.lines() == 1; }

void sort(const SortProblem& problem);

}  // namespace argand::kernels
