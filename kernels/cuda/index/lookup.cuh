// These helpers present an IndexProblem to kernels.
#pragma once

#include <argand/kernels/cuda/index/index_faults.hpp>
#include <argand/kernels/cuda/support/numbers.cuh>
#include <argand/kernels/cuda/support/walk.cuh>
#include <argand/kernels/index.hpp>

namespace argand::kernels::cuda {

/// Returns the shape without the dimensions that the index is broadcast along, which has each distinct line along `dim`
/// once.
inline Shape distinct_shape(const IndexProblem& problem) {
  Shape shape = problem.index.shape;
  for (int dim = 0; dim < shape.size(); ++dim) {
    if (dim != problem.dim && problem.index.strides[dim] == 0) shape[dim] = 1;
  }
  return shape;
}

/// Returns a view that, in a walk, gives the place where a line starts.
inline View line_starts(View view, int dim) {
  if (view) view.strides[dim] = 0;
  return view;
}

/// Returns a view that, in a walk, gives the position along `dim`.
inline View step_numbers(const IndexProblem& problem) {
  View view{nullptr, boolean, {}, problem.values.shape, detail::repeated(problem.values.rank(), 0)};
  view.strides[problem.dim] = 1;
  return view;
}

/// Returns a view that, in a walk, numbers the lines of `shape` along `dim`, whatever that is broadcast along.
inline View line_numbers(const IndexProblem& problem, Shape shape) {
  shape[problem.dim] = 1;
  View view = detail::dense_view(nullptr, boolean, {}, shape, problem.values.order());
  for (int dim = 0; dim < shape.size(); ++dim) {
    if (shape[dim] == 1) view.strides[dim] = 0;
  }
  return view;
}

/// Reads indices, and reports the first that is out of range.
struct Indices {
  Indices(const IndexProblem& problem, const FaultWatch& watch)
      : data(problem.index.data), limit(problem.table.shape[problem.dim]), fault(watch.record()), site(watch.site()) {}

  /// Returns `limit` for an index that is out of range.
  ARGAND_LANE int64_t operator[](int64_t offset) const {
    const int64_t position = as<int64_t>(data + offset);
    if (position >= 0 && position < limit) return position;
    if (atomicCAS(&fault->site, 0, site) == 0) {
      fault->index = position;
      fault->limit = limit;
    }
    return limit;
  }

  std::byte* data;
  int64_t limit;
  FaultRecord* fault;
  int site;
};

/// An operand whose offsets in a walk lead to the start of a line.
struct Lines {
  Lines(const View& view, int dim) : data(view.data), stride(view ? view.strides[dim] * element_size(view.dtype) : 0) {}

  template <class T>
  ARGAND_LANE T& at(int64_t start, int64_t step) const {
    return as<T>(data + start + step * stride);
  }

  std::byte* data;
  int64_t stride;
};

/// Handles every combiner but `replace`.
void scatter_sorted(const ScatterProblem& problem);

}  // namespace argand::kernels::cuda
