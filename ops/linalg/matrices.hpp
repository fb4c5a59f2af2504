#pragma once

#include <argand/tensor/tensor.hpp>

// These functions build matrices and take them apart. A matrix is the last two dimensions, and any before them are a
// batch.
namespace argand {

struct EyeOptions {
  detail::ByName by_name{};
  /// The number of columns, if it is not that of the rows.
  detail::OptionalInteger m{};
  DType dtype = f32;
  Device device{};
};

/// The matrix of `n` rows with ones on its diagonal and zeros elsewhere.
Tensor eye(int64_t n, const EyeOptions& options = {});

struct DiagonalOptions {
  detail::ByName by_name{};
  /// A positive offset is above the main diagonal, and a negative one below it.
  int64_t offset = 0;
  /// The dimensions of the rows and of the columns.
  int64_t dim1 = 0;
  int64_t dim2 = 1;
};

/// A view of a diagonal, as a last dimension in place of `dim1` and `dim2`.
Tensor diagonal(const Tensor& x, const DiagonalOptions& options = {});

/// A copy with zeros above the diagonal that has this offset.
Tensor tril(const Tensor& x, int64_t diagonal = 0);
/// A copy with zeros below the diagonal that has this offset.
Tensor triu(const Tensor& x, int64_t diagonal = 0);

/// The conjugate transpose. That of a real matrix is a view.
Tensor adjoint(const Tensor& x);

/// The matrix a[i] b[j] of two vectors. Nothing is conjugated.
Tensor outer(const Tensor& a, const Tensor& b);
/// The sum of conj(a[i]) b[i] over two vectors.
Tensor vdot(const Tensor& a, const Tensor& b);

// A size or an offset must be an integer.
void eye(detail::NotInteger auto n, const EyeOptions& options = {}) = delete;
void tril(const Tensor& x, detail::NotInteger auto diagonal) = delete;
void triu(const Tensor& x, detail::NotInteger auto diagonal) = delete;

}  // namespace argand
