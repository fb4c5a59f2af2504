// Attention's one primitive. It is real, since Re(Q K^H) is a product of the real views, and so is the product of real
// weights and complex values.
#include <argand/core/dry_run.hpp>
#include <argand/kernels/attention.hpp>
#include <argand/kernels/random.hpp>
#include <argand/kernels/runtime.hpp>
#include <argand/ops/arithmetic.hpp>
#include <argand/ops/compare.hpp>
#include <argand/ops/detail/attention_weights.hpp>
#include <argand/ops/detail/masked_products.hpp>
#include <argand/ops/matmul.hpp>
#include <argand/ops/signal/detail/tiled_attention.hpp>
#include <argand/tensor/apply.hpp>
#include <argand/tensor/creation.hpp>

#include <limits>

namespace argand::detail {
namespace {

Shape leading_sizes(const Shape& matrices) { return part(matrices, 0, matrices.size() - 2); }

/// The batch that the query, the key and the value broadcast to.
template <class Operands>
Shape common_batch(std::string_view op, const Operands& in) {
  Shape batch;
  for (std::size_t i = 0; i < 3; ++i) batch = broadcast_shapes(op, batch, leading_sizes(in[i].shape()));
  return batch;
}

/// Whether a tensor is absent, or the same all along this dimension, which counts from the end.
bool is_shared_along(const Tensor& x, int64_t dim) { return !x.defined() || x.dim() < -dim || x.size(dim) == 1; }

/// The inputs are the query, the key, the value, an optional mask and dropout's optional seed. The results are the
/// output, the statistics and the terms of kernels::AttentionProblem.
struct Attention {
  static constexpr std::string_view name = "attention";
  bool is_causal = false;
  double scale = 1;
  double dropout_p = 0;
  Accuracy accuracy = Accuracy::checked;
  bool keeps_terms = false;
  Fields fields() {
    return {{"is_causal", is_causal},
            {"scale", scale},
            {"dropout_p", dropout_p},
            {"accuracy", accuracy},
            {"keeps_terms", keeps_terms}};
  }

  TensorSpecs infer(const Inputs& in) const {
    const View& query = in.view(0);
    const Shape batch = common_batch(in.op(), in);
    const auto matrices = [&](int64_t rows, int64_t columns, bool differentiable) {
      return TensorSpec{joined(batch, {rows, columns}), query.dtype, query.device, {}, differentiable};
    };
    const int64_t length = query.shape[-2];
    return {matrices(length, in.view(2).shape[-1], true), matrices(2, length, false),
            matrices(keeps_terms ? in.view(1).shape[-2] : 0, length, false)};
  }

  template <class Operands>
  kernels::AttentionProblem problem_of(const Operands& in, const Results& out) const {
    const Shape batch = leading_sizes(out[0].shape());
    const auto batched = [&](const Tensor& x) {
      return view_of(x).broadcast_to(joined(batch, {x.size(-2), x.size(-1)}));
    };
    const Shape scores = joined(batch, {in[0].size(-2), in[1].size(-2)});
    return {.query = batched(in[0]),
            .key = batched(in[1]),
            .value = batched(in[2]),
            .mask = in[3].defined() ? view_of(in[3]).broadcast_to(scores) : View(),
            .is_causal = is_causal,
            .scale = scale,
            .dropout_p = dropout_p,
            .seed = view_of(in[4]),
            .accuracy = accuracy,
            .output = view_of(out[0]),
            .statistics = view_of(out[1]),
            .terms = view_of(out[2])};
  }

  void run(const Inputs& in, const Results& out) const { kernels::attention(problem_of(in, out)); }

  static void save(const Saver& save) {
    save.all_inputs();
    if (kernels::gradient_reads_output(save.inputs().view(1))) save.result(0);
    save.result(1);
    save.result(2);
  }
  static std::array<Tensor, 5> saved_inputs(const GradientContext& back) {
    return {back.input(0), back.input(1), back.input(2), back.input(3), back.input(4)};
  }

  Gradients fused_gradient(const GradientContext& back) const {
    const std::array<Tensor, 5> in = saved_inputs(back);
    const Tensor output = kernels::gradient_reads_output(view_of(in[1])) ? back.result(0) : back.grad();
    kernels::AttentionProblem problem = problem_of(in, {output, back.result(1), back.result(2)});
    const DType dtype = problem.output.dtype;
    const Device device = problem.output.device;
    Gradients gradients(in.size());
    const auto gradient_of = [&](std::size_t i, const View& operand) {
      if (back.needs(i)) gradients[i] = allocate(back.op(), operand.shape, dtype, device);
      return view_of(gradients[i]);
    };
    problem.cotangent = view_of(back.grad());
    problem.query_gradient = gradient_of(0, problem.query);
    problem.key_gradient = gradient_of(1, problem.key);
    problem.value_gradient = gradient_of(2, problem.value);
    if (back.needs(3) && is_shared_along(in[3], -1)) {
      gradients[3] = zeros_like(in[3]);  // A softmax ignores what is added to all its scores alike.
    } else if (back.needs(3)) {
      Shape for_each_entry = problem.mask.shape;
      for_each_entry[-2] = 1;
      gradients[3] = zeros(is_shared_along(in[3], -2) ? for_each_entry : in[3].shape(), dtype, device);
      problem.mask_gradient = view_of(gradients[3]).broadcast_to(problem.mask.shape);
    }
    if (problem.value_gradient || problem.needs_score_gradient()) kernels::attention(problem);
    return gradients;
  }

