// The forward pass of the norms and their fused gradient, as sequences of the steps of kernels/norm.hpp.
#include <argand/core/unit_interval.hpp>
#include <argand/kernels/reduce.hpp>
#include <argand/kernels/staging.hpp>
#include <argand/ops/detail/finite.hpp>
#include <argand/ops/detail/normalization.hpp>
#include <argand/tensor/shards.hpp>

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

/// The shape of a table of records with these entries.
Shape records_shape(const Shape& entries, DType arithmetic) {
  return joined(entries, {kernels::record_size(parts(arithmetic))});
}

/// What the steps of both passes need to know of a call.
struct Plan {
  Plan(std::string_view name, const Normalization& options, const Tensor& x, const Tensor& shard_origin)
      : op(name),
        norm(options),
        geometry(options.geometry),
        arithmetic(widened(options.dtype)),
        device(x.device()),
        origin(shard_origin) {}

  DType weight_dtype() const { return norm.has_matrix_weight ? real_dtype(arithmetic) : arithmetic; }
  Shape weight_order() const { return norm.has_matrix_weight ? row_major_order(3) : geometry.parameter_order; }

  Tensor records(const Shape& entries) const {
    return allocate(op, records_shape(entries, arithmetic), real_dtype(arithmetic), device);
  }
  /// Adds the other shards' sums, if there are any.
  void complete(const Tensor& sums) const {
    if (origin.defined()) add_up_shards(op, origin, sums);
  }

  std::string_view op;
  const Normalization& norm;
  const NormGeometry& geometry;
  DType arithmetic;
  Device device;
  const Tensor& origin;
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

/// An optional tensor, copied unless it is dense in the given dtype and order.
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
          .spread = plan.norm.spread,
          .arithmetic = plan.arithmetic,
          .set_size = plan.geometry.set_size,
          .lines_per_set = plan.geometry.lines_per_set,
          .x = x.rows(),
          .pivots = view_of(pivots),
          .frames = view_of(frames),
          .affines = view_of(affines),
          .has_matrix_weight = plan.norm.has_matrix_weight};
}

void run_step(NormStep step, kernels::NormProblem& problem) {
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
  if (plan.norm.spread == kernels::Spread::mean_square && plan.device.is_cpu() && plan.geometry.set_size > 1) {
    // RMS norm needs the means only to scale huge values, so the CPU first tries without that pass. In a set of
    // one, the moments of the two parts could be finite and yet overflow when they are added.
    kernels::fill(problem.pivots, 0);
    run_step(NormStep::scales, problem);
    run_step(NormStep::moments, problem);
    if (is_known_finite(moments)) return;
  }
  run_step(NormStep::means, problem);
  plan.complete(pivots);
  run_step(NormStep::scales, problem);
  run_step(NormStep::moments, problem);
  plan.complete(moments);
}

/// Gives the problem its `channel_sums`, and returns the tensor that holds them, if they need one of their own.
Tensor add_up_gradient(const Plan& plan, bool needs_channel_sums, kernels::NormProblem& problem) {
  const bool features = problem.layout == NormLayout::features;
  const bool apart = needs_channel_sums && (features || problem.gradient_sums.shape[0] > 1);
  Tensor sums = apart ? plan.records({1, plan.geometry.channels}) : Tensor();
  problem.channel_sums = apart || features ? view_of(sums) : problem.gradient_sums;
  run_step(NormStep::gradient_sums, problem);
  if (apart && !features) kernels::reduce({kernels::Reducer::sum, problem.gradient_sums, problem.channel_sums});
  return sums;
}

}  // namespace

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

Fields Normalization::fields() {
  return {{"layout", geometry.layout},
          {"order", geometry.order},
          {"sizes", geometry.sizes},
          {"sets", geometry.sets},
          {"set_size", geometry.set_size},
          {"lines_per_set", geometry.lines_per_set},
          {"channels", geometry.channels},
          {"parameter_order", geometry.parameter_order},
          {"spread", spread},
          {"dtype", dtype},
          {"has_matrix_weight", has_matrix_weight},
          {"uses_input_stats", uses_input_stats},
          {"momentum", momentum},
          {"eps", eps}};
}

