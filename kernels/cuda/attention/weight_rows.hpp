#pragma once

#include <argand/kernels/attention.hpp>

namespace argand::kernels::cuda {

/// A block of attention's queries between its products. The matrices are row-major [..., queries, keys], and the keys
/// start at the first.
struct WeightRows {
  int64_t first_query = 0;
  /// This holds Q K^T, and receives the weights after dropout.
  View scores{};
  /// In the backward pass this may hold G V^T, for the cotangent G, and then receives the gradient of Q K^T.
  View gradients{};
  /// If this is present, it receives the gradient of the mask.
  View mask_gradients{};
  /// If this row-major [..., S, 1] is present, a weight other than 0 becomes NaN where it is not 0.
  View nonfinite_values{};
};

/// Applies the scale, the masks, the softmax and dropout, or their gradients, in one launch.
void weigh_rows(const AttentionProblem& problem, const WeightRows& rows);

}  // namespace argand::kernels::cuda
