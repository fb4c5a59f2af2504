#pragma once

#include <argand/tensor/random.hpp>
#include <argand/tensor/tensor.hpp>

#include <optional>

namespace argand {

struct AttentionOptions {
  /// Broadcasts to [..., L, S]. If boolean, true where a key takes part; if real, added to the scores.
  Tensor attn_mask{};
  /// Of the attention weights. It always applies: pass 0 outside training.
  double dropout_p = 0;
  /// Query i sees only the keys 0 to i, and of those what `attn_mask` leaves.
  bool is_causal = false;
  /// 1 / sqrt(E) if not set.
  std::optional<double> scale{};
  Generator generator = default_generator();
};

/// softmax(Re(Q K^H) scale) V for a query [..., L, E], a key [..., S, E] and a value [..., S, Ev], whose leading
/// dimensions broadcast. A query that sees no key gives zeros. A key or value that it does not see has no effect, even
/// if it is infinite or NaN.
Tensor scaled_dot_product_attention(const Tensor& query, const Tensor& key, const Tensor& value,
                                    const AttentionOptions& options = {});

}  // namespace argand
