#pragma once

#include <argand/tensor/tensor.hpp>

namespace argand {

/// Computes y[..., k] = x1^T weight[k] x2 + bias[k], for x1 [..., in1], x2 [..., in2] and weight [out, in1, in2].
/// Nothing is conjugated.
Tensor bilinear(const Tensor& x1, const Tensor& x2, const Tensor& weight, const Tensor& bias = {});

}  // namespace argand
