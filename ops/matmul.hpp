#pragma once

#include <argand/core/accuracy.hpp>
#include <argand/tensor/tensor.hpp>

#include <optional>

// These are the matrix products. Real and complex operands mix freely, and nothing is conjugated.
namespace argand {

/// Multiplies [..., m, k] by [..., k, n] to give [..., m, n], and broadcasts the leading dimensions. A vector counts as
/// a row on the left and as a column on the right.
Tensor matmul(const Tensor& a, const Tensor& b);

struct DenseOptions {
  /// If set, this overrides `set_accuracy`, for the gradients too.
  std::optional<Accuracy> accuracy{};
};

/// Computes x weight^T + bias, for x [..., in], weight [out, in] and bias [out].
Tensor dense(const Tensor& x, const Tensor& weight, const Tensor& bias = {}, const DenseOptions& options = {});
/// This is PyTorch's name for `dense`.
inline Tensor linear(const Tensor& x, const Tensor& weight, const Tensor& bias = {}, const DenseOptions& options = {}) {
  return dense(x, weight, bias, options);
}

}  // namespace argand
