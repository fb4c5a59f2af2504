#pragma once

#include <argand/core/allocator.hpp>
#include <argand/kernels/cuda/vendor/packed_batch.hpp>
#include <argand/kernels/linalg/matrix_fault.hpp>

// What happens on the GPU before and after a call of the vendors' solvers. Nothing here waits for it.
namespace argand::kernels::cuda::linalg {

/// Owns a batch of matrices in the vendors' layout, which start uninitialized.
class StagedBatch : public PackedBatch {
 public:
  /// It has as many matrices as `like`, on the same GPU.
  StagedBatch(const View& like, DType type, int64_t row_count, int64_t column_count);
  explicit StagedBatch(const View& like) : StagedBatch(like, like.dtype, like.shape[1], like.shape[2]) {}

  /// The first call queues a kernel that lists the addresses.
  AddressedBatch addressed();

 private:
  detail::Buffer memory_, addresses_;
};

/// Which entries of a matrix are read. The others count as zero, or in a Hermitian matrix as the mirror image of the
/// lower triangle. The diagonal of `lower` and of `hermitian` is real.
enum class Entries : std::uint8_t { all, lower, upper, hermitian };

/// The largest part of any entry, for each matrix. The iterations of cuSOLVER square their numbers, and need not end
/// for one that is not finite. So they get matrices that are scaled by a power of two, or else zeros.
class Magnitudes {
 public:
  Magnitudes(const View& matrices, Entries entries);

  std::byte* data() const { return memory_.data(); }

 private:
  detail::Buffer memory_;
};

/// What a copy does with the magnitudes. For a matrix that was not finite, `down` gives zeros, and `none` and `up`
/// give NaN. `spread_nan` gives NaN for a matrix that had one, and leaves all others as they are.
enum class Scaling : std::uint8_t { down, none, up, spread_nan };

/// A copy between batches of one shape and dtype, with any strides. With `Entries::all`, they may be one batch.
struct MatrixCopy {
  View source, target;
  Entries entries = Entries::all;
  bool conjugate = false;
  const Magnitudes* magnitudes = nullptr;
  Scaling scaling = Scaling::none;
};

void copy_matrices(const MatrixCopy& copy);

/// Matrices and what the vendor made of them: LU factors, a Cholesky factor, or a copy of a triangular matrix.
struct FactoredBatch {
  View matrices;
  PackedBatch factors;
  /// These are the row swaps of LU factors that were just computed from the matrices, and absent otherwise.
  const int* pivots = nullptr;
  /// This is optional.
  const int* info = nullptr;
};

/// Records `fault` for a matrix whose factors have it, or whose `info` is not 0, and may overwrite the factors. The
/// matrices start at the position `first` of the origin's batch.
void check_pivots(const FactoredBatch& batch, MatrixFault fault, const MatrixOrigin& origin, int64_t first);

/// Multiplies out the Householder reflectors that `geqrf` left, for which the vendors have no batched routine. `q`
/// gets the transpose of Q's first columns.
void form_transposed_q(const PackedBatch& reflectors, const PackedBatch& tau, const PackedBatch& q);

}  // namespace argand::kernels::cuda::linalg
