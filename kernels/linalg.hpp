#pragma once

#include <argand/core/view.hpp>

#include <cstdint>
#include <string_view>

// Batched factorizations and solves. A matrix operand is [batch, rows, columns], and all of a problem's matrices have
// one dtype of 32 bits or more. Inputs have any strides and are never written. Results are dense and row-major.
namespace argand::kernels {

using detail::View;

/// A pivot counts as zero unless its modulus exceeds this many epsilons times the sum of the moduli of the products
/// that were subtracted to give it, since it is then only their rounding error. So the test does not depend on the
/// scale of a row or a column. An LU pivot that is NaN or infinite is no fault, but a Cholesky pivot that is NaN is.
/// linalg/doubtful_pivots.hpp deals with the errors that a pivot inherits from earlier steps.
inline constexpr double least_pivot_epsilons = 2;

/// What the error for a singular or indefinite matrix says. The CPU throws ValueError for the first such matrix. A GPU
/// records a fault, which throws at the next read.
struct MatrixOrigin {
  /// The public operation.
  std::string_view op{};
  /// The batch dimensions as the caller has them. Their product is the problem's batch.
  Shape batch{};
};

enum class Factorization : std::uint8_t { lu, cholesky, qr, eigh, svd };

/// Factorizes `a`, which is [batch, m, n]. Below, k is the lesser of m and n.
///
///   lu        `left` [batch, n, n] gets L below its diagonal and U on and above it, and `pivots` the row swaps. A
///             singular matrix is no fault here.
///   cholesky  `left` gets L, with zeros above it. Only the lower triangle is read, and the real part of the diagonal.
///   qr        `right` gets R, with zeros below it, and the optional `left` gets Q. They are [batch, k, n] and
///             [batch, m, k], or [batch, m, n] and [batch, m, m]. The signs are those of LAPACK's Householder
///             reflections.
///   eigh      `values` [batch, n] gets the ascending eigenvalues, and `left` the eigenvectors as its columns. It reads
///             what `cholesky` does.
///   svd       `values` [batch, k] gets the descending singular values, `left` gets U, [batch, m, k or m], and `right`
///             gets V^H, [batch, k or n, n].
///
/// For `eigh` and `svd`, a matrix that is not finite gives NaN in all its results.
struct FactorProblem {
  Factorization kind{};
  View a{};
  View left{}, right{};
  /// These are real, in the precision of `a`.
  View values{};
  /// These are i32 [batch, n] and count from 1, as in LAPACK: row i was swapped with row pivots[i] - 1.
  View pivots{};
  MatrixOrigin origin{};

  const View& result() const { return kind == Factorization::qr && !left ? right : left; }
};

void factor(const FactorProblem& problem);

/// What the matrix of a system holds.
enum class MatrixForm : std::uint8_t { general, lu_factors, lower, upper };

/// Solves a x = b, for a [batch, n, n], and b and x [batch, n, k]. A zero on the diagonal of a triangular matrix is a
/// fault, as is a general matrix with a pivot that counts as zero.
struct SolveProblem {
  MatrixForm form{};
  View a{}, b{}, x{};
  /// For the `general` form, this optional result gets what Factorization::lu gives.
  View factors{};
  /// These are written along with `factors`, and read for the form `lu_factors`.
  View pivots{};
  /// If true, the system is a^H x = b. It is never set for the `general` form.
  bool adjoint = false;
  /// Whether a triangular matrix has ones on its diagonal, which is then not read.
  bool unit_diagonal = false;
  MatrixOrigin origin{};

  const View& result() const { return x; }
};

void solve(const SolveProblem& problem);

}  // namespace argand::kernels
