#pragma once

#include <argand/core/scalar.hpp>
#include <argand/core/view.hpp>
#include <argand/kernels/cpu/support/convert.hpp>
#include <argand/kernels/cpu/support/parallel.hpp>

#include <array>
#include <numbers>
#include <numeric>

// These classes present strided views as flat sequences and as matrices, whose pieces are moved to and from packed
// buffers.
namespace argand::kernels::cpu {

using detail::View;

/// A Walk maps one linear index to an offset within some of a view's dimensions. It merges the dimensions that are
/// contiguous with each other.
class Walk {
 public:
  Walk() = default;
  /// `dims` run from the slowest to the fastest.
  Walk(const View& view, const Shape& dims);

  int64_t count() const { return count_; }
  /// Returns whether all steps are equal.
  bool is_even() const { return rank_ == 1; }
  /// These give the length of a run of evenly spaced elements, and the bytes between them.
  int64_t run_length() const { return sizes_[0]; }
  int64_t step() const { return steps_[0]; }
  /// These give the number of evenly spaced runs, and the bytes between them.
  int64_t runs_in_line() const { return rank_ > 1 ? sizes_[1] : 1; }
  int64_t run_step() const { return rank_ > 1 ? steps_[1] : 0; }

  /// Returns how many evenly spaced elements there are from `index` on.
  int64_t run_from(int64_t index) const { return sizes_[0] - (is_even() ? index : index % sizes_[0]); }

  int64_t byte_offset(int64_t index) const {
    int64_t offset = 0;
    for (int i = 0; i + 1 < rank_; ++i) {
      offset += index % sizes_[i] * steps_[i];
      index /= sizes_[i];
    }
    return offset + index * steps_[rank_ - 1];
  }

 private:
  // The fastest dimension comes first.
  std::array<int64_t, Shape::max_rank> sizes_{1};
  std::array<int64_t, Shape::max_rank> steps_{};
  int rank_ = 1;
  int64_t count_ = 1;
};

/// Presents a view's elements as one sequence, in some order of its dimensions.
struct Sequence {
  Sequence() = default;
  Sequence(const View& view, const Shape& order) : data(view.data), dtype(view.dtype), walk(view, order) {}

  /// Returns the elements themselves if they are packed and have this dtype, and otherwise null.
  std::byte* in_place(Range range, DType as) const {
    const bool usable = as == dtype && walk.step() == element_size(dtype) && walk.run_from(range.begin) >= range.size();
    return usable ? data + walk.byte_offset(range.begin) : nullptr;
  }
  void read(Range range, void* buffer, DType as) const;
  void write(Range range, void* buffer, DType from) const;

  std::byte* data = nullptr;
  DType dtype = f32;
  Walk walk;
};

/// Presents a view as a batch of matrices.
struct Matrix {
  Matrix() = default;
  Matrix(const View& view, const Shape& batch_dims, const Shape& row_dims, const Shape& column_dims)
      : data(view.data),
        dtype(view.dtype),
        batches(view, batch_dims),
        rows(view, row_dims),
        columns(view, column_dims) {}

  Matrix transposed() const;
  /// Returns whether neighbours in a row lie closer in memory than neighbours in a column.
  bool is_row_major() const;
  /// Returns the address of an element, with the steps to its neighbours.
  Strided at(int64_t batch, int64_t row, int64_t column) const {
    return {data + batches.byte_offset(batch) + rows.byte_offset(row) + columns.byte_offset(column), dtype,
            columns.step(), rows.step()};
  }
  void read(int64_t batch, Range row_range, Range column_range, const Strided& buffer) const;
  void write(int64_t batch, Range row_range, Range column_range, const Strided& buffer) const;

  std::byte* data = nullptr;
  DType dtype = f32;
  Walk batches;
  Walk rows;
  Walk columns;
};

/// Returns a golden-ratio step which, taken modulo `count`, reaches every index once, and spreads any number of first
/// ones evenly.
inline int64_t scattering_stride(int64_t count) {
  auto stride = static_cast<int64_t>(static_cast<double>(count) / std::numbers::phi);
  while (std::gcd(stride, count) != 1) ++stride;
  return stride;
}

/// Gives a constant an address, so that it can be read as a view.
class Constant {
 public:
  Constant() = default;
  explicit Constant(const Scalar& value) : number_(value.value()), integer_(value.integer()), dtype_(value.dtype()) {}

  /// The view has no dimensions.
  View view() {
    if (is_floating(dtype_)) return {reinterpret_cast<std::byte*>(&number_), dtype_};
    return {reinterpret_cast<std::byte*>(&integer_), i64};
  }

 private:
  std::complex<double> number_;
  int64_t integer_ = 0;
  DType dtype_ = i64;
};

}  // namespace argand::kernels::cpu
