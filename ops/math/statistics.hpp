#pragma once

#include <argand/tensor/tensor.hpp>

// Reductions that are built on those of ops/reduction.hpp. An empty list of dimensions means all.
namespace argand {

/// The standard deviation, which is the square root of `var`. It overflows only if the result does, and where it is
/// 0 so is its gradient.
Tensor std(const Tensor& x, const Dims& dims = {}, const VarOptions& options = {});
/// log(sum(exp(x))), without overflow. For no elements it is minus infinity.
Tensor logsumexp(const Tensor& x, const Dims& dims = {}, const ReduceOptions& options = {});

}  // namespace argand
