#include <argand/core/unit_interval.hpp>
#include <argand/layers/attention.hpp>
#include <argand/layers/description.hpp>
#include <argand/ops/arithmetic.hpp>
#include <argand/ops/attention_weights.hpp>
#include <argand/ops/compare.hpp>
#include <argand/ops/composite.hpp>
#include <argand/ops/masked_products.hpp>
#include <argand/ops/reduction.hpp>
#include <argand/tensor/autograd.hpp>

#include <cmath>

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
  return Description(op)
      .argument(embed_dim)
      .argument(num_heads)
      .option("dropout", fmt::format("{}", options.dropout), "0")
      .option("kdim", kdim, embed_dim)
      .option("vdim", vdim, embed_dim)
      .flag("batch_first", options.batch_first, false)
      .text();
}

/// Both masks as one that is added to the scores [N, heads, L, S]; undefined if there is neither.
Tensor joined_masks(const MultiheadAttention::ForwardOptions& options, const Tensor& query, const Shape& scores,
                    DType dtype) {
  const auto additive = [&](std::string_view name, const Tensor& mask) {
    check_mask(op, name, mask, query);
    return (mask.dtype() == boolean ? where(mask, -INFINITY, 0) : mask).to(dtype);
  };
  Tensor offsets;
  if (const Tensor& mask = options.attn_mask; mask.defined()) {
    const Shape shared = part(scores, 2, 4);
    const Shape for_each_head = inserted(shared, 0, scores[0] * scores[1]);
    if (mask.shape() != shared && mask.shape() != for_each_head) {
      fail(op, "attn_mask must have the shape {} or {}, but has {}", shared, for_each_head, mask.shape());
    }
    offsets = additive("attn_mask", mask).reshape(mask.dim() == 2 ? shared : scores);
  }
  if (const Tensor& mask = options.key_padding_mask; mask.defined()) {
    const Shape wanted = query.dim() == 2 ? Shape{scores[3]} : Shape{scores[0], scores[3]};
    if (mask.shape() != wanted) fail(op, "key_padding_mask must have the shape {}, but has {}", wanted, mask.shape());
    const Tensor padding = additive("key_padding_mask", mask).reshape({scores[0], 1, 1, scores[3]});
    offsets = offsets.defined() ? offsets + padding : padding;
  }
  return offsets;
}

}  // namespace

MultiheadAttention::MultiheadAttention(int64_t embed_dim, int64_t num_heads, const Options& options)
    : Module(described(embed_dim, num_heads, options)),
      features_{embed_dim, options.kdim.value_or(embed_dim), options.vdim.value_or(embed_dim)},
      num_heads_(num_heads),
      dropout_(options.dropout),
      batch_first_(options.batch_first),
      out_proj_(
          register_module("out_proj", Dense(embed_dim, embed_dim, {options.bias, options.device, options.dtype}))) {
  const auto drawn = [&](const Shape& shape) {
    return initialize(allocate(op, shape, options.dtype, options.device), options.init);
  };
  if (features_[1] == embed_dim && features_[2] == embed_dim) {
    in_proj_weight_ = register_parameter("in_proj_weight", drawn({3 * embed_dim, embed_dim}));
  } else {
    for (int i = 0; i < 3; ++i) {
      separate_weights_[i] =
          register_parameter(fmt::format("{}_proj_weight", "qkv"[i]), drawn({embed_dim, features_[i]}));
    }
  }
  if (!options.bias) return;
  in_proj_bias_ =
      register_parameter("in_proj_bias", allocate_zeros({3 * embed_dim}, options.dtype, options.device, {0}));
  const NoGrad no_grad;
  out_proj_.bias().fill_(0);
}

