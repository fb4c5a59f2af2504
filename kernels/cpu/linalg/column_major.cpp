#include <argand/kernels/cpu/linalg/column_major.hpp>

#include <algorithm>
#include <cmath>
#include <complex>
#include <cstring>
#include <limits>

namespace argand::kernels::cpu {
namespace {

Strided matrix_of_batch(const View& batch, int64_t index) {
  const int64_t size = element_size(batch.dtype);
  return {batch.data + index * batch.strides[0] * size, batch.dtype, batch.strides[2] * size, batch.strides[1] * size};
}

/// Copies a matrix. A triangle is cleared line by line, along the direction in which the copy is contiguous.
void copy_matrix(const Strided& from, const Strided& to, int64_t rows, int64_t columns, Triangle part) {
  const int64_t size = element_size(to.dtype);
  if (to.step != size && to.row_step == size) {
    const Triangle mirrored = part == Triangle::both    ? part
                              : part == Triangle::lower ? Triangle::upper
                                                        : Triangle::lower;
    return copy_matrix(from.transposed(), to.transposed(), columns, rows, mirrored);
  }
  // A narrow band keeps the lines of a transposed source in the cache.
  constexpr int64_t band = 64;
  for (int64_t j = 0; j < columns; j += band) convert(from.at(0, j), to.at(0, j), std::min(band, columns - j), rows);
  for (int64_t i = 0; part != Triangle::both && i < rows; ++i) {
    const int64_t begin = part == Triangle::lower ? i + 1 : 0;
    const int64_t end = part == Triangle::lower ? columns : std::min(i, columns);
    if (begin < end) std::memset(to.at(i, begin).data, 0, static_cast<std::size_t>((end - begin) * size));
  }
}

/// Columns that lie a multiple of 512 bytes apart would share a few sets of the cache.
int leading_dimension(DType dtype, int64_t rows) {
  const int64_t size = element_size(dtype);
  return static_cast<int>(std::max<int64_t>(1, rows * size % 512 == 0 ? rows + 64 / size : rows));
}

}  // namespace

// OpenBLAS's complex matrix-vector products read one element past a strided vector, which is up to a column further on.
ColumnMajor::ColumnMajor(DType dtype, int64_t rows, int64_t columns)
    : dtype_(dtype),
      rows_(static_cast<int>(rows)),
      columns_(static_cast<int>(columns)),
      leading_(leading_dimension(dtype, rows)),
      memory_((leading_ * (columns + 1) + 16) * element_size(dtype)) {}

template <class Visitor>
auto ColumnMajor::visit(const Visitor& visitor) const {
  if (dtype_ == f32) return visitor(memory_.data<const float>());
  if (dtype_ == f64) return visitor(memory_.data<const double>());
  if (dtype_ == cf32) return visitor(memory_.data<const std::complex<float>>());
  return visitor(memory_.data<const std::complex<double>>());
}

void ColumnMajor::load(const View& batch, int64_t index, Triangle part) const {
  copy_matrix(matrix_of_batch(batch, index), elements(), batch.shape[1], batch.shape[2], part);
}

void ColumnMajor::store(const View& batch, int64_t index, Triangle part) const {
  copy_matrix(elements(), matrix_of_batch(batch, index), batch.shape[1], batch.shape[2], part);
}

void ColumnMajor::load_columns(const View& batch, int64_t index, int first, int count) const {
  copy_matrix(matrix_of_batch(batch, index).at(0, first), elements().at(0, first), rows_, count, Triangle::both);
}

void ColumnMajor::store_columns(const View& batch, int64_t index, int first, int count) const {
  copy_matrix(elements().at(0, first), matrix_of_batch(batch, index).at(0, first), rows_, count, Triangle::both);
}

void ColumnMajor::load_hermitian(const View& batch, int64_t index) const {
  load(batch, index, Triangle::lower);
  if (!is_complex(dtype_)) return;
  const int64_t half = element_size(dtype_) / 2;
  for (int j = 0; j < rows_; ++j) std::memset(at(j, j) + half, 0, static_cast<std::size_t>(half));
}

void ColumnMajor::spread_nan_on_diagonal() const {
  visit([&]<class T>(const T* data) {
    for (int64_t j = 0; j + 1 < rows_; ++j) {
      const T value = data[j + j * leading_];
      if (std::isnan(std::real(value)) || std::isnan(std::imag(value)))
        std::memcpy(at(j + 1, j + 1), &value, sizeof(T));
    }
  });
}

bool ColumnMajor::is_finite() const {
  return visit([&](const auto* data) {
    for (int64_t j = 0; j < columns_; ++j) {
      for (int64_t i = 0; i < rows_; ++i) {
        const auto value = data[i + j * leading_];
        if (!std::isfinite(std::real(value)) || !std::isfinite(std::imag(value))) return false;
      }
    }
    return true;
  });
}

bool ColumnMajor::has_zero_on_diagonal() const {
  return visit([&]<class T>(const T* data) {
    for (int64_t j = 0; j < rows_; ++j) {
      if (data[j + j * leading_] == T{}) return true;
    }
    return false;
  });
}

bool ColumnMajor::has_extreme_diagonal() const {
  return visit([&]<class T>(const T* data) {
    constexpr auto least = std::numeric_limits<decltype(std::abs(T{}))>::min();
    for (int64_t j = 0; j < rows_; ++j) {
      const T value = data[j + j * leading_];
      const auto major = std::max(std::abs(std::real(value)), std::abs(std::imag(value)));
      if (major > 0 && std::isfinite(major) && (major < least || major > 1 / (2 * least))) return true;
    }
    return false;
  });
}

}  // namespace argand::kernels::cpu
