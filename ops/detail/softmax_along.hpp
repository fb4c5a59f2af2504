#pragma once

#include <argand/tensor/tensor.hpp>

#include <string_view>

// What softmax, log_softmax, cross-entropy and attention share.
namespace argand::detail {

/// kernels::SoftmaxProblem explains the options that have no comment here.
struct SoftmaxSettings {
  /// The dtype of the result. It is that of x, or what that widens to.
  DType dtype = f32;
  bool logarithm = false;
  bool allows_hidden_lines = false;
  /// An optional term that is added to x. It has the dtype of x and broadcasts against it, and `dim` is negative.
  Tensor mask{};
};

/// The softmax of a real floating x, or its logarithm. The value and the first-order gradient take one kernel each.
Tensor softmax_along(std::string_view op, const Tensor& x, int64_t dim, const SoftmaxSettings& settings);

}  // namespace argand::detail
