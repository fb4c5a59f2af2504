#include <argand/kernels/index_faults.hpp>
#include <argand/ops/compare.hpp>
#include <argand/optim/parameter_group.hpp>

#include <cmath>

namespace argand::detail {

using kernels::StepRule;

namespace {

kernels::StepSettings<double> settings_for(const GroupOptions& options) {
  const double second_share = 1 - options.smoothing;
  const double first_beta = options.rule == StepRule::sgd    ? options.dampening
                            : options.rule == StepRule::adam ? options.momentum
                                                             : options.smoothing;
  return {.rate = options.lr,
          .weight_decay = options.decoupled ? 0 : options.weight_decay,
          .weight_kept = options.decoupled ? 1 - options.lr * options.weight_decay : 1,
          .epsilon = options.eps,
          .first_share = 1 - first_beta,
          .second_share = second_share,
          .root_loss = second_share / (1 + std::sqrt(options.smoothing)),
          .root_gain = std::sqrt(options.centered ? options.smoothing * second_share : second_share),
          .momentum = options.momentum,
          .nesterov = options.nesterov};
}

/// Whether to skip the step on a device, as one boolean there. It is undefined if there can be no reason to.
Tensor skip_on(Device device, Tensor skip) {
  if (device.is_cpu()) return skip;
  for (const Device suspect : kernels::gpus_with_unchecked_indices(device)) {
    const Tensor fault = allocate("step", {}, i32, suspect);
    kernels::copy_index_fault(view_of(fault));
    const Tensor found = fault.to(device) != 0;
    skip = skip.defined() ? logical_or(skip, found) : found;
  }
  return skip;
}

}  // namespace

Moments GroupOptions::moments() const {
  const bool adam = rule == StepRule::adam;
  return {.average = adam || centered,
          .velocity = !adam && momentum != 0,
          .root = rule != StepRule::sgd,
          .root_for_each_part = second_moment == SecondMoment::part_by_part};
}

void step_groups(std::vector<ParameterGroup>& groups, const Tensor& skip) {
  std::vector<ParameterState::Operands> prepared;
  // One flag serves all the parameters of a device, so that they skip together.
  std::vector<std::pair<Device, Tensor>> skips;
  const auto skip_for = [&](const ParameterState& state) -> const Tensor& {
    const Device device = state.parameter.device();
    const auto found = std::ranges::find(skips, device, &std::pair<Device, Tensor>::first);
    return found != skips.end() ? found->second : skips.emplace_back(device, skip_on(device, skip)).second;
  };
  for (ParameterGroup& group : groups) {
    for (ParameterState& state : group.states) {
      if (!state.parameter.grad().defined()) continue;
      prepared.push_back(state.prepare(group.options.moments()));
      skip_for(state);
    }
  }
  auto operands = prepared.begin();
  for (ParameterGroup& group : groups) {
    kernels::StepProblem problem{.rule = group.options.rule, .settings = settings_for(group.options)};
    for (ParameterState& state : group.states) {
      if (!state.parameter.grad().defined()) continue;
      const Tensor& flag = skip_for(state);
      problem.skip = flag.defined() ? &view_of(flag) : nullptr;
      state.step(problem, group.options.moments(), std::move(*operands++));
    }
  }
}

}  // namespace argand::detail
