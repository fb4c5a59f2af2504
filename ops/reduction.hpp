#pragma once

#include <argand/tensor/tensor.hpp>

// Reductions. `dims` is one dimension or a list, and an empty list means all. Sums accumulate in 32 bits or more and
// round once. The options are in tensor/reduce_options.hpp.
namespace argand {

/// The sum of booleans or integers is i64.
Tensor sum(const Tensor& x, const Dims& dims = {}, const ReduceOptions& options = {});
Tensor mean(const Tensor& x, const Dims& dims = {}, const ReduceOptions& options = {});

/// The variance, which is real: the sum of |x - mean|^2, divided by N - correction.
Tensor var(const Tensor& x, const Dims& dims = {}, const VarOptions& options = {});

/// The vector p-norm of the moduli, which is real. It overflows only if the result does.
Tensor norm(const Tensor& x, const NormOptions& options = {});

// Complex values are ordered by modulus. NaN wins, and the first wins a tie.

Tensor max(const Tensor& x);
Tensor min(const Tensor& x);
ValuesAndIndices max(const Tensor& x, int64_t dim, const ReduceOptions& options = {});
ValuesAndIndices min(const Tensor& x, int64_t dim, const ReduceOptions& options = {});
/// Without a dimension, the position is counted over all elements in row-major order.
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
