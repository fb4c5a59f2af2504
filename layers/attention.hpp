#pragma once

#include <argand/layers/dense.hpp>
#include <argand/ops/attention.hpp>

#include <array>
#include <optional>

namespace argand {

/// Projects a query, a key and a value, lets each of `num_heads` slices of the features attend as
/// `scaled_dot_product_attention` does, and projects the result. The parameters are PyTorch's.
class MultiheadAttention : public Module {
 public:
  struct Options {
    detail::ByName by_name{};
    /// The probability of dropping an attention weight in training.
    double dropout = 0;
    bool bias = true;
    /// The number of features of the key and of the value. Both default to `embed_dim`.
    detail::OptionalInteger kdim{};
    detail::OptionalInteger vdim{};
    /// Whether batches are [N, length, features] instead of [length, N, features].
    bool batch_first = false;
    Device device{};
    DType dtype = f32;
    /// The scheme that initializes the input projections.
    Init init = Init::glorot_uniform;
    /// Whether each head's queries and keys pass through `rotary_embedding`, with this base.
    bool rotary = false;
    double rotary_base = 10000;
  };

  /// A real mask is added to the scores. A boolean one is true where a key is hidden: as in PyTorch, that is the
  /// opposite of `scaled_dot_product_attention`. All masks apply together.
  struct ForwardOptions {
    /// This mask hides keys from all queries. It is [N, S], or [S] without a batch.
    Tensor key_padding_mask{};
    /// Without the weights, memory is linear in the lengths.
    bool need_weights = true;
    /// This mask hides keys from single queries. It is [L, S] or [N * num_heads, L, S].
    Tensor attn_mask{};
    /// Whether the returned weights are averaged over the heads.
    bool average_attn_weights = true;
    /// If true, query i sees only the keys 0 to i.
    bool is_causal = false;
  };

  struct Result {
    /// The output has the shape of the query.
    Tensor output;
    /// The real attention weights are [N, L, S], or [N, num_heads, L, S] if they are not averaged. They are undefined
    /// unless `need_weights` is set.
    Tensor weights;
  };

  MultiheadAttention(int64_t embed_dim, int64_t num_heads, const Options& options);
  MultiheadAttention(int64_t embed_dim, int64_t num_heads) : MultiheadAttention(embed_dim, num_heads, Options()) {}
  template <class A, class B, class O = Options>
    requires detail::NotAllIntegers<A, B>
  MultiheadAttention(A embed_dim, B num_heads, const O& options = {}) = delete;

  /// Attends from L queries to S keys and values, with or without a batch dimension.
  Result forward(const Tensor& query, const Tensor& key, const Tensor& value, const ForwardOptions& options) const;
  Result forward(const Tensor& query, const Tensor& key, const Tensor& value) const {
    return forward(query, key, value, ForwardOptions());
  }
  /// Computes self-attention without masks.
  Tensor forward(const Tensor& x) const override;

  using Module::operator();
  Result operator()(const Tensor& query, const Tensor& key, const Tensor& value, const ForwardOptions& options) const {
    return forward(query, key, value, options);
  }
  Result operator()(const Tensor& query, const Tensor& key, const Tensor& value) const {
    return forward(query, key, value);
  }

  MultiheadAttention clone() const { return argand::clone(*this); }

 private:
  int64_t num_heads_;
  double dropout_;
  bool batch_first_;
  bool rotary_;
  double rotary_base_;
  /// Either this is defined, or the three separate weights are.
  Tensor in_proj_weight_;
  std::array<Tensor, 3> separate_weights_;
  Tensor in_proj_bias_;
  Dense out_proj_;
};

}  // namespace argand
