#pragma once

#include <argand/tensor/tensor.hpp>

#include <cstdint>
#include <optional>

// Matrix decompositions and least squares, with the conventions of torch.linalg. A matrix is the last two dimensions,
// [m, n], and k is the lesser of those sizes. 16-bit operands are computed in 32 bits.
namespace argand {

enum class QRMode : std::uint8_t { reduced, complete, r };

struct QROptions {
  /// `reduced` gives Q [m, k] and R [k, n], `complete` gives [m, m] and [m, n], and `r` gives an empty Q.
  QRMode mode = QRMode::reduced;
};

struct QRResult {
  Tensor Q;
  Tensor R;
};

/// a = Q R, where Q has orthonormal columns and R is upper triangular with a real diagonal.
QRResult qr(const Tensor& a, const QROptions& options = {});

struct EighOptions {
  /// Whether the upper or the lower triangle is read.
  bool upper = false;
};

struct EighResult {
  /// These are real, and ascend.
  Tensor eigenvalues;
  /// These are the columns.
  Tensor eigenvectors;
};

/// The eigendecomposition of a Hermitian matrix. In each eigenvector, the first element whose modulus exceeds
/// 0.6 / sqrt(n) is real and positive.
EighResult eigh(const Tensor& a, const EighOptions& options = {});

struct SVDOptions {
  /// If true, U is [m, m] and Vh is [n, n]. Otherwise they are [m, k] and [k, n].
  bool full_matrices = true;
};

struct SVDResult {
  Tensor U;
  /// The k singular values, which are real and descend.
  Tensor S;
  Tensor Vh;
};

/// The singular value decomposition a = U diag(S) Vh. The rows of Vh have their phases fixed as in `eigh`.
SVDResult svd(const Tensor& a, const SVDOptions& options = {});

struct PinvOptions {
  detail::ByName by_name{};
  /// Singular values up to the greater of `atol` and `rtol` times the largest count as 0.
  std::optional<double> atol{};
  /// The default is max(m, n) times the epsilon of the arithmetic, or 0 if `atol` is positive.
  std::optional<double> rtol{};
  bool hermitian = false;
};

/// The Moore-Penrose pseudoinverse.
Tensor pinv(const Tensor& a, const PinvOptions& options = {});

struct LstsqOptions {
  detail::ByName by_name{};
  /// This is the `rtol` of `pinv`.
  std::optional<double> rcond{};
};

/// The x of least norm that minimizes |a x - b|, for any rank of `a`. As in `solve`, `b` may hold vectors.
Tensor lstsq(const Tensor& a, const Tensor& b, const LstsqOptions& options = {});

}  // namespace argand
