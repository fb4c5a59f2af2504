#pragma once

#include <argand/core/recycler.hpp>
#include <argand/kernels/cpu/support/walk.hpp>
#include <argand/kernels/fft.hpp>

#include <cstdint>
#include <memory>

namespace argand::kernels::cpu {

enum class FftMethod : std::uint8_t {
  /// Each lane of a vector takes a signal of its own. This needs a smooth length that fits a cache.
  lanes,
  /// One signal at a time is spread across lanes and threads. This works for any length.
  rows,
};

/// The method that is expected to be faster for so many signals with the layouts of the problem's.
FftMethod fft_method(const FftProblem& problem, int64_t signals);

/// Returns the number of lanes of the vectors in use.
int64_t vector_width(DType precision);

/// Returns a view's signals, which lie along its last dimension, as the rows of a matrix. They are counted in the
/// memory order of `model`.
Matrix signals_of(const View& view, const View& model);

/// A Transform is an FftProblem that has been prepared to run on any signals of the same sizes and domains. Threads may
/// share it.
class Transform {
 public:
  virtual ~Transform() = default;
  static void* operator new(std::size_t bytes) { return detail::take_recycled(bytes); }
  static void operator delete(void* block, std::size_t bytes) { detail::recycle(block, bytes); }

  virtual int64_t workspace_bytes(int threads) const = 0;
  /// Transforms some rows of one matrix into as many rows of the other. `threads` share each signal.
  virtual void run(const Matrix& from, Range sources, const Matrix& to, int64_t first_target, std::byte* workspace,
                   int threads) const = 0;
};

std::unique_ptr<Transform> prepare_transform(const FftProblem& problem, FftMethod method);

/// Prepares the vector code behind a transform, without the gathering of strided signals. It is fastest on packed rows.
std::unique_ptr<Transform> prepare_kernel(const FftProblem& problem, FftMethod method);

/// About the cycles that one signal takes.
double fft_cycles(const FftProblem& problem);

}  // namespace argand::kernels::cpu
