#include <argand/core/unit_interval.hpp>
#include <argand/ops/arithmetic.hpp>
#include <argand/ops/compare.hpp>
#include <argand/ops/detail/attention_weights.hpp>
#include <argand/ops/detail/composite.hpp>
#include <argand/ops/detail/masked_products.hpp>
#include <argand/ops/detail/multihead_attention.hpp>
#include <argand/ops/matmul.hpp>
#include <argand/ops/reduction.hpp>
#include <argand/ops/signal/detail/rotation.hpp>
#include <argand/ops/signal/detail/tiled_attention.hpp>

#include <cmath>

namespace argand::detail {
namespace {

constexpr std::string_view op = "MultiheadAttention";

/// The numbers of features that the query, the key and the value must have. A caller in Python may have replaced any
/// parameter, so this also checks that they go together.
std::array<int64_t, 3> features_of(const MultiheadAttentionCall& call) {
  const bool is_packed = call.in_proj_weight.defined();
  std::array<int64_t, 3> features{};
  for (int i = 0; i < 3; ++i) {
    const Shape& shape = view_of(op, is_packed ? call.in_proj_weight : call.separate_weights[i]).shape;
    features[i] = shape.empty() ? 0 : shape.back();
    const Shape wanted = {(is_packed ? 3 : 1) * features[0], features[i]};
    if (shape != wanted)
      fail(op, "the weight of an input projection must have the shape {}, but has {}", wanted, shape);
  }
  if (const Shape wanted = {3 * features[0]}; call.in_proj_bias.defined() && call.in_proj_bias.shape() != wanted) {
    fail(op, "in_proj_bias must have the shape {}, but has {}", wanted, call.in_proj_bias.shape());
  }
  if (call.num_heads < 1 || features[0] % call.num_heads != 0) {
    fail(op, "embed_dim {} must be a multiple of num_heads {}", features[0], call.num_heads);
  }
  return features;
}

void check_inputs(const Shape& query, const Shape& key, const Shape& value, const MultiheadAttentionCall& call) {
  const std::array<int64_t, 3> features = features_of(call);
  const int rank = query.size();
  const int batch = call.batch_first ? 0 : 1;
  if ((rank == 2 || rank == 3) && key.size() == rank && value.size() == rank &&
      std::array{query.back(), key.back(), value.back()} == features &&
      erased(key, rank - 1) == erased(value, rank - 1) && (rank == 2 || query[batch] == key[batch])) {
    return;
  }
  const auto layout = [&](char length, int64_t count) {
    return call.batch_first ? fmt::format("[N, {}, {}]", length, count) : fmt::format("[{}, N, {}]", length, count);
  };
  fail(op, "the query, key and value must be {}, {} and {}, or all lack N, but are {}, {} and {}",
       layout('L', features[0]), layout('S', features[1]), layout('S', features[2]), query, key, value);
}

/// Gives both masks as one of `scaled_dot_product_attention`, for the scores [N, heads, L, S]. It is undefined if there
/// is neither.
Tensor joined_masks(const MultiheadAttentionCall& call, const Tensor& query, const Shape& scores, DType dtype) {
  Tensor pairs;
  if (const Tensor& mask = call.attn_mask; mask.defined()) {
    const Shape shared = part(scores, 2, 4);
    const Shape for_each_head = inserted(shared, 0, scores[0] * scores[1]);
    if (mask.shape() != shared && mask.shape() != for_each_head) {
      fail(op, "attn_mask must have the shape {} or {}, but has {}", shared, for_each_head, mask.shape());
    }
    check_mask(op, "attn_mask", mask, query);
    pairs = mask.reshape(mask.dim() == 2 ? shared : scores);
  }
  Tensor padding;
  if (const Tensor& mask = call.key_padding_mask; mask.defined()) {
    const Shape wanted = query.dim() == 2 ? Shape{scores[3]} : Shape{scores[0], scores[3]};
    if (mask.shape() != wanted) fail(op, "key_padding_mask must have the shape {}, but has {}", wanted, mask.shape());
    check_mask(op, "key_padding_mask", mask, query);
    padding = mask.reshape({scores[0], 1, 1, scores[3]});
  }
  const auto is_boolean = [](const Tensor& mask) { return mask.defined() && mask.dtype() == boolean; };
  if (is_boolean(padding)) std::swap(pairs, padding);
  if (!pairs.defined()) return padding;
  if (!padding.defined()) return is_boolean(pairs) ? pairs == 0 : pairs;
  if (is_boolean(padding)) return where(pairs, pairs, padding) == 0;
  return is_boolean(pairs) ? where(pairs, -INFINITY, padding) : pairs.to(dtype) + padding.to(dtype);
}

}  // namespace

std::array<Tensor, 2> multihead_attention(const Tensor& query, const Tensor& key, const Tensor& value,
                                          const MultiheadAttentionCall& call) {
  check_inputs(view_of(op, query).shape, view_of(op, key).shape, view_of(op, value).shape, call);
  require_unit_interval(op, "the dropout", call.dropout);
  const Composite in(op, {query, key, value, call.in_proj_weight, call.separate_weights[0], call.separate_weights[1],
                          call.separate_weights[2], call.in_proj_bias, call.out_proj_weight, call.out_proj_bias});
  // An input that serves twice is widened once, so that its gradient is rounded once.
  const auto is_same = [](const Tensor& a, const Tensor& b) { return TensorImpl::of(a) == TensorImpl::of(b); };
  std::array<Tensor, 3> inputs = {in.widen(query)};
  inputs[1] = is_same(key, query) ? inputs[0] : in.widen(key);
  inputs[2] = is_same(value, key) ? inputs[1] : in.widen(value);

  const bool batched = query.dim() == 3;
  const bool length_first = batched && !call.batch_first;
  const int64_t embed_dim = query.size(-1);
  const auto third = [&](const Tensor& packed, int i) {
    return packed.defined() ? packed.slice(0, i * embed_dim, (i + 1) * embed_dim) : packed;
  };
  const bool is_masked = call.is_causal || call.attn_mask.defined() || call.key_padding_mask.defined();
  const auto projected = [&](const Tensor& x, const Tensor& weight, const Tensor& bias) {
    return is_masked ? masked_projection(x, in.widen(weight), in.widen(bias))
                     : dense(x, in.widen(weight), in.widen(bias));
  };
  // Projects an input, and gives [N, heads, length, features of a head].
  const auto heads = [&](int i) {
    const Tensor x = batched ? inputs[i] : inputs[i].unsqueeze(0);
    const Tensor weight = call.in_proj_weight.defined() ? third(call.in_proj_weight, i) : call.separate_weights[i];
    return projected(x, weight, third(call.in_proj_bias, i))
        .reshape({x.size(0), x.size(1), call.num_heads, embed_dim / call.num_heads})
        .permute(length_first ? Shape{1, 2, 0, 3} : Shape{0, 2, 1, 3});
  };
  Tensor queries = heads(0);
  Tensor keys = heads(1);
  const Shape scores = {queries.size(0), call.num_heads, queries.size(2), keys.size(2)};
  if (call.rotary) {
    // A real operand beside a complex one must turn as that does, feature by feature.
    if (queries.dtype() != keys.dtype()) {
      queries = queries.to(in.arithmetic());
      keys = keys.to(in.arithmetic());
    }
    const Tensor factors = rotary_factors(op, queries, std::max(scores[2], scores[3]), {.base = call.rotary_base});
    queries = rotated(queries, factors);
    keys = rotated(keys, factors);
  }
  const AttentionOptions options{.attn_mask = joined_masks(call, query, scores, real_dtype(in.arithmetic())),
                                 .dropout_p = call.training ? call.dropout : 0,
                                 .is_causal = call.is_causal,
                                 .generator = call.generator};
  const Tensor weights = call.need_weights ? attention_weights(queries, keys, options) : Tensor();
  const Tensor averages = call.need_weights ? (is_masked ? masked_average : matmul)(weights, heads(2))
                                            : tiled_attention(op, queries, keys, heads(2), options);
  const Tensor attended = averages.permute(length_first ? Shape{2, 0, 1, 3} : Shape{0, 2, 1, 3}).reshape(query.shape());

  const Tensor output = projected(attended, call.out_proj_weight, call.out_proj_bias).to(in.dtype());
  if (!call.need_weights) return {output, Tensor()};
  const Tensor shown = (call.average_attn_weights ? mean(weights, 1) : weights).to(real_dtype(in.dtype()));
  return {output, batched ? shown : shown.squeeze(0)};
}

}  // namespace argand::detail
