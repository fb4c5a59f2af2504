#pragma once

#include <argand/layers/attention.hpp>
#include <argand/layers/dropout.hpp>
#include <argand/layers/norm.hpp>

#include <string>
#include <variant>

namespace argand {

/// Self-attention and then a feed-forward network, each with a residual connection and a layer norm (Vaswani and
/// others, 2017). The options and the parameters are PyTorch's.
class TransformerEncoderLayer : public Module {
 public:
  using Activation = Tensor (*)(const Tensor&);

  struct Options {
    detail::ByName by_name{};
    int64_t dim_feedforward = 2048;
    /// The probability of dropping an attention weight, a hidden unit or an output of either block, in training.
    double dropout = 0.1;
    /// This is "relu" or "gelu", which act on each part of a complex value, or a function such as `cardioid`.
    std::variant<std::string, Activation> activation = "relu";
    double layer_norm_eps = 1e-5;
    /// Whether batches are [N, length, features] instead of [length, N, features].
    bool batch_first = false;
    /// Whether each block's input is normalized, instead of its sum with the residual.
    bool norm_first = false;
    bool bias = true;
    Device device{};
    DType dtype = f32;
    /// Whether each head's queries and keys pass through `rotary_embedding`, with this base.
    bool rotary = false;
    double rotary_base = 10000;
  };

  /// These are the masks of MultiheadAttention: a boolean one is true where a key is hidden, and all apply together.
  struct ForwardOptions {
    /// This is [L, L] or [N * nhead, L, L].
    Tensor src_mask{};
    /// This is [N, L], or [L] without a batch.
    Tensor src_key_padding_mask{};
    bool is_causal = false;
  };

  TransformerEncoderLayer(int64_t d_model, int64_t nhead, const Options& options);
  TransformerEncoderLayer(int64_t d_model, int64_t nhead) : TransformerEncoderLayer(d_model, nhead, Options()) {}
  template <class A, class B, class O = Options>
    requires detail::NotAllIntegers<A, B>
  TransformerEncoderLayer(A d_model, B nhead, const O& options = {}) = delete;

  /// The result has the shape of the input, which may lack the batch dimension.
  Tensor forward(const Tensor& src, const ForwardOptions& options) const;
  Tensor forward(const Tensor& src) const override { return forward(src, ForwardOptions()); }

  using Module::operator();
  Tensor operator()(const Tensor& src, const ForwardOptions& options) const { return forward(src, options); }

  TransformerEncoderLayer clone() const { return argand::clone(*this); }

 private:
  Tensor attend(const Tensor& x, const ForwardOptions& options) const;
  Tensor feed_forward(const Tensor& x) const;

  int64_t d_model_;
  Activation activation_;
  bool norm_first_;
  MultiheadAttention self_attn_;
  Dense linear1_;
  Dropout dropout_;
  Dense linear2_;
  LayerNorm norm1_;
  LayerNorm norm2_;
  Dropout dropout1_;
  Dropout dropout2_;
};

}  // namespace argand
