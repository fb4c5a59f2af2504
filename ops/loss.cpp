#include <argand/core/precision.hpp>
#include <argand/core/unit_interval.hpp>
#include <argand/ops/arithmetic.hpp>
#include <argand/ops/compare.hpp>
#include <argand/ops/complex.hpp>
#include <argand/ops/detail/chain_rule.hpp>
#include <argand/ops/detail/distances.hpp>
#include <argand/ops/detail/gather.hpp>
#include <argand/ops/detail/softmax_along.hpp>
#include <argand/ops/detail/table.hpp>
#include <argand/ops/loss.hpp>
#include <argand/ops/math/detail/losses.hpp>
#include <argand/ops/reduction.hpp>
#include <argand/tensor/apply.hpp>

#include <cmath>
#include <numbers>

namespace argand {

using namespace detail;

namespace {

/// The gradients of a function of a - b, given that of a.
Gradients of_difference(const Terms& x, const Tensor& for_first) {
  return {for_first, x.needs(1) ? -for_first : Tensor()};
}

Gradients squared_distance_gradient(const Terms& x) { return of_difference(x, chain_times(2 * x.grad(), x[0] - x[1])); }
constexpr Pointwise squared_distance_op{.name = "squared_distance",
                                        .formula = Formula::SquaredDistance,
                                        .yields = Yields::loss,
                                        .gradient = squared_distance_gradient};

Gradients distance_gradient(const Terms& x) { return of_difference(x, abs_gradient(x.grad(), x[0] - x[1])); }
constexpr Pointwise distance_op{
    .name = "distance", .formula = Formula::Distance, .yields = Yields::loss, .gradient = distance_gradient};

Gradients huber_gradient(const Terms& x) {
  const Tensor error = x[0] - x[1];
  const Tensor& delta = x[2];
  return of_difference(x, chain_times(x.grad(), where(abs(error) <= delta, error, delta * sgn(error))));
}
constexpr Pointwise huber_op{
    .name = "huber", .formula = Formula::Huber, .yields = Yields::loss, .gradient = huber_gradient};

/// The operands of a loss of several steps, in their common precision of 32 bits or more.
std::pair<Tensor, Tensor> wide_operands(std::string_view op, const Tensor& input, const Tensor& target, double eps) {
  require_same_shape(op, input, target);
  require_same_device(op, view_of(input), view_of(target));
  if (!(eps >= 0 && std::isfinite(eps))) fail(op, "eps must be finite and not negative, but is {}", eps);
  const DType precision = promote_types(f32, promote_types(input.dtype(), target.dtype()));
  return {input.to(with_domain(precision, is_complex(input.dtype()))),
          target.to(with_domain(precision, is_complex(target.dtype())))};
}

/// The dimensions of one sample of x [N, ...]. The list is empty, and so means all, if x is a single sample.
Dims within_samples(const Tensor& x) {
  Dims dims;
  for (int dim = 1; dim < x.dim(); ++dim) dims.push_back(dim);
  return dims;
}

/// The norms of each sample. Unlike sums of squares, they leave the dtype's range no sooner than the values do.
struct SampleNorms {
  SampleNorms(std::string_view op, const Tensor& input, const Tensor& target, double eps) {
    std::tie(error, truth) = wide_operands(op, input, target, eps);
    error = error - truth;
    of_error = norm(error, {.dim = within_samples(input)});
    of_target = norm(truth, {.dim = within_samples(input)});
  }

  /// A sample without error gives 0, even if `size` is 0.
  Tensor error_over(const Tensor& size) const { return of_error / where(of_error == 0, 1, size); }

  Tensor error;
  Tensor truth;
  Tensor of_error;
  Tensor of_target;
};

/// Gives the normalised squared error its higher derivatives. That loss is computed from norms, which have a kink at 0
/// where their squares have none. So this passes the loss on unchanged, and a recorded gradient bypasses the norms.
/// The inputs are the loss, the error, the target, and the root of |target|^2 + eps.
struct SmoothNmse {
  static constexpr std::string_view name = "smooth_nmse";
  double eps = 0;
  Fields fields() { return {{"eps", eps}}; }

