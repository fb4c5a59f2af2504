#pragma once

#include <argand/ops/loss.hpp>

// Losses on logits and on logarithms of probabilities. They refuse complex values, and are f32 for 16-bit inputs.
namespace argand {

struct BCEWithLogitsOptions {
  /// An optional factor on each element's loss.
  Tensor weight{};
  Reduction reduction = Reduction::mean;
  /// An optional factor on the term of the positive class.
  Tensor pos_weight{};
};

/// The cross-entropy between sigmoid(input) and a target of probabilities in the same shape.
Tensor binary_cross_entropy_with_logits(const Tensor& input, const Tensor& target,
                                        const BCEWithLogitsOptions& options = {});

struct NLLOptions {
  /// An optional weight for each class, [C].
  Tensor weight{};
  /// Targets with this label add nothing to the loss.
  int64_t ignore_index = -100;
  Reduction reduction = Reduction::mean;
};

/// The negative log-likelihood of integer labels [N, ...] under log-probabilities [N, C, ...] or [C].
Tensor nll_loss(const Tensor& input, const Tensor& target, const NLLOptions& options = {});

struct KLDivOptions {
  Reduction reduction = Reduction::mean;
  /// Whether the target holds logarithms too.
  bool log_target = false;
  /// Whether the mean divides by the size of the first dimension, and not by the number of elements. Only then is it
  /// the mean divergence of a batch of distributions.
  bool batchmean = false;
};

/// The terms target (log(target) - input) of the Kullback-Leibler divergence, for an input of log-probabilities.
/// A target of 0 adds nothing, and has no gradient.
Tensor kl_div(const Tensor& input, const Tensor& target, const KLDivOptions& options = {});

}  // namespace argand
