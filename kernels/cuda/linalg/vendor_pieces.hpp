#pragma once

#include <argand/kernels/cuda/linalg/staging.hpp>

#include <atomic>
#include <initializer_list>

// What the solves and the factorizations on the vendors' libraries have in common.
namespace argand::kernels::cuda::linalg {

/// The batched routines give each matrix to one block. From this many rows on, there is a call for each matrix instead,
/// which can use the whole card. Tests lower this.
inline std::atomic<int64_t> looped_order = 512;

/// Returns how many matrices one call may be given. Throws ValueError if a matrix is too large for any.
int64_t matrices_per_call(const MatrixOrigin& origin, std::initializer_list<const View*> operands);

/// Returns up to `count` entries of an optional operand's batch, from `first` on.
View batch_part(const View& operand, int64_t first, int64_t count);

/// Throws DeviceError during a capture, since the problem needs cuSOLVER.
void refuse_capture_of(const MatrixOrigin& origin, const View& a);

/// Holds ints on the GPU of `like`, some for each of its matrices.
class DeviceInts {
 public:
  explicit DeviceInts(const View& like, int64_t each = 1)
      : memory_(like.shape[0] * each * int64_t{sizeof(int)}, like.device),
        view_(detail::dense_view(memory_.data(), i32, like.device, {like.shape[0], each}, {0, 1})) {}

  int* data() const { return memory_.data<int>(); }
  const View& view() const { return view_; }

 private:
  detail::Buffer memory_;
  View view_;
};

/// Replaces the matrices by their LU factors, which are all NaN for a matrix that has one.
void factorize_lu_in_place(StagedBatch& a, int* pivots, const MatrixOrigin& origin);

}  // namespace argand::kernels::cuda::linalg
