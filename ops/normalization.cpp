#include <argand/core/unit_interval.hpp>
#include <argand/kernels/reduce.hpp>
#include <argand/kernels/staging.hpp>
#include <argand/ops/finite.hpp>
#include <argand/ops/normalization.hpp>
#include <argand/tensor/autograd.hpp>
#include <argand/tensor/impl.hpp>

#include <cmath>
#include <optional>

namespace argand::detail {
namespace {

using kernels::NormLayout;
using kernels::NormStep;
using kernels::Staged;

/// The dimensions from `first` up to `last`, as they follow each other in `order`.
Shape among(const Shape& order, int first, int last) {
  Shape chosen;
  for (const int64_t dim : order) {
    if (dim >= first && dim < last) chosen.push_back(dim);
  }
  return chosen;
}

/// What both passes know of a call. It holds no tensor.
struct Plan {
  explicit Plan(const Normalization& call)
      : op(call.op),
        geometry(call.geometry),
        spread(call.spread),
        arithmetic(widened(call.dtype)),
        device(call.x.device()),
        measures(call.measures),
        shards(call.shards),
        origin(shards != nullptr ? shards->calls() : 0),
        weight_shape(view_of(call.weight).shape),
        bias_shape(view_of(call.bias).shape) {}

  /// An empty shard still has its part in the statistics of the others.
  bool has_work(const Tensor& x) const {
    return x.numel() > 0 || (shards != nullptr && geometry.set_size * geometry.channels > 0);
  }
  bool has_matrix_weight() const { return weight_shape.size() > geometry.parameter_order.size(); }
  DType weight_dtype() const { return has_matrix_weight() ? real_dtype(arithmetic) : arithmetic; }
  Shape weight_order() const { return has_matrix_weight() ? row_major_order(3) : geometry.parameter_order; }

  /// A table with these entries, each of `size` numbers.
  Tensor table(const Shape& entries, int size) const {
    return allocate(op, joined(entries, {size}), real_dtype(arithmetic), device);
  }
  Tensor records(const Shape& entries) const { return table(entries, kernels::record_size(parts(arithmetic))); }

  std::string_view op;
  NormGeometry geometry;
  kernels::Spread spread;
  DType arithmetic;
  Device device;
  bool measures;
  Shards* shards;
  int64_t origin;
  Shape weight_shape, bias_shape;
};

/// A tensor as the kernels' data, copied only if its order or precision does not suit them.
class Data : public Staged {
 public:
  Data(const Plan& plan, const Tensor& tensor)
      : Staged(view_of(tensor), dtype_for(plan, tensor.dtype()), plan.geometry.order), sizes_(plan.geometry.sizes) {}

  View rows() const { return dense_view(view().data, view().dtype, view().device, sizes_, row_major_order(3)); }

 private:
  static DType dtype_for(const Plan& plan, DType dtype) {
    return real_dtype(plan.arithmetic) == f64 ? with_domain(f64, is_complex(dtype)) : dtype;
  }

  Shape sizes_;
};

/// An optional tensor, dense in a dtype and an order.
class Parameter {
 public:
  Parameter(const Tensor& tensor, DType dtype, const Shape& order) {
    if (tensor.defined()) staged_.emplace(view_of(tensor), dtype, order).load();
  }

  View view() const { return staged_ ? staged_->view() : View(); }
  void store() const {
    if (staged_) staged_->store();
  }

