#pragma once

#include <argand/core/accuracy.hpp>
#include <argand/core/view.hpp>

#include <algorithm>

namespace argand::kernels {

using detail::View;

/// The CPU takes this many keys at a time.
inline constexpr int64_t attention_tile_keys = 128;

/// Computes output = dropout(softmax(scale query key^T + mask)) value, or its gradients, in memory that is linear in
/// the lengths. As in FlashAttention (Dao and others, 2022), the weights are not stored: the backward pass
/// computes them again, from two numbers that the forward pass keeps for each query.
///
/// All views have one batch shape, in which a stride of 0 broadcasts, and none is empty. Except for the mask and the
/// seed, all are f32 or all are f64. Inputs have any strides, and results are row-major.
///
/// A query that sees no key gives zeros. Under a mask or `is_causal`, a key or value has no effect where its weight is
/// 0, nor has a query whose cotangent is 0, even if it is infinite or NaN.
struct AttentionProblem {
  /// These are [..., L, E], [..., S, E] and [..., S, Ev].
  View query{};
  View key{};
  View value{};
  /// The optional mask is [..., L, S], and no wider than the operands. A boolean one is false where a key is hidden. In
  /// a real one, minus infinity wins over an infinite or NaN score.
  View mask{};
  /// Whether query i sees only the keys 0 to i.
  bool is_causal = false;
  double scale = 1;
  double dropout_p = 0;
  /// One i64, which is present if there is dropout. A weight is dropped if the uniform f32 that RandomProblem draws for
  /// its row-major position, from this seed and stream 0, is below `dropout_p` as an f32.
  View seed{};
  Accuracy accuracy = Accuracy::checked;

  /// The forward pass writes these two, and the backward pass reads them. The output is [..., L, Ev]. Unless
  /// `gradient_reads_output` holds, the backward pass takes only its shape, dtype and device.
  View output{};
  /// This is [..., 2, L]: each query's largest score, and the factor that normalizes its weights. Joined into a
  /// log-sum-exp, the second would be rounded away beside a mask of -1e9.
  View statistics{};
  /// Where `is_worth_keeping_terms` holds, this [..., S, L] may keep the weights before they are normalized.
  View terms{};

  /// If this is present, the gradients that are present are computed.
  View cotangent{};
  View query_gradient{};
  View key_gradient{};
  View value_gradient{};
  /// This [..., L, S] is added to. It may be broadcast along the queries or along the batch, but not along both.
  View mask_gradient{};

  const View& result() const { return output; }
  bool hides_keys() const { return is_causal || mask; }
  bool needs_score_gradient() const { return query_gradient || key_gradient || mask_gradient; }
  /// The factor on the weights that dropout keeps.
  double kept_scale() const { return dropout_p < 1 ? 1 / (1 - dropout_p) : 0; }
};

/// Whether the backward pass should read the weights instead of computing them again. That is so on the CPU for one
/// tile of keys, if the weights take no more memory than the queries and the output do.
inline bool is_worth_keeping_terms(const View& key, const View& value) {
  return key.device.is_cpu() && key.shape[-2] <= std::min(attention_tile_keys, key.shape[-1] + value.shape[-1]);
}

/// The CPU needs the output if there are several tiles of keys, since it then never has all weights of a query at once.
inline bool gradient_reads_output(const View& key) {
  return key.device.is_cpu() && key.shape[-2] > attention_tile_keys;
}

void attention(const AttentionProblem& problem);

}  // namespace argand::kernels
