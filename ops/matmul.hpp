#pragma once

#include <argand/tensor/tensor.hpp>

// Real and complex operands mix freely, and nothing is conjugated.
namespace argand {

/// [..., m, k] times [..., k, n], with the leading dimensions broadcast. A vector is a row on the left and a column on
/// the right.
Tensor matmul(const Tensor& a, const Tensor& b);

/// x [..., in] times the transpose of weight [out, in], plus bias [out].
Tensor dense(const Tensor& x, const Tensor& weight, const Tensor& bias = {});
inline Tensor linear(const Tensor& x, const Tensor& weight, const Tensor& bias = {}) { return dense(x, weight, bias); }

}  // namespace argand
