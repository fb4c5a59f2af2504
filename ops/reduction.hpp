#pragma once

#include <argand/tensor/tensor.hpp>

// `dims` is one dimension or a list; an empty list means all. Sums accumulate in 32 bits or more and round once.
namespace argand {

struct ReduceOptions {
  bool keepdim = false;
};

/// Booleans and integers give i64.
Tensor sum(const Tensor& x, const Dims& dims = {}, const ReduceOptions& options = {});
Tensor mean(const Tensor& x, const Dims& dims = {}, const ReduceOptions& options = {});

struct VarOptions {
  detail::ByName by_name{};
  double correction = 1;
  bool keepdim = false;
};

/// The sum of |x - mean|^2 over N - correction; real.
Tensor var(const Tensor& x, const Dims& dims = {}, const VarOptions& options = {});

struct NormOptions {
  detail::ByName by_name{};
  /// Positive, or infinity.
  double p = 2;
  Dims dim{};
  bool keepdim = false;
};

/// The vector p-norm of the moduli; real. It overflows only if the result does.
Tensor norm(const Tensor& x, const NormOptions& options = {});

// Complex values are ordered by modulus. NaN wins, and the first wins a tie.

struct ValuesAndIndices {
  Tensor values;
  Tensor indices;
};

Tensor max(const Tensor& x);
Tensor min(const Tensor& x);
ValuesAndIndices max(const Tensor& x, int64_t dim, const ReduceOptions& options = {});
ValuesAndIndices min(const Tensor& x, int64_t dim, const ReduceOptions& options = {});
/// The row-major position.
Tensor argmax(const Tensor& x);
Tensor argmin(const Tensor& x);
Tensor argmax(const Tensor& x, int64_t dim, const ReduceOptions& options = {});
Tensor argmin(const Tensor& x, int64_t dim, const ReduceOptions& options = {});

// The second argument is one dimension. To bound the values, use clamp; to take all of them, leave it out.
void max(const Tensor& x, detail::NotInteger auto dim, const ReduceOptions& options = {}) = delete;
void min(const Tensor& x, detail::NotInteger auto dim, const ReduceOptions& options = {}) = delete;
void argmax(const Tensor& x, detail::NotInteger auto dim, const ReduceOptions& options = {}) = delete;
void argmin(const Tensor& x, detail::NotInteger auto dim, const ReduceOptions& options = {}) = delete;
void max(const Tensor& x, detail::EmptyBraces dim, const ReduceOptions& options = {}) = delete;
void min(const Tensor& x, detail::EmptyBraces dim, const ReduceOptions& options = {}) = delete;
void argmax(const Tensor& x, detail::EmptyBraces dim, const ReduceOptions& options = {}) = delete;
void argmin(const Tensor& x, detail::EmptyBraces dim, const ReduceOptions& options = {}) = delete;

}  // namespace argand
