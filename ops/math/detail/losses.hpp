#pragma once

#include <argand/ops/loss.hpp>

#include <string_view>

// What the losses of this folder share with those of ops/loss.cpp, which defines all of it.
namespace argand::detail {

/// The mean or the sum of the losses, or the losses themselves.
Tensor reduce_losses(const Tensor& losses, Reduction reduction);

/// The real product weight x, which is 0 where the weight is: a class that does not count may have the logit minus
/// infinity.
Tensor weighed(std::string_view op, const Tensor& weight, const Tensor& x);

/// What the input of a classification loss holds.
enum class ClassScores : std::uint8_t { logits, log_probabilities };

/// The cross-entropy of [N, C, ...] or [C]. Log-probabilities take only labels as their target.
Tensor class_loss(std::string_view op, ClassScores kind, const Tensor& input, const Tensor& target,
                  const CrossEntropyOptions& options);

}  // namespace argand::detail
