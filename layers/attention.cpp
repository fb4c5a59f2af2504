#include <argand/core/unit_interval.hpp>
#include <argand/layers/attention.hpp>
#include <argand/layers/description.hpp>
#include <argand/ops/detail/multihead_attention.hpp>
#include <argand/ops/signal/detail/rotation.hpp>
#include <argand/tensor/autograd.hpp>
#include <argand/tensor/impl.hpp>

namespace argand {

using namespace detail;

namespace {

constexpr std::string_view op = "MultiheadAttention";

/// Checks the arguments first, so that a mistake is not reported by the output projection.
std::string described(int64_t embed_dim, int64_t num_heads, const MultiheadAttention::Options& options) {
  const int64_t kdim = options.kdim.value_or(embed_dim);
  const int64_t vdim = options.vdim.value_or(embed_dim);
  if (std::min({embed_dim, num_heads, kdim, vdim}) < 1) {
    fail(op, "embed_dim, num_heads, kdim and vdim must be positive, but are {}, {}, {} and {}", embed_dim, num_heads,
         kdim, vdim);
  }
  if (embed_dim % num_heads != 0) fail(op, "embed_dim {} must be a multiple of num_heads {}", embed_dim, num_heads);
  checked_count(op, {3, embed_dim, std::max({embed_dim, kdim, vdim})});
  require_unit_interval(op, "the dropout", options.dropout);
  require_floating(op, options.dtype);
  if (options.rotary) check_rotary(op, embed_dim / num_heads, options.dtype, options.rotary_base);
  return Description(op)
      .argument(embed_dim)
      .argument(num_heads)
      .option("dropout", fmt::format("{}", options.dropout), "0")
      .option("kdim", kdim, embed_dim)
      .option("vdim", vdim, embed_dim)
      .flag("batch_first", options.batch_first, false)
      .flag("rotary", options.rotary, false)
      .option("rotary_base", fmt::format("{}", options.rotary_base), "10000")
      .text();
}

}  // namespace

MultiheadAttention::MultiheadAttention(int64_t embed_dim, int64_t num_heads, const Options& options)
    : Module(described(embed_dim, num_heads, options)),
      num_heads_(num_heads),
      dropout_(options.dropout),
      batch_first_(options.batch_first),
      rotary_(options.rotary),
      rotary_base_(options.rotary_base),
      out_proj_(
          register_module("out_proj", Dense(embed_dim, embed_dim, {options.bias, options.device, options.dtype}))) {
  const auto drawn = [&](const Shape& shape) {
    return initialize(allocate(op, shape, options.dtype, options.device), options.init);
  };
  const std::array features = {embed_dim, options.kdim.value_or(embed_dim), options.vdim.value_or(embed_dim)};
  if (features[1] == embed_dim && features[2] == embed_dim) {
    in_proj_weight_ = register_parameter("in_proj_weight", drawn({3 * embed_dim, embed_dim}));
  } else {
    for (int i = 0; i < 3; ++i) {
      separate_weights_[i] =
          register_parameter(fmt::format("{}_proj_weight", "qkv"[i]), drawn({embed_dim, features[i]}));
    }
  }
  if (!options.bias) return;
  in_proj_bias_ =
      register_parameter("in_proj_bias", allocate_zeros({3 * embed_dim}, options.dtype, options.device, {0}));
  const NoGrad no_grad;
  out_proj_.bias().fill_(0);
}

MultiheadAttention::Result MultiheadAttention::forward(const Tensor& query, const Tensor& key, const Tensor& value,
                                                       const ForwardOptions& options) const {
  const auto [output, weights] = multihead_attention(query, key, value,
                                                     {.in_proj_weight = in_proj_weight_,
                                                      .separate_weights = separate_weights_,
                                                      .in_proj_bias = in_proj_bias_,
                                                      .out_proj_weight = out_proj_.weight(),
                                                      .out_proj_bias = out_proj_.bias(),
                                                      .num_heads = num_heads_,
                                                      .dropout = dropout_,
                                                      .training = is_training(),
                                                      .batch_first = batch_first_,
                                                      .rotary = rotary_,
                                                      .rotary_base = rotary_base_,
                                                      .key_padding_mask = options.key_padding_mask,
                                                      .need_weights = options.need_weights,
                                                      .attn_mask = options.attn_mask,
                                                      .average_attn_weights = options.average_attn_weights,
                                                      .is_causal = options.is_causal});
  return {output, weights};
}

Tensor MultiheadAttention::forward(const Tensor& x) const { return forward(x, x, x, {.need_weights = false}).output; }

}  // namespace argand
