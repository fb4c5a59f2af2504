#pragma once

#include <argand/tensor/tensor.hpp>

// Linear systems and determinants, with the conventions of torch.linalg. A matrix is the last two dimensions, and those
// before them broadcast. 16-bit operands are computed in 32 bits. A singular or indefinite matrix throws ValueError
// with its place in the batch: at once on the CPU, and at the next read or `synchronize` on a GPU.
namespace argand {

struct SolveOptions {
  /// If false, the system is x a = b.
  bool left = true;
};

/// Solves a x = b for a [..., n, n], by LU factorization with partial pivoting. `b` is [..., n, k]; it holds vectors if
/// it is [n], or has the shape of `a` without its last dimension.
Tensor solve(const Tensor& a, const Tensor& b, const SolveOptions& options = {});

struct SolveTriangularOptions {
  /// Whether the upper or the lower triangle is read.
  bool upper = false;
  bool left = true;
  /// If true, the diagonal is taken to be 1 and is not read.
  bool unitriangular = false;
};

/// Solves a x = b for a triangular a [..., n, n] and b [..., n, k].
Tensor solve_triangular(const Tensor& a, const Tensor& b, const SolveTriangularOptions& options);

Tensor inv(const Tensor& a);

struct CholeskyOptions {
  /// If true, the result is the adjoint of L, and the upper triangle is read.
  bool upper = false;
};

/// The lower triangular L with L L^H = a, for a Hermitian positive definite `a`, of which one triangle is read.
Tensor cholesky(const Tensor& a, const CholeskyOptions& options = {});

/// The determinant. That of a singular matrix is 0, or a rounding error.
Tensor det(const Tensor& a);

struct SlogdetResult {
  /// The determinant over its modulus, or 0.
  Tensor sign;
  /// The natural logarithm of the modulus, which is real.
  Tensor logabsdet;
};

/// The determinant in a form that neither overflows nor underflows.
SlogdetResult slogdet(const Tensor& a);

}  // namespace argand
