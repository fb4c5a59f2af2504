#pragma once

#include <argand/tensor/random.hpp>

#include <array>

// The forward pass of MultiheadAttention, for the C++ layer and the Python one.
namespace argand::detail {

/// The layer's parameters and settings, and the options of one call. layers/attention.hpp explains them.
struct MultiheadAttentionCall {
  /// Either this is defined, or the separate weights for the query, the key and the value are.
  Tensor in_proj_weight{};
  std::array<Tensor, 3> separate_weights{};
  Tensor in_proj_bias{};
  Tensor out_proj_weight{};
  Tensor out_proj_bias{};
  int64_t num_heads = 1;
  double dropout = 0;
  bool training = false;
  bool batch_first = false;
  bool rotary = false;
  double rotary_base = 10000;

  Tensor key_padding_mask{};
  bool need_weights = true;
  Tensor attn_mask{};
  bool average_attn_weights = true;
  bool is_causal = false;
  Generator generator = default_generator();
};

/// Gives the output, and the weights if they are needed. Every step has 32 bits or more, and both are rounded once.
std::array<Tensor, 2> multihead_attention(const Tensor& query, const Tensor& key, const Tensor& value,
                                          const MultiheadAttentionCall& call);

}  // namespace argand::detail