void MultiheadAttention::check_inputs(const Shape& query, const Shape& key, const Shape& value) const {
  const int rank = query.size();
  const int batch = batch_first_ ? 0 : 1;
  if ((rank == 2 || rank == 3) && key.size() == rank && value.size() == rank &&
      std::array{query.back(), key.back(), value.back()} == features_ &&
      erased(key, rank - 1) == erased(value, rank - 1) && (rank == 2 || query[batch] == key[batch])) {
    return;
  }
  const auto layout = [&](char length, int64_t features) {
    return batch_first_ ? fmt::format("[N, {}, {}]", length, features) : fmt::format("[{}, N, {}]", length, features);
  };
  fail(op, "the query, key and value must be {}, {} and {}, or all lack N, but are {}, {} and {}",
       layout('L', features_[0]), layout('S', features_[1]), layout('S', features_[2]), query, key, value);
}

MultiheadAttention::Result MultiheadAttention::forward(const Tensor& query, const Tensor& key, const Tensor& value,
                                                       const ForwardOptions& options) const {
  check_inputs(view_of(op, query).shape, view_of(op, key).shape, view_of(op, value).shape);
  const Composite in(op, {query, key, value, in_proj_weight_, separate_weights_[0], separate_weights_[1],
                          separate_weights_[2], in_proj_bias_, out_proj_.weight(), out_proj_.bias()});
  // An input that serves twice is widened once, so that its gradient is rounded once.
  const auto is_same = [](const Tensor& a, const Tensor& b) { return TensorImpl::of(a) == TensorImpl::of(b); };
  std::array<Tensor, 3> inputs = {in.widen(query)};
  inputs[1] = is_same(key, query) ? inputs[0] : in.widen(key);
  inputs[2] = is_same(value, key) ? inputs[1] : in.widen(value);

  const bool batched = query.dim() == 3;
  const bool length_first = batched && !batch_first_;
  const int64_t embed_dim = features_[0];
  const auto third = [&](const Tensor& packed, int i) {
    return packed.defined() ? packed.slice(0, i * embed_dim, (i + 1) * embed_dim) : packed;
  };
  const bool is_masked = options.is_causal || options.attn_mask.defined() || options.key_padding_mask.defined();
  const auto projected = [&](const Tensor& x, const Tensor& weight, const Tensor& bias) {
    return is_masked ? masked_projection(x, in.widen(weight), in.widen(bias))
                     : dense(x, in.widen(weight), in.widen(bias));
  };
  // [N, heads, length, features of a head]
  const auto heads = [&](int i) {
    const Tensor x = batched ? inputs[i] : inputs[i].unsqueeze(0);
    const Tensor weight = in_proj_weight_.defined() ? third(in_proj_weight_, i) : separate_weights_[i];
    return projected(x, weight, third(in_proj_bias_, i))
        .reshape({x.size(0), x.size(1), num_heads_, embed_dim / num_heads_})
        .permute(length_first ? Shape{1, 2, 0, 3} : Shape{0, 2, 1, 3});
  };
  const Tensor queries = heads(0);
  const Tensor keys = heads(1);
  const Shape scores = {queries.size(0), num_heads_, queries.size(2), keys.size(2)};
  const Tensor weights =
      attention_weights(queries, keys,
                        {.attn_mask = joined_masks(options, query, scores, real_dtype(in.arithmetic())),
                         .dropout_p = is_training() ? dropout_ : 0,
                         .is_causal = options.is_causal});
  const Tensor attended = (is_masked ? masked_average : matmul)(weights, heads(2))
                              .permute(length_first ? Shape{2, 0, 1, 3} : Shape{0, 2, 1, 3})
                              .reshape(query.shape());

  Result result{projected(attended, out_proj_.weight(), out_proj_.bias()).to(in.dtype()), {}};
  if (options.need_weights) {
    const Tensor shown = (options.average_attn_weights ? mean(weights, 1) : weights).to(real_dtype(in.dtype()));
    result.weights = batched ? shown : shown.squeeze(0);
  }
  return result;
}

Tensor MultiheadAttention::forward(const Tensor& x) const { return forward(x, x, x, {.need_weights = false}).output; }

}  // namespace argand
