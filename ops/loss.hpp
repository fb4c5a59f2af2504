#pragma once

#include <argand/tensor/tensor.hpp>

#include <cstdint>

// Losses are real, and f32 for 16-bit inputs.
namespace argand {

enum class Reduction : std::uint8_t { mean, sum, none };

struct LossOptions {
  Reduction reduction = Reduction::mean;
};

/// |input - target|^2, for tensors of one shape. The mean is over complex elements, not their parts.
Tensor mse_loss(const Tensor& input, const Tensor& target, const LossOptions& options = {});
/// |input - target|.
Tensor l1_loss(const Tensor& input, const Tensor& target, const LossOptions& options = {});

struct CrossEntropyOptions {
  /// One for each class.
  Tensor weight{};
  int64_t ignore_index = -100;
  Reduction reduction = Reduction::mean;
  double label_smoothing = 0;
};

/// Of real logits [N, C, ...] or [C]. The target is integer labels [N, ...], or probabilities in the logits' shape.
Tensor cross_entropy(const Tensor& logits, const Tensor& target, const CrossEntropyOptions& options = {});

}  // namespace argand
