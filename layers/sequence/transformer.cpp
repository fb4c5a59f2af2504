#include <argand/core/unit_interval.hpp>
#include <argand/layers/description.hpp>
#include <argand/layers/sequence/transformer.hpp>
#include <argand/ops/activation.hpp>
#include <argand/ops/arithmetic.hpp>
#include <argand/ops/signal/detail/rotation.hpp>
#include <argand/tensor/impl.hpp>

namespace argand {

using namespace detail;

namespace {

constexpr std::string_view encoder_name = "TransformerEncoderLayer";
using EncoderOptions = TransformerEncoderLayer::Options;

/// Checks the arguments first, so that a mistake is not reported by a child.
std::string encoder_description(int64_t d_model, int64_t nhead, const EncoderOptions& options) {
  if (std::min({d_model, nhead, options.dim_feedforward}) < 1) {
    fail(encoder_name, "d_model, nhead and dim_feedforward must be positive, but are {}, {} and {}", d_model, nhead,
         options.dim_feedforward);
  }
  if (d_model % nhead != 0) fail(encoder_name, "d_model {} must be a multiple of nhead {}", d_model, nhead);
  require_unit_interval(encoder_name, "the dropout", options.dropout);
  require_floating(encoder_name, options.dtype);
  if (options.rotary) check_rotary(encoder_name, d_model / nhead, options.dtype, options.rotary_base);
  const std::string* name = std::get_if<std::string>(&options.activation);
  return Description(encoder_name)
      .argument(d_model)
      .argument(nhead)
      .option("activation", name != nullptr ? *name : "custom", "relu")
      .flag("norm_first", options.norm_first, false)
      .text();
}

TransformerEncoderLayer::Activation encoder_activation(const EncoderOptions& options) {
  if (const auto* function = std::get_if<TransformerEncoderLayer::Activation>(&options.activation)) {
    if (*function == nullptr) fail(encoder_name, "the activation must be a name or a function, but is null");
    return *function;
  }
  const auto& name = std::get<std::string>(options.activation);
  if (name == "relu") return crelu;
  if (name != "gelu") fail(encoder_name, R"(the activation must be "relu", "gelu" or a function, but is "{}")", name);
  return [](const Tensor& x) { return cgelu(x); };
}

Dense encoder_dense(int64_t in_features, int64_t out_features, const EncoderOptions& options) {
  return {in_features, out_features, {options.bias, options.device, options.dtype}};
}

LayerNorm encoder_norm(int64_t d_model, const EncoderOptions& options) {
  return LayerNorm(
      d_model, {.eps = options.layer_norm_eps, .bias = options.bias, .device = options.device, .dtype = options.dtype});
}

}  // namespace

TransformerEncoderLayer::TransformerEncoderLayer(int64_t d_model, int64_t nhead, const Options& options)
    : Module(encoder_description(d_model, nhead, options)),
      d_model_(d_model),
      activation_(encoder_activation(options)),
      norm_first_(options.norm_first),
      self_attn_(register_module("self_attn", MultiheadAttention(d_model, nhead,
                                                                 {.dropout = options.dropout,
                                                                  .bias = options.bias,
                                                                  .batch_first = options.batch_first,
                                                                  .device = options.device,
                                                                  .dtype = options.dtype,
                                                                  .rotary = options.rotary,
                                                                  .rotary_base = options.rotary_base}))),
      linear1_(register_module("linear1", encoder_dense(d_model, options.dim_feedforward, options))),
      dropout_(register_module("dropout", Dropout(options.dropout))),
      linear2_(register_module("linear2", encoder_dense(options.dim_feedforward, d_model, options))),
      norm1_(register_module("norm1", encoder_norm(d_model, options))),
      norm2_(register_module("norm2", encoder_norm(d_model, options))),
      dropout1_(register_module("dropout1", Dropout(options.dropout))),
      dropout2_(register_module("dropout2", Dropout(options.dropout))) {}

Tensor TransformerEncoderLayer::attend(const Tensor& x, const ForwardOptions& options) const {
  return dropout1_(self_attn_(x, x, x,
                              {.key_padding_mask = options.src_key_padding_mask,
                               .need_weights = false,
                               .attn_mask = options.src_mask,
                               .is_causal = options.is_causal})
                       .output);
}

Tensor TransformerEncoderLayer::feed_forward(const Tensor& x) const {
  return dropout2_(linear2_(dropout_(activation_(linear1_(x)))));
}

Tensor TransformerEncoderLayer::forward(const Tensor& src, const ForwardOptions& options) const {
  const Shape& shape = view_of(encoder_name, src).shape;
  if (shape.size() < 2 || shape.size() > 3 || shape.back() != d_model_) {
    fail(encoder_name, "the input must have 2 or 3 dimensions, with {} features in the last, but is {}", d_model_,
         shape);
  }
  if (norm_first_) {
    const Tensor x = src + attend(norm1_(src), options);
    return x + feed_forward(norm2_(x));
  }
  const Tensor x = norm1_(src + attend(src, options));
  return norm2_(x + feed_forward(x));
}

}  // namespace argand
