#include <argand/core/check.hpp>
#include <argand/kernels/cpu/backend.hpp>
#include <argand/kernels/cpu/walk.hpp>

#include <complex>
#include <cstring>

namespace argand::kernels::cpu {
namespace {

template <class T>
T& element(const Strided& run, int64_t i) {
  return *reinterpret_cast<T*>(run.data + i * run.step);
}

/// Calls `visit(entry of the table, value)` for every index. One thread handles a whole line along `dim`, in order,
/// so additions to an entry neither race nor change their order.
template <class Visit>
void for_each_index(const IndexProblem& problem, const Visit& visit) {
  Shape outer;
  Shape inner;
  bool past_dim = false;
  for (const int64_t dim : problem.values.order()) {
    if (dim == problem.dim) {
      past_dim = true;
    } else {
      (past_dim ? inner : outer).push_back(dim);
    }
  }
  const Matrix table(problem.table, outer, {problem.dim}, inner);
  const Matrix index(problem.index, outer, {problem.dim}, inner);
  const Matrix values(problem.values, outer, {problem.dim}, inner);
  const int64_t limit = problem.table.shape[problem.dim];
  const Range columns{0, values.columns.count()};
  constexpr int64_t strip_width = 256;
  const int64_t strips = columns.pieces(strip_width);
  const int threads = threads_for(4 * static_cast<double>(problem.values.count()));
  parallel_for(values.batches.count() * strips, threads, [&](int64_t task) {
    const Range strip = columns.piece(task % strips, strip_width);
    for (int64_t column = strip.begin; column < strip.end;) {
      const int64_t width = std::min({strip.end - column, table.columns.run_from(column),
                                      index.columns.run_from(column), values.columns.run_from(column)});
      const Strided positions = index.at(task / strips, 0, column);
      const Strided items = values.at(task / strips, 0, column);
      const Strided entries = limit > 0 ? table.at(task / strips, 0, column) : items;
      for (int64_t row = 0; row < values.rows.count(); ++row) {
        for (int64_t i = 0; i < width; ++i) {
          const int64_t position = element<int64_t>(positions.at(row, 0), i);
          if (position < 0 || position >= limit) {
            detail::fail(problem.op, "the {} {} is outside [0, {})", problem.noun, position, limit);
          }
          visit(entries.at(position, i).data, items.at(row, i).data);
        }
      }
      column += width;
    }
  });
}

template <int Size>
void gather_sized(const IndexProblem& problem) {
  for_each_index(problem, [](const std::byte* entry, std::byte* value) { std::memcpy(value, entry, Size); });
}

template <class T>
void scatter_add_typed(const IndexProblem& problem) {
  for_each_index(problem, [](std::byte* entry, const std::byte* value) {
    *reinterpret_cast<T*>(entry) += *reinterpret_cast<const T*>(value);
  });
}

}  // namespace

void gather_elements(const IndexProblem& problem) {
  switch (element_size(problem.table.dtype)) {
    case 1: return gather_sized<1>(problem);
    case 2: return gather_sized<2>(problem);
    case 4: return gather_sized<4>(problem);
    case 8: return gather_sized<8>(problem);
    default: return gather_sized<16>(problem);
  }
}

void scatter_add_elements(const IndexProblem& problem) {
  switch (problem.table.dtype) {
    case f32: return scatter_add_typed<float>(problem);
    case f64: return scatter_add_typed<double>(problem);
    case cf32: return scatter_add_typed<std::complex<float>>(problem);
    default: return scatter_add_typed<std::complex<double>>(problem);
  }
}

}  // namespace argand::kernels::cpu
