#pragma once

#include <argand/tensor/tensor.hpp>

// First-order linear recurrences, and the cumulative sums and products that are special cases of them. The state is
// kept in double precision, whatever the dtype.
namespace argand {

/// h[t] = a[t] h[t - 1] + b[t] along `dim`, where `a` and `b` broadcast. `initial` is the state before the first step,
/// and broadcasts to the result's shape without `dim`; an undefined one stands for zeros. A step with a = 0
/// gives b[t], even after an infinite or NaN state.
Tensor linear_scan(const Tensor& a, const Tensor& b, int64_t dim, const Tensor& initial = {});

// For booleans and integers, these three give i64.
Tensor cumsum(const Tensor& x, int64_t dim);
Tensor cumprod(const Tensor& x, int64_t dim);
/// The product over `dims`. An empty list means all.
Tensor prod(const Tensor& x, const Dims& dims = {}, const ReduceOptions& options = {});

// A dimension must be an integer.
void linear_scan(const Tensor& a, const Tensor& b, detail::NotInteger auto dim, const Tensor& initial = {}) = delete;
void cumsum(const Tensor& x, detail::NotInteger auto dim) = delete;
void cumprod(const Tensor& x, detail::NotInteger auto dim) = delete;

}  // namespace argand