  /// The same result from operations that hold all the weights.
  Tensor composed(std::string_view op, const std::array<Tensor, 5>& in) const {
    const auto& [query, key, value, mask, seed] = in;
    Tensor weights = attention_weights(query, key, {.attn_mask = mask, .is_causal = is_causal, .scale = scale});
    if (seed.defined()) {
      const Tensor uniform = empty(joined(common_batch(op, in), {query.size(-2), key.size(-2)}), f32, seed.device());
      const bool on_host = seed.device().is_cpu();
      const auto* address = reinterpret_cast<const std::uint64_t*>(view_of(seed).data);
      kernels::random({.distribution = kernels::Distribution::uniform,
                       .output = view_of(uniform),
                       .seed = on_host && !is_dry_run() ? *address : 0,
                       .device_seed = on_host ? nullptr : address});
      const double kept_scale = kernels::AttentionProblem{.dropout_p = dropout_p}.kept_scale();
      weights = weights * (uniform >= static_cast<float>(dropout_p)) * kept_scale;
    }
    return (is_causal || mask.defined() ? masked_average : matmul)(weights, value);
  }

  Gradients gradient(const GradientContext& back) const {
    std::array<Tensor, 5> in = saved_inputs(back);
    TensorList wanted;
    for (std::size_t i = 0; i < in.size(); ++i) {
      // A view of its own keeps each operand's share apart, even if one tensor serves as several.
      if (back.needs(i)) wanted.push_back(in[i] = in[i].reshape(in[i].shape()));
    }
    const std::vector<Tensor> found =
        grad(composed(back.op(), in), wanted, {.grad_outputs = back.grad(), .create_graph = true});
    Gradients gradients(in.size());
    for (std::size_t i = 0, next = 0; i < in.size(); ++i) {
      if (back.needs(i)) gradients[i] = found[next++];
    }
    return gradients;
  }
};

/// Joins short runs of queries that share their keys and values, as the heads of multi-query attention do. Apart, each
/// run would need a gradient of the keys to itself, which is larger than its scores.
Tensor with_joined_runs(const Tensor& query, const Tensor& key, const Tensor& value, const AttentionOptions& options) {
  if (options.is_causal || !is_shared_along(options.attn_mask, -2)) return query;
  Shape shape = query.shape();
  for (int dim = -3; dim >= -shape.size() && shape[-2] < shape[-1]; --dim) {
    if (!is_shared_along(key, dim) || !is_shared_along(value, dim) || !is_shared_along(options.attn_mask, dim)) break;
    shape[-2] *= std::exchange(shape[dim], 1);
  }
  return shape == query.shape() ? query : query.reshape(shape);
}

/// On the CPU, batched products beat the tiles for many tiny matrices, which they take one in each lane, and for a few
/// keys with very many features. In both cases the weights are small beside the operands, or small outright.
bool prefers_plain_products(std::string_view op, const std::array<Tensor, 5>& in) {
  if (!in[0].device().is_cpu()) return false;
  const int64_t keys = in[1].size(-2);
  const int64_t features = in[1].size(-1) + in[2].size(-1);
  if (features >= 512 && 8 * keys <= features) return true;
  return in[0].size(-2) <= 2048 / (keys * features) && product(common_batch(op, in)) >= 16;
}

}  // namespace

Tensor tiled_attention(std::string_view op, const Tensor& query, const Tensor& key, const Tensor& value,
                       const AttentionOptions& options) {
  // The kernels take no empty operand.
  if (query.numel() == 0 || key.numel() == 0 || value.numel() == 0) {
    return matmul(attention_weights(query, key, options), value);
  }
  const auto [queries, keys] = real_rows(query, key);
  const Tensor values = is_complex(value.dtype()) ? view_as_real(value).flatten(-2) : value;
  const Tensor& mask = options.attn_mask;
  const Tensor seed = options.dropout_p > 0
                          ? randint(std::numeric_limits<int64_t>::max(), {1}, query.device(), options.generator)
                          : Tensor();
  const bool keeps_terms =
      needs_record(query, key, value, mask) && kernels::is_worth_keeping_terms(view_of(keys), view_of(values));
  const Attention attention{options.is_causal, attention_scale(query, options), options.dropout_p, accuracy(),
                            keeps_terms};
  const std::array in = {with_joined_runs(queries, keys, values, options), keys, values,
                         mask.defined() && mask.dtype() == f64 ? mask.to(values.dtype()) : mask, seed};
  const Tensor output = prefers_plain_products(op, in) ? attention.composed(op, in)
                                                       : apply(op, attention, std::span<const Tensor>(in))[0];

  const Shape batch = broadcast_shapes(op, leading_sizes(query.shape()), leading_sizes(output.shape()));
  const Shape shape = joined(batch, {query.size(-2), value.size(-1)});
  if (is_complex(value.dtype())) return view_as_complex(output.reshape(joined(shape, {2})));
  return shape == output.shape() ? output : output.reshape(shape);
}

}  // namespace argand::detail
