#include <argand/core/precision.hpp>
#include <argand/ops/activation.hpp>
#include <argand/ops/arithmetic.hpp>
#include <argand/ops/compare.hpp>
#include <argand/ops/detail/distances.hpp>
#include <argand/ops/detail/table.hpp>
#include <argand/ops/math/detail/losses.hpp>
#include <argand/ops/math/likelihood.hpp>
#include <argand/ops/reduction.hpp>
#include <argand/tensor/impl.hpp>

#include <cmath>

namespace argand {

using namespace detail;

namespace {

/// Checks a real input and a target of its shape, and gives their common precision of 32 bits or more.
DType likelihood_dtype(std::string_view op, const Tensor& input, const Tensor& target) {
  require_same_shape(op, input, target);
  require_same_device(op, view_of(input), view_of(target));
  require_floating(op, input.dtype());
  require_real(op, input.dtype(), "take abs() or real() of the input first");
  require_real(op, target.dtype(), "the target must be real");
  return promote_types(f32, promote_types(input.dtype(), target.dtype()));
}

/// Multiplies by an optional factor, which may broadcast but must not enlarge the terms.
Tensor times_factor(std::string_view op, std::string_view name, const Tensor& terms, const Tensor& factor) {
  if (!factor.defined()) return terms;
  require_same_device(op, view_of(terms), view_of(factor));
  if (is_complex(factor.dtype())) fail<TypeError>(op, "the {} must be real, not {}", name, factor.dtype());
  if (broadcast_shapes(op, terms.shape(), factor.shape()) != terms.shape()) {
    fail(op, "the {} (shape {}) must broadcast to the input (shape {})", name, factor.shape(), terms.shape());
  }
  return weighed(op, factor.to(terms.dtype()), terms);
}

}  // namespace

Tensor binary_cross_entropy_with_logits(const Tensor& input, const Tensor& target,
                                        const BCEWithLogitsOptions& options) {
  constexpr std::string_view op = "binary_cross_entropy_with_logits";
  const DType dtype = likelihood_dtype(op, input, target);
  const Tensor logits = input.to(dtype);
  const Tensor truth = target.to(dtype);
  const Tensor positive = times_factor(op, "pos_weight", truth, options.pos_weight);
  const Tensor negative = 1 - truth;
  // Both classes pay -log(sigmoid(|x|)), and the one that the logit speaks against pays |x| more. These terms have one
  // sign, so a confident prediction keeps its tiny loss. Unlike `abs`, the choice has a slope at 0.
  const Tensor is_negative = logits < 0;
  const Tensor margin = where(is_negative, -logits, logits);
  const Tensor shared = options.pos_weight.defined() ? (positive + negative) * logsigmoid(margin) : logsigmoid(margin);
  const Tensor losses = weighed(op, where(is_negative, positive, negative), margin) - shared;
  return reduce_losses(times_factor(op, "weight", losses, options.weight), options.reduction);
}

Tensor nll_loss(const Tensor& input, const Tensor& target, const NLLOptions& options) {
  return class_loss("nll_loss", ClassScores::log_probabilities, input, target,
                    {.weight = options.weight, .ignore_index = options.ignore_index, .reduction = options.reduction});
}

Tensor kl_div(const Tensor& input, const Tensor& target, const KLDivOptions& options) {
  constexpr std::string_view op = "kl_div";
  const DType dtype = likelihood_dtype(op, input, target);
  if (options.batchmean && options.reduction != Reduction::mean) {
    fail(op, "batchmean is a kind of mean, but the reduction is {}",
         options.reduction == Reduction::sum ? "sum" : "none");
  }
  const Tensor truth = target.to(dtype);
  const Tensor probability = options.log_target ? exp(truth) : truth;
  const Tensor log_ratio = (options.log_target ? truth : log(truth)) - input.to(dtype);
  // An impossible outcome adds nothing and has no gradient, whatever the input says of it.
  const Tensor terms = where(probability == 0, 0, probability * log_ratio);
  if (options.batchmean) return sum(terms) / (input.dim() > 0 ? input.size(0) : 1);
  return reduce_losses(terms, options.reduction);
}

}  // namespace argand

namespace argand::table {

template <>
Members members_of(BCEWithLogitsOptions& o) {
  return {{"weight", o.weight}, {"reduction", o.reduction}, {"pos_weight", o.pos_weight}};
}

template <>
Members members_of(NLLOptions& o) {
  return {{"weight", o.weight}, {"ignore_index", o.ignore_index}, {"reduction", o.reduction}};
}

template <>
Members members_of(KLDivOptions& o) {
  return {{"reduction", o.reduction}, {"log_target", o.log_target}, {"batchmean", o.batchmean}};
}

void list_likelihood(Table& table) {
  table.add("binary_cross_entropy_with_logits", binary_cross_entropy_with_logits, {"input", "target"});
  table.add("nll_loss", nll_loss, {"input", "target"});
  table.add("kl_div", kl_div, {"input", "target"});
}

}  // namespace argand::table
