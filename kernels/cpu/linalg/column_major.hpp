#pragma once

#include <argand/core/allocator.hpp>
#include <argand/core/view.hpp>
#include <argand/kernels/cpu/support/convert.hpp>

namespace argand::kernels::cpu {

using detail::View;

/// The part of a matrix that is copied. The rest of the copy is zero.
enum class Triangle : std::uint8_t { both, lower, upper };

/// A matrix in LAPACK's layout, for LAPACK to work on. Its sizes must fit 32 bits.
class ColumnMajor {
 public:
  ColumnMajor() = default;
  ColumnMajor(DType dtype, int64_t rows, int64_t columns);

  DType dtype() const { return dtype_; }
  int rows() const { return rows_; }
  int columns() const { return columns_; }
  /// Returns the distance between columns, in elements.
  int leading() const { return leading_; }
  std::byte* at(int64_t row = 0, int64_t column = 0) const {
    return memory_.data() + (row + column * leading_) * element_size(dtype_);
  }

  /// Copies matrix `index` of `batch` into the top left corner.
  void load(const View& batch, int64_t index, Triangle part = Triangle::both) const;
  /// Copies the top left corner to matrix `index` of `batch`.
  void store(const View& batch, int64_t index, Triangle part = Triangle::both) const;
  /// These copy only some of the columns.
  void load_columns(const View& batch, int64_t index, int first, int count) const;
  void store_columns(const View& batch, int64_t index, int first, int count) const;
  /// Copies the lower triangle of a Hermitian matrix, and of its diagonal only the real part.
  void load_hermitian(const View& batch, int64_t index) const;

  /// Repeats the first NaN of the diagonal down the rest of it.
  void spread_nan_on_diagonal() const;

  bool is_finite() const;
  bool has_zero_on_diagonal() const;
  /// Returns whether an element of the diagonal is finite and not zero, but has no normal number for a reciprocal.
  bool has_extreme_diagonal() const;

 private:
  Strided elements() const { return packed(memory_.data(), dtype_, leading_).transposed(); }
  template <class Visitor>
  auto visit(const Visitor& visitor) const;

  DType dtype_ = f32;
  int rows_ = 0, columns_ = 0, leading_ = 0;
  detail::Buffer memory_;
};

}  // namespace argand::kernels::cpu
