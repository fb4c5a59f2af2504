#pragma once

#include <argand/core/precision.hpp>
#include <argand/kernels/cpu/recurrence/sequence_kernels.hpp>
#include <argand/kernels/cpu/support/convert.hpp>

#include <algorithm>

namespace argand::kernels::cpu {

/// An optional view [steps, N, columns], with its steps in the order in which the forward pass takes them. A state is
/// such a view too, with its parts for steps. Distances are in bytes.
struct Timeline {
  /// A view of all states has one more dimension in front, and gives its first part.
  Timeline(const View& view, bool reversed) : data(view.data), dtype(view.dtype) {
    if (!view) return;
    const int64_t bytes = element_size(dtype);
    columns = view.shape[-1];
    column_step = view.strides[-1] * bytes;
    row_step = view.strides[-2] * bytes;
    time_step = view.strides[-3] * bytes;
    block_step = view.rank() == 4 ? view.strides[0] * bytes : columns / 4 * bytes;
    if (!reversed) return;
    data += (view.shape[-3] - 1) * time_step;
    time_step = -time_step;
  }

  std::byte* at(int64_t step, int64_t row) const { return data + step * time_step + row * row_step; }

  /// Returns the first of all states, as a state.
  Timeline first_state() const {
    Timeline first = *this;
    first.time_step = block_step;
    return first;
  }

  /// Gives a step to the cells, which will take the step `direction` from it next.
  template <class T>
  ElementRows<T> rows(int64_t step, int64_t first_row, int64_t direction) const {
    constexpr int64_t bytes = sizeof(T);
    if (data == nullptr) return {};
    return {reinterpret_cast<T*>(at(step, first_row)), row_step / bytes, block_step / bytes,
            direction * time_step / bytes};
  }

  /// Calls `visit(elements, row, row_step, count)` for evenly spaced runs of the rows that some steps have. They are
  /// numbered step by step, and the runs are as long as can be.
  template <class Visit>
  void for_each_run(Range steps, Range rows, const Visit& visit) const {
    const bool along_time = steps.size() > rows.size();
    for (int64_t i = 0; i < std::min(steps.size(), rows.size()); ++i) {
      if (along_time) {
        visit(Strided{at(steps.begin, rows.begin + i), dtype, column_step, time_step}, i, rows.size(), steps.size());
      } else {
        visit(Strided{at(steps.begin + i, rows.begin), dtype, column_step, row_step}, i * rows.size(), 1, rows.size());
      }
    }
  }

  enum Way : std::uint8_t { into_planes, out_of_planes };

  /// Copies the rows of some steps between the view, if there is one, and a workspace.
  template <class T>
  void transfer(Way way, Range steps, Range rows, const PlanarRows<T>& planes) const {
    if (data == nullptr) return;
    const DType number = real_dtype(dtype);
    for_each_run(steps, rows, [&](const Strided& elements, int64_t row, int64_t spacing, int64_t count) {
      for (int part = 0; part < detail::parts(dtype); ++part) {
        const Strided outer{elements.data + part * sizeof(T), number, elements.step, elements.row_step};
        const Strided inner = packed(planes.from(row).plane(part), number, spacing * planes.row_step);
        way == into_planes ? convert(outer, inner, columns, count) : convert(inner, outer, columns, count);
      }
    });
  }

  /// Copies the rows of some steps next to each other, and leaves complex elements whole.
  template <class T>
  void gather(Range steps, Range rows, const ElementRows<T>& to) const {
    for_each_run(steps, rows, [&](const Strided& from, int64_t row, int64_t spacing, int64_t count) {
      convert(from, packed(to.data + row * to.row_step, dtype, spacing * to.row_step / detail::parts(dtype)), columns,
              count);
    });
  }

  std::byte* data;
  DType dtype;
  int64_t columns = 0;
  int64_t column_step = 0;
  int64_t row_step = 0;
  int64_t time_step = 0;
  /// The distance between the parts of states, or the four blocks of sums.
  int64_t block_step = 0;
};

}  // namespace argand::kernels::cpu