 private:
  std::optional<Staged> staged_;
};

kernels::NormProblem problem_for(const Plan& plan, const Data& x, const Tensor& pivots, const Tensor& frames,
                                 const Tensor& affines) {
  return {.layout = plan.geometry.layout,
          .spread = plan.spread,
          .arithmetic = plan.arithmetic,
          .set_size = plan.geometry.set_size,
          .lines_per_set = plan.geometry.lines_per_set,
          .x = x.rows(),
          .pivots = view_of(pivots),
          .frames = view_of(frames),
          .affines = view_of(affines),
          .has_matrix_weight = plan.has_matrix_weight()};
}

void run(NormStep step, kernels::NormProblem& problem) {
  problem.step = step;
  if (problem.x.count() > 0) return kernels::norm(problem);
  // An empty shard adds nothing to the sums, but makes the same tables from them as the others.
  if (adds_up(step)) kernels::fill(problem.line_sums(), 0);
  if (!makes_tables(step)) return;
  kernels::NormProblem tables = problem;
  tables.x = problem.frames;  // these steps take only the device from it
  kernels::norm(tables);
}

/// Fills the pivots and the moments.
void measure(const Plan& plan, const Tensor& pivots, const Tensor& moments, kernels::NormProblem& problem) {
  if (plan.spread == kernels::Spread::mean_square && plan.device.is_cpu() && plan.geometry.set_size > 1) {
    // RMS norm needs the means only to scale huge values, so the CPU first tries without that pass. In a set of
    // one, the moments of the two parts could be finite and yet overflow when they are added.
    kernels::fill(problem.pivots, 0);
    run(NormStep::scales, problem);
    run(NormStep::moments, problem);
    if (is_known_finite(moments)) return;
  }
  run(NormStep::means, problem);
  if (plan.shards != nullptr) plan.shards->add_up(plan.op, plan.origin, pivots);
  run(NormStep::scales, problem);
  run(NormStep::moments, problem);
  if (plan.shards != nullptr) plan.shards->add_up(plan.op, plan.origin, moments);
}

void forward(const Plan& plan, const Normalization& call, const Tensor& pivots, const Tensor& frames,
             const Tensor& affines, const Tensor& result) {
  if (call.measures && call.running_mean.defined()) {
    begin_write(call.op, call.running_mean);
    begin_write(call.op, call.running_var);
  }
  const Data x(plan, call.x);
  x.load();
  const Parameter weight(call.weight, plan.weight_dtype(), plan.weight_order());
  const Parameter bias(call.bias, plan.arithmetic, plan.geometry.parameter_order);
  const Parameter mean(call.running_mean, plan.arithmetic, {0});
  const Parameter var(call.running_var, real_dtype(plan.arithmetic), row_major_order(view_of(call.running_var).rank()));
  const Tensor moments = call.measures ? plan.records(plan.geometry.sets) : Tensor();
  const Data y(plan, result);

  kernels::NormProblem problem = problem_for(plan, x, pivots, frames, affines);
  problem.eps = call.eps;
  problem.momentum = call.momentum;
  problem.result = y.rows();
  problem.moments = view_of(moments);
  problem.weight = weight.view();
  problem.bias = bias.view();
  problem.running_mean = mean.view();
  problem.running_var = var.view();
  if (call.measures) measure(plan, pivots, moments, problem);
  run(NormStep::frames, problem);
  run(NormStep::apply, problem);
  y.store();
  if (!call.measures) return;
  mean.store();
  var.store();
}

/// Gives the problem its `channel_sums`, and returns the tensor that holds them, if they need one of their own.
Tensor add_up_gradient(const Plan& plan, bool needs_channel_sums, kernels::NormProblem& problem) {
  const bool features = problem.layout == NormLayout::features;
  const bool apart = needs_channel_sums && (features || problem.gradient_sums.shape[0] > 1);
  Tensor sums = apart ? plan.records({1, plan.geometry.channels}) : Tensor();
  problem.channel_sums = apart || features ? view_of(sums) : problem.gradient_sums;
  run(NormStep::gradient_sums, problem);
  if (apart && !features) kernels::reduce({kernels::Reducer::sum, problem.gradient_sums, problem.channel_sums});
  return sums;
}

Gradients backward(const Plan& plan, const Backward& back) {
  const Tensor& input = back.saved(0);
  const NormGeometry& geometry = plan.geometry;
  Gradients gradients(3);
  if (back.needs(0)) gradients[0] = allocate_like(view_of(input), input.dtype());
  if (back.needs(1)) {
    gradients[1] = allocate(plan.op, plan.weight_shape, plan.weight_dtype(), plan.device, plan.weight_order());
  }
  if (back.needs(2)) {
    gradients[2] = allocate(plan.op, plan.bias_shape, plan.arithmetic, plan.device, geometry.parameter_order);
  }
  if (!plan.has_work(input)) {
    for (const Tensor& gradient : gradients) {
      if (gradient.defined()) kernels::fill(view_of(gradient), 0);
    }
    return gradients;
  }

  const Data x(plan, input);
  const Data cotangent(plan, back.grad());
  x.load();
  cotangent.load();
  const Tensor slopes = plan.measures && back.needs(0) ? plan.records(geometry.sets) : Tensor();
  kernels::NormProblem problem = problem_for(plan, x, back.saved(1), back.saved(2), back.saved(3));
  problem.cotangent = cotangent.rows();
  problem.slopes = view_of(slopes);
  problem.weight_gradient = view_of(gradients[1]);
  problem.bias_gradient = view_of(gradients[2]);
  if (const bool trains = back.needs(1) || back.needs(2); trains || slopes.defined()) {
    const Tensor line_sums = plan.records({geometry.sets[0], geometry.sets[1] * geometry.lines_per_set});
    problem.gradient_sums = view_of(line_sums);
    const Tensor channel_sums = add_up_gradient(plan, trains, problem);
    // The input's gradient depends on all shards. The parameters' stay this shard's part, as any layer's do.
    const Tensor all_sums = plan.shards != nullptr && slopes.defined() ? line_sums.clone() : Tensor();
    if (all_sums.defined()) {
      plan.shards->add_up(plan.op, plan.origin, all_sums);
      problem.gradient_sums = view_of(all_sums);
    }
    run(NormStep::slopes, problem);
  }
  if (back.needs(0)) {
    const Data result(plan, gradients[0]);
    problem.result = result.rows();
    run(NormStep::apply_gradient, problem);
    result.store();
  }
  return gradients;
}

}  // namespace

Shards*& ShardScope::current() {
  thread_local Shards* shards = nullptr;
  return shards;
}

NormGeometry NormGeometry::of_channels(const View& x, int64_t group_size, bool across_samples) {
  const int64_t samples = x.shape[0];
  const int64_t channels = x.shape[1];
  const int64_t positions = product(part(x.shape, 2, x.rank()));
  const Shape order = x.order();
  const Shape spatial = among(order, 2, x.rank());
  const bool interleaved =
      std::all_of(std::ranges::find(order, 1) + 1, order.end(), [&](int64_t dim) { return x.shape[dim] == 1; }) ||
      positions == 1;
  const Shape rows = across_samples ? Shape{1, samples * positions, channels} : Shape{samples, positions, channels};
  return {.layout = interleaved ? NormLayout::interleaved : NormLayout::planes,
          .order = interleaved ? joined(joined({0}, spatial), {1}) : joined({0, 1}, spatial),
          .sizes = interleaved ? rows : Shape{samples, channels, positions},
          .sets = {across_samples ? 1 : samples, channels / group_size},
          .set_size = (across_samples ? samples : 1) * group_size * positions,
          .lines_per_set = group_size,
          .channels = channels,
          .parameter_order = {0}};
}

NormGeometry NormGeometry::of_last_dims(const View& x, int count) {
  const int first = x.rank() - count;
  const int64_t sets = product(part(x.shape, 0, first));
  const int64_t channels = product(part(x.shape, first, x.rank()));
  const Shape last_dims = among(x.order(), first, x.rank());
  Shape parameter_order = last_dims;
  for (int64_t& dim : parameter_order) dim -= first;
  return {.layout = NormLayout::features,
          .order = joined(among(x.order(), 0, first), last_dims),
          .sizes = {1, sets, channels},
          .sets = {1, sets},
          .set_size = channels,
          .lines_per_set = 1,
          .channels = channels,
          .parameter_order = parameter_order};
}

Tensor apply_norm(const Normalization& call) {
  const Plan plan(call);
  Tensor result = allocate_like(view_of(call.x), call.dtype);
  RecycledVector<Tensor> saved = {call.x};
  if (plan.has_work(result)) {
    saved = {call.x, plan.table(plan.geometry.sets, parts(plan.arithmetic) + 1), plan.records(plan.geometry.sets),
             plan.records({1, plan.geometry.channels})};
    forward(plan, call, saved[1], saved[2], saved[3], result);
  }
  if (!needs_record(call.x, call.weight, call.bias)) return result;
  return record_op(call.op, std::move(result), {call.x, call.weight, call.bias}, {saved.begin(), saved.end()},
                   [plan](const Backward& back) { return backward(plan, back); });
}

void check_norm_settings(std::string_view op, double eps, double momentum) {
  if (eps < 0 || !std::isfinite(eps)) fail(op, "eps must be finite and not negative, but is {}", eps);
  require_unit_interval(op, "the momentum", momentum);
}

void check_norm_groups(std::string_view op, int64_t num_groups, int64_t channels) {
  if (num_groups < 1 || channels % num_groups != 0) {
    fail(op, "the group count must be positive and divide the {} channels, but is {}", channels, num_groups);
  }
}

}  // namespace argand::detail
