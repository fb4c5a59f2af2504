#include <argand/kernels/cpu/linalg/column_major.hpp>
#include <argand/kernels/linalg.hpp>

#include <algorithm>
#include <cmath>
#include <complex>
#include <cstring>
#include <limits>

namespace argand::kernels::cpu {
namespace {

/// The elements of one matrix. Steps are in bytes.
struct MatrixBytes {
  std::byte* data;
  int64_t row_step, column_step;

  std::byte* at(int64_t row, int64_t column) const { return data + row * row_step + column * column_step; }
};

MatrixBytes bytes_of_matrix(const View& batch, int64_t index) {
  const int64_t size = element_size(batch.dtype);
  return {batch.data + index * batch.strides[0] * size, batch.strides[1] * size, batch.strides[2] * size};
}

/// One side is usually the transpose of the other, so a few rows at a time keep both in the cache.
template <std::size_t Size>
void copy_triangle(MatrixBytes from, MatrixBytes to, int64_t rows, int64_t columns, Triangle part) {
  constexpr int64_t band = 8;
  for (int64_t top = 0; top < rows; top += band) {
    const int64_t bottom = std::min(rows, top + band);
    for (int64_t j = 0; j < columns; ++j) {
      const int64_t begin = part == Triangle::lower ? std::clamp(j, top, bottom) : top;
      const int64_t end = part == Triangle::upper ? std::clamp(j + 1, top, bottom) : bottom;
      for (int64_t i = top; i < begin; ++i) std::memset(to.at(i, j), 0, Size);
      for (int64_t i = begin; i < end; ++i) std::memcpy(to.at(i, j), from.at(i, j), Size);
      for (int64_t i = end; i < bottom; ++i) std::memset(to.at(i, j), 0, Size);
    }
  }
}

void copy_matrix(MatrixBytes from, MatrixBytes to, const View& batch, Triangle part) {
  const int64_t size = element_size(batch.dtype);
  const auto copy = size == 4 ? copy_triangle<4> : size == 8 ? copy_triangle<8> : copy_triangle<16>;
  copy(from, to, batch.shape[1], batch.shape[2], part);
}

/// Columns that lie a multiple of 512 bytes apart would share a few sets of the cache.
int leading_dimension(DType dtype, int64_t rows) {
  const int64_t size = element_size(dtype);
  return static_cast<int>(std::max<int64_t>(1, rows * size % 512 == 0 ? rows + 64 / size : rows));
}

template <class T>
constexpr double least_pivot_ratio = least_pivot_epsilons * std::numeric_limits<decltype(std::abs(T{}))>::epsilon();

/// Returns the sum of the products that were subtracted from pivot `j`, scaled first so that it cannot overflow.
template <class T, class Modulus>
double lu_pivot_bound(const T* lu, int64_t leading, int64_t j, const Modulus& modulus) {
  double bound = 0;
  for (int64_t k = 0; k < j; ++k) {
    bound += least_pivot_ratio<T> * modulus(lu[j + k * leading]) * modulus(lu[k + j * leading]);
  }
  return bound;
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
  copy_matrix(bytes_of_matrix(batch, index), {at(), at(1, 0) - at(), at(0, 1) - at()}, batch, part);
}

void ColumnMajor::store(const View& batch, int64_t index, Triangle part) const {
  copy_matrix({at(), at(1, 0) - at(), at(0, 1) - at()}, bytes_of_matrix(batch, index), batch, part);
}

void ColumnMajor::load_hermitian(const View& batch, int64_t index) const {
  load(batch, index, Triangle::lower);
  if (!is_complex(dtype_)) return;
  const int64_t half = element_size(dtype_) / 2;
  for (int j = 0; j < rows_; ++j) std::memset(at(j, j) + half, 0, static_cast<std::size_t>(half));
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

bool ColumnMajor::has_zero_lu_pivot() const {
  return visit([&]<class T>(const T* lu) {
    const auto modulus = [](T value) { return std::hypot(double{std::real(value)}, double{std::imag(value)}); };
    const auto at_least_modulus = [](T value) {
      return double{std::abs(std::real(value))} + std::abs(std::imag(value));
    };
    for (int64_t j = 0; j < rows_; ++j) {
      const double pivot = modulus(lu[j + j * leading_]);
      if (!std::isfinite(pivot) || pivot > lu_pivot_bound(lu, leading_, j, at_least_modulus)) continue;
      if (pivot <= lu_pivot_bound(lu, leading_, j, modulus)) return true;
    }
    return false;
  });
}

bool ColumnMajor::has_zero_cholesky_pivot() const {
  return visit([&]<class T>(const T* factor) {
    const auto square = [](T value) { return std::norm(std::complex<double>(value)); };
    for (int64_t j = 0; j < rows_; ++j) {
      double subtracted = 0;
      for (int64_t k = 0; k < j; ++k) subtracted += square(factor[j + k * leading_]);
      if (!(square(factor[j + j * leading_]) > least_pivot_ratio<T> * subtracted)) return true;
    }
    return false;
  });
}

}  // namespace argand::kernels::cpu