  static View view(const Inputs& in) { return in.view(0); }
  static void save(const Saver& save) {
    save.input(1);
    if (save.needs(2)) save.input(2);
    save.input(3);
  }
  Gradients gradient(const GradientContext& back) const {
    const Dims dims = within_samples(back.input(1));
    const Shape per_sample = joined(back.grad().shape(), repeated(dims.size(), 1));
    const auto energy = [&](const Tensor& x) {
      return sum(squared_distance(back.op(), x, 0), dims).reshape(per_sample);
    };
    // The loss is the same in any unit, so the unit is a constant. A denominator of 0 is left to the norms.
    const Tensor is_singular = back.input(3) == 0;
    const Tensor unit = where(is_singular, 1, back.input(3).detach()).reshape(per_sample);
    const Tensor error = back.input(1) / unit;
    Tensor weight = 2 * where(is_singular, 0, back.grad()).reshape(per_sample);
    Tensor for_target;
    if (back.input(2).defined()) {
      const Tensor target = back.input(2) / unit;
      const Tensor denominator = energy(target) + pow(std::sqrt(eps) / unit, 2);
      weight = chain_reciprocal(weight, denominator);
      for_target = chain_reciprocal(chain_times(-chain(weight, energy(error) / denominator), target), unit);
    }
    return {where(is_singular, back.grad(), 0), chain_reciprocal(chain_times(weight, error), unit), for_target, {}};
  }
  static Gradients fused_gradient(const GradientContext& back) { return {back.grad(), {}, {}, {}}; }
};

/// Divides each signal by its largest modulus, so that its energy is in range. A loss that ignores the scale has no
/// gradient through that divisor.
Tensor levelled(const Tensor& signals, bool zero_mean) {
  const Tensor peak = norm(signals.detach(), {.p = INFINITY, .dim = -1, .keepdim = true});
  const Tensor scaled = signals / where(peak == 0, 1, peak);
  return zero_mean ? scaled - mean(scaled, -1, {.keepdim = true}) : scaled;
}

Gradients weigh_gradient(const Terms& x) {
  return {x.needs(0) ? chain(x.grad(), x[1]) : Tensor(), x.needs(1) ? chain(x.grad(), x[0]) : Tensor()};
}
constexpr Pointwise weigh_op{
    .name = "weigh", .formula = Formula::MultiplyConjugate, .gradient = weigh_gradient, .save = save_factors};

/// The class weights, broadcast to the scores; undefined if there are none.
Tensor class_weights(std::string_view op, const Tensor& weight, const Shape& scores, int dim, DType dtype) {
  if (!weight.defined()) return {};
  require_real(op, weight.dtype(), "the weight must be real");
  if (weight.shape() != Shape{scores[dim]}) {
    fail(op, "the weight has shape {}, but the input (shape {}) needs [{}]", weight.shape(), scores, scores[dim]);
  }
  return weight.to(dtype).reshape(inserted(repeated(scores.size() - 1, 1), dim, scores[dim])).expand(scores);
}

/// Checks the operands of a classification loss, and gives the dimension of the classes.
int class_dim(std::string_view op, ClassScores kind, const View& scores, const View& truth) {
  const bool of_logits = kind == ClassScores::logits;
  const std::string_view noun = of_logits ? "logits" : "log-probabilities";
  const std::string_view targets = of_logits ? "labels or probabilities" : "labels";
  require_floating(op, scores.dtype);
  if (is_complex(scores.dtype))
    require_real(op, scores.dtype, fmt::format("take abs() or real() of the {} first", noun));
  if (is_complex(truth.dtype)) require_real(op, truth.dtype, fmt::format("the target must be {}", targets));
  if (truth.dtype == boolean) {
    fail<TypeError>(op,
                    "the target must be {}, and a boolean mask is no index of a class; "
                    "to leave samples out, use where(mask, labels, ignore_index)",
                    targets);
  }
  require_same_device(op, scores, truth);
  if (scores.rank() == 0) fail(op, "the {} must be [N, C, ...] or [C], but have no dimension", noun);
  const int dim = scores.rank() == 1 ? 0 : 1;
  const Shape labels = erased(scores.shape, dim);
  if (is_floating(truth.dtype) ? !of_logits || truth.shape != scores.shape : truth.shape != labels) {
    fail(op, "{} of shape {} need integer labels of shape {}{}, not {} of shape {}", noun, scores.shape, labels,
         of_logits ? " or probabilities of their own" : "", truth.dtype, truth.shape);
  }
  return dim;
}

}  // namespace

Tensor detail::reduce_losses(const Tensor& losses, Reduction reduction) {
  if (reduction == Reduction::none) return losses;
  return reduction == Reduction::sum ? sum(losses) : mean(losses);
}

Tensor detail::weighed(std::string_view op, const Tensor& weight, const Tensor& x) {
  return pointwise<weigh_op>(op, {weight, x});
}

void detail::require_same_shape(std::string_view op, const Tensor& input, const Tensor& target) {
  if (view_of(op, input).shape != view_of(op, target).shape) {
    fail(op, "the input has shape {} but the target {}; reshape or expand one", input.shape(), target.shape());
  }
}

Tensor detail::squared_distance(std::string_view op, const Tensor& a, const Operand& b) {
  return pointwise<squared_distance_op>(op, {a, b});
}

Tensor mse_loss(const Tensor& input, const Tensor& target, const LossOptions& options) {
  constexpr std::string_view op = "mse_loss";
  if (options.reduction == Reduction::mean) return mean_squared_distance(op, input, target);
  require_same_shape(op, input, target);
  return reduce_losses(squared_distance(op, input, target), options.reduction);
}

Tensor l1_loss(const Tensor& input, const Tensor& target, const LossOptions& options) {
  constexpr std::string_view op = "l1_loss";
  require_same_shape(op, input, target);
  return reduce_losses(pointwise<distance_op>(op, {input, target}), options.reduction);
}

Tensor huber_loss(const Tensor& input, const Tensor& target, const HuberOptions& options) {
  constexpr std::string_view op = "huber_loss";
  require_same_shape(op, input, target);
  if (!(options.delta > 0)) fail(op, "delta must be positive, but is {}", options.delta);
  return reduce_losses(pointwise<huber_op>(op, {input, target, options.delta}), options.reduction);
}

Tensor nmse_loss(const Tensor& input, const Tensor& target, const RelativeLossOptions& options) {
  constexpr std::string_view op = "nmse_loss";
  const SampleNorms norms(op, input, target, options.eps);
  // This is the root of |target|^2 + eps.
  const Tensor size = options.eps == 0 ? norms.of_target : abs(complex(norms.of_target, std::sqrt(options.eps)));
  const Tensor losses = pow(norms.error_over(size), 2);
  return reduce_losses(apply(op, SmoothNmse{options.eps}, losses, norms.error, norms.truth, size), options.reduction);
}

Tensor relative_l2_loss(const Tensor& input, const Tensor& target, const RelativeLossOptions& options) {
  const SampleNorms norms("relative_l2_loss", input, target, options.eps);
  return reduce_losses(norms.error_over(norms.of_target + options.eps), options.reduction);
}

Tensor si_snr_loss(const Tensor& input, const Tensor& target, const SISNROptions& options) {
  constexpr std::string_view op = "si_snr_loss";
  const auto [wide_input, wide_target] = wide_operands(op, input, target, options.eps);
  if (input.dim() == 0) fail(op, "the signals must be [..., time], but have no dimension");
  const Tensor estimate = levelled(wide_input, options.zero_mean);
  const Tensor truth = levelled(wide_target, options.zero_mean);
  const auto energy_of_difference = [op](const Tensor& a, const Operand& b) {
    return sum(squared_distance(op, a, b), -1);
  };

  const Tensor energy = energy_of_difference(truth, 0);
  const Tensor gain = sum(estimate * conj(truth), -1) / where(energy == 0, 1, energy);
  const Tensor explained = energy_of_difference(gain.unsqueeze(-1), 0) * energy;
  const Tensor unexplained = energy_of_difference(estimate, gain.unsqueeze(-1) * truth);

  // As a product, this is false if either signal holds a NaN.
  const Tensor silent = energy * (explained + unexplained) == 0;
  const Tensor signal = where(silent, 0, explained);
  const Tensor noise = where(silent, 1, unexplained);
  const Tensor least = options.eps * (signal + noise);
  return reduce_losses(10 / std::numbers::ln10 * log((noise + least) / (signal + least)), options.reduction);
}

Tensor detail::class_loss(std::string_view op, ClassScores kind, const Tensor& input, const Tensor& target,
                          const CrossEntropyOptions& options) {
  const View& scores = view_of(op, input);
  const int dim = class_dim(op, kind, scores, view_of(op, target));
  if (options.weight.defined()) require_same_device(op, scores, view_of(options.weight));
  const double smoothing = options.label_smoothing;
  require_unit_interval(op, "label_smoothing", smoothing);

  const DType wide = widened(scores.dtype);
  const Tensor weights = class_weights(op, options.weight, scores.shape, dim, wide);
  const Tensor likelihoods =
      kind == ClassScores::logits ? softmax_along(op, input, dim, {.dtype = wide, .logarithm = true}) : input;
  const auto weighted = [op](const Tensor& weight, const Tensor& x) {
    return weight.defined() ? weighed(op, weight, x) : x;
  };
  // Plain labels read one class each, so the other classes are neither weighed nor widened.
  const bool has_labels = !is_floating(target.dtype());
  const Tensor all_classes = has_labels && smoothing == 0 ? Tensor() : weighted(weights, likelihoods);
  // The sign changes last, when the classes are gone. A difference, unlike a negation, gives no -0.
  const auto smoothed_losses = [&](const Tensor& expected) {
    if (smoothing == 0) return 0 - expected;
    // With a share of 0, infinite losses must not count.
    const Tensor kept = smoothing == 1 ? where(expected == -INFINITY, 0, expected) : expected;
    return (smoothing - 1) * kept - smoothing * mean(all_classes, dim);
  };
  if (!has_labels) return reduce_losses(smoothed_losses(sum(weighed(op, target, all_classes), dim)), options.reduction);

  const Tensor counted = target != options.ignore_index;
  const Tensor labels = where(counted, target, 0).to(i64).unsqueeze(dim);
  const auto at_labels = [&](const Tensor& table) { return gather(op, table, dim, labels, "label").squeeze(dim); };
  const Tensor label_weights = weights.defined() ? at_labels(weights) : Tensor();
  const Tensor losses = where(counted, smoothed_losses(weighted(label_weights, at_labels(likelihoods).to(wide))), 0);
  if (options.reduction != Reduction::mean) return reduce_losses(losses, options.reduction);
  return sum(losses) / sum(weights.defined() ? where(counted, label_weights, 0) : counted);
}

Tensor cross_entropy(const Tensor& logits, const Tensor& target, const CrossEntropyOptions& options) {
  return class_loss("cross_entropy", ClassScores::logits, logits, target, options);
}

}  // namespace argand

