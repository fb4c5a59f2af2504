#include <argand/core/unit_interval.hpp>
#include <argand/kernels/attention.hpp>
#include <argand/kernels/copy.hpp>
#include <argand/ops/arithmetic.hpp>
#include <argand/ops/compare.hpp>
#include <argand/ops/detail/attention_weights.hpp>
#include <argand/ops/detail/composite.hpp>
#include <argand/ops/detail/masked_products.hpp>
#include <argand/ops/detail/pointwise.hpp>
#include <argand/ops/detail/softmax_along.hpp>
#include <argand/ops/detail/table.hpp>
#include <argand/ops/dropout.hpp>
#include <argand/ops/matmul.hpp>
#include <argand/ops/signal/detail/tiled_attention.hpp>

#include <cmath>

namespace argand {

using namespace detail;

namespace {

constexpr std::string_view op_name = "scaled_dot_product_attention";
constexpr float hidden = -INFINITY;

/// The causal mask [L, S], with minus infinity above the diagonal. Its rows are windows on one line, so a GPU needs no
/// upload.
Tensor causal_offsets(int64_t queries, int64_t keys, DType dtype, Device device) {
  const Tensor line = allocate_zeros({queries + keys - 1}, dtype, device, {0});
  kernels::fill(view_of(line).slice(0, queries, keys - 1), hidden);
  Tensor offsets = allocate(op_name, {queries, keys}, dtype, device);
  kernels::copy(view_of(line).frames(keys, 1).slice(0, queries - 1, queries, -1), view_of(offsets));
  return offsets;
}

/// A sum of two masks in which what either hides stays hidden. The cotangent is already 0 there.
constexpr Pointwise add_masks{.name = "add_masks",
                              .formula = Formula::AddMask,
                              .gradient = [](const Terms& x) { return Gradients{x.grad(), x.grad()}; },
                              .save = save_nothing};

/// What the masks add to the scores; undefined if there are none.
Tensor joined_masks(const Tensor& scores, const Tensor& mask, bool is_causal) {
  Tensor offsets;
  if (is_causal && scores.numel() > 0) {
    offsets = causal_offsets(scores.size(-2), scores.size(-1), scores.dtype(), scores.device());
  }
  if (!mask.defined()) return offsets;
  const Tensor given = (mask.dtype() == boolean ? where(mask, 0, hidden) : mask).to(scores.dtype());
  return offsets.defined() ? pointwise<add_masks>(op_name, {offsets, given}) : given;
}

/// Checks that the three shapes go together, and gives the shape of the scores.
Shape check_shapes(const Shape& query, const Shape& key, const Shape& value) {
  if (std::min({query.size(), key.size(), value.size()}) < 2 || query[-1] != key[-1] || key[-2] != value[-2]) {
    fail(op_name, "the query, key and value must be [..., L, E], [..., S, E] and [..., S, Ev], but are {}, {} and {}",
         query, key, value);
  }
  Shape batch;
  for (const Shape* shape : {&query, &key, &value}) {
    batch = broadcast_shapes(op_name, batch, part(*shape, 0, shape->size() - 2));
  }
  return joined(batch, {query[-2], key[-2]});
}

}  // namespace

void detail::check_mask(std::string_view op, std::string_view name, const Tensor& mask, const Tensor& query) {
  const DType dtype = mask.dtype();
  if (dtype != boolean && (!is_floating(dtype) || is_complex(dtype))) {
    fail<TypeError>(op, "{} must be boolean, or real and floating, not {}; compare it with 0 or take real()", name,
                    dtype);
  }
  require_same_device(op, view_of(query), view_of(mask));
}

double detail::attention_scale(const Tensor& query, const AttentionOptions& options) {
  return options.scale.value_or(1 / std::sqrt(static_cast<double>(query.size(-1))));
}

std::array<Tensor, 2> detail::real_rows(const Tensor& query, const Tensor& key) {
  const bool both_complex = is_complex(query.dtype()) && is_complex(key.dtype());
  const auto rows = [&](const Tensor& x) { return both_complex ? view_as_real(x).flatten(-2) : x.real(); };
  return {rows(query), rows(key)};
}

Tensor detail::attention_weights(const Tensor& query, const Tensor& key, const AttentionOptions& options) {
  const auto [queries, keys] = real_rows(query * attention_scale(query, options), key);
  const bool hides_keys = options.is_causal || options.attn_mask.defined();
  const Tensor scores = hides_keys ? masked_scores(queries, keys) : matmul(queries, keys.transpose(-2, -1));
  const Tensor mask = joined_masks(scores, options.attn_mask, options.is_causal);
  const Tensor weights =
      softmax_along(op_name, scores, -1, {.dtype = scores.dtype(), .allows_hidden_lines = true, .mask = mask});
  return options.dropout_p > 0 ? dropout(weights, options.dropout_p, {.generator = options.generator}) : weights;
}

Tensor scaled_dot_product_attention(const Tensor& query, const Tensor& key, const Tensor& value,
                                    const AttentionOptions& options) {
  const Shape scores =
      check_shapes(view_of(op_name, query).shape, view_of(op_name, key).shape, view_of(op_name, value).shape);
  if (const Tensor& mask = options.attn_mask; mask.defined()) {
    check_mask(op_name, "attn_mask", mask, query);
    if (!broadcasts_to(mask.shape(), scores)) {
      fail(op_name, "attn_mask (shape {}) must broadcast to the scores [..., L, S] (shape {})", mask.shape(), scores);
    }
  }
  require_unit_interval(op_name, "dropout_p", options.dropout_p);
  if (options.scale && !std::isfinite(*options.scale)) {
    fail(op_name, "the scale must be finite, but is {}", *options.scale);
  }
  const Composite in(op_name, {query, key, value});
  const Tensor output = tiled_attention(op_name, in.widen(query), in.widen(key), in.widen(value), options);
  // The caller may change the result in place, so it must not be the one that the backward pass reads.
  const bool is_saved = output.requires_grad() && kernels::gradient_reads_output(view_of(key));
  return is_saved && output.dtype() == in.dtype() ? output.clone() : output.to(in.dtype());
}

}  // namespace argand

namespace argand::table {

template <>
Members members_of(AttentionOptions& o) {
  return {{"attn_mask", o.attn_mask},
          {"dropout_p", o.dropout_p},
          {"is_causal", o.is_causal},
          {"scale", o.scale},
          {"generator", o.generator}};
}

void list_attention(Table& table) {
  table.add("scaled_dot_product_attention", scaled_dot_product_attention, {"query", "key", "value"});
}

}  // namespace argand::table
