#pragma once

#include <argand/tensor/random.hpp>
#include <argand/tensor/tensor.hpp>

#include <optional>

namespace argand {

struct AttentionOptions {
  /// The mask broadcasts to [..., L, S]. A boolean one is true where a key takes part; a real one is added to the
  /// scores.
  Tensor attn_mask{};
  /// The probability of dropping an attention weight. It always applies, so pass 0 outside training.
  double dropout_p = 0;
  /// If true, query i sees only the keys 0 to i, and of those only the ones that `attn_mask` allows.
  bool is_causal = false;
  /// The factor on the scores. The default is 1 / sqrt(E).
  std::optional<double> scale{};
  Generator generator = default_generator();
};

/// Computes softmax(Re(Q K^H) scale) V for a query [..., L, E], a key [..., S, E] and a value [..., S, Ev], whose
/// leading dimensions broadcast. The result is [..., L, Ev]. A query that sees no key gives zeros. A key or value that
/// it does not see has no effect, even if it is infinite or NaN. Memory is
/// linear in L and S, except in a backward pass that is recorded for higher derivatives.
Tensor scaled_dot_product_attention(const Tensor& query, const Tensor& key, const Tensor& value,
                                    const AttentionOptions& options = {});

}  // namespace argand