namespace argand::table {

template <>
Members members_of(LossOptions& o) {
  return {{"reduction", o.reduction}};
}

template <>
Members members_of(HuberOptions& o) {
  return {{"reduction", o.reduction}, {"delta", o.delta}};
}

template <>
Members members_of(RelativeLossOptions& o) {
  return {{"reduction", o.reduction}, {"eps", o.eps}};
}

template <>
Members members_of(SISNROptions& o) {
  return {{"reduction", o.reduction}, {"zero_mean", o.zero_mean}, {"eps", o.eps}};
}

template <>
Members members_of(CrossEntropyOptions& o) {
  return {{"weight", o.weight},
          {"ignore_index", o.ignore_index},
          {"reduction", o.reduction},
          {"label_smoothing", o.label_smoothing}};
}

void list_loss(Table& table) {
  table.add("mse_loss", mse_loss, {"input", "target"});
  table.add("l1_loss", l1_loss, {"input", "target"});
  table.add("huber_loss", huber_loss, {"input", "target"});
  table.add("cross_entropy", cross_entropy, {"input", "target"});
  table.add("nmse_loss", nmse_loss, {"input", "target"})
      .summarize("|input - target|^2 / (|target|^2 + eps) for each sample: a ratio, not decibels.");
  table.add("relative_l2_loss", relative_l2_loss, {"input", "target"})
      .summarize("|input - target| / (|target| + eps) for each sample.");
  table.add("si_snr_loss", si_snr_loss, {"input", "target"})
      .summarize("Minus the scale-invariant signal-to-noise ratio in dB, for each signal along the last dimension.");
}

}  // namespace argand::table
