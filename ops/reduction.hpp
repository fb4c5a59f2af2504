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
  double correction = 1;
  bool keepdim = false;
};

/// The sum of |x - mean|^2 over N - correction; real.
Tensor var(const Tensor& x, const Dims& dims = {}, const VarOptions& options = {});

struct NormOptions {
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
// The second argument is a dimension; to bound the values, use clamp.
void max(const Tensor& x, std::floating_point auto bound) = delete;
void min(const Tensor& x, std::floating_point auto bound) = delete;
/// The row-major position.
Tensor argmax(const Tensor& x);
Tensor argmin(const Tensor& x);
Tensor argmax(const Tensor& x, int64_t dim, const ReduceOptions& options = {});
Tensor argmin(const Tensor& x, int64_t dim, const ReduceOptions& options = {});

}  // namespace argand