TensorSpecs Normalization::infer(const Inputs& in) const {
  const View& input = in.view(x);
  if (!has_work(input, in[origin].defined())) return {TensorSpec::like(input, dtype)};
  const auto table = [&](const Shape& shape) {
    return TensorSpec{
        .shape = shape, .dtype = real_dtype(widened(dtype)), .device = input.device, .differentiable = false};
  };
  return {TensorSpec::like(input, dtype), table(joined(geometry.sets, {parts(dtype) + 1})),
          table(records_shape(geometry.sets, dtype)), table(records_shape({1, geometry.channels}, dtype))};
}

void Normalization::run(const Inputs& in, const Results& out) const {
  if (out.size() == 1) return;
  const Plan plan(in.op(), *this, in[x], in[origin]);
  if (uses_input_stats && in[running_mean].defined()) {
    begin_write(in.op(), in[running_mean]);
    begin_write(in.op(), in[running_var]);
  }
  const Data input(plan, in[x]);
  input.load();
  const Parameter weights(in[weight], plan.weight_dtype(), plan.weight_order());
  const Parameter biases(in[bias], plan.arithmetic, geometry.parameter_order);
  const Parameter mean(in[running_mean], plan.arithmetic, {0});
  const Parameter var(in[running_var], real_dtype(plan.arithmetic),
                      row_major_order(in.optional_view(running_var).rank()));
  const Tensor moments = uses_input_stats ? plan.records(geometry.sets) : Tensor();
  const Data result(plan, out[y]);

  kernels::NormProblem problem = problem_for(plan, input, out[pivots], out[frames], out[affines]);
  problem.eps = eps;
  problem.momentum = momentum;
  problem.result = result.rows();
  problem.moments = view_of(moments);
  problem.weight = weights.view();
  problem.bias = biases.view();
  problem.running_mean = mean.view();
  problem.running_var = var.view();
  if (uses_input_stats) measure(plan, out[pivots], moments, problem);
  run_step(NormStep::frames, problem);
  run_step(NormStep::apply, problem);
  result.store();
  if (!uses_input_stats) return;
  mean.store();
  var.store();
}

void Normalization::save(const Saver& save) const {
  for (const Input input : {x, weight, origin}) save.input(input);
  if (!has_work(save.inputs().view(x), save.inputs()[origin].defined())) return;
  for (const Result table : {pivots, frames, affines}) save.result(table);
}

Gradients Normalization::fused_gradient(const GradientContext& back) const {
  const Plan plan(back.op(), *this, back.input(x), back.input(origin));
  Gradients gradients(input_count);
  if (back.needs(x)) gradients[x] = allocate_like(view_of(back.input(x)), back.input(x).dtype());
  if (back.needs(weight)) {
    gradients[weight] =
        allocate(plan.op, back.input_shape(weight), plan.weight_dtype(), plan.device, plan.weight_order());
  }
  if (back.needs(bias)) {
    gradients[bias] = allocate(plan.op, back.input_shape(bias), plan.arithmetic, plan.device, geometry.parameter_order);
  }
  if (!back.result(pivots).defined()) {
    for (const Tensor& gradient : gradients) {
      if (gradient.defined()) kernels::fill(view_of(gradient), 0);
    }
    return gradients;
  }

  const Data input(plan, back.input(x));
  const Data cotangent(plan, back.grad());
  input.load();
  cotangent.load();
  const Tensor slopes = uses_input_stats && back.needs(x) ? plan.records(geometry.sets) : Tensor();
  kernels::NormProblem problem =
      problem_for(plan, input, back.result(pivots), back.result(frames), back.result(affines));
  problem.cotangent = cotangent.rows();
  problem.slopes = view_of(slopes);
  problem.weight_gradient = view_of(gradients[weight]);
  problem.bias_gradient = view_of(gradients[bias]);
  if (const bool trains = back.needs(weight) || back.needs(bias); trains || slopes.defined()) {
    const Tensor line_sums = plan.records({geometry.sets[0], geometry.sets[1] * geometry.lines_per_set});
    problem.gradient_sums = view_of(line_sums);
    const Tensor channel_sums = add_up_gradient(plan, trains, problem);
    // The input's gradient depends on all shards. The parameters' gradients stay this shard's part, as in any layer.
    const Tensor all_sums =
        plan.origin.defined() && slopes.defined() ? sum_over_shards(plan.op, plan.origin, line_sums) : line_sums;
    problem.gradient_sums = view_of(all_sums);
    run_step(NormStep::slopes, problem);
  }
  if (back.needs(x)) {
    const Data result(plan, gradients[x]);
    problem.result = result.rows();
    run_step(NormStep::apply_gradient, problem);
    result.store();
  }
  return gradients;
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
