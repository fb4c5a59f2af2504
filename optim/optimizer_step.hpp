#pragma once

#include <argand/optim/parameter_group.hpp>

namespace argand::detail {

/// The members of an Optimizer that the fused step needs.
struct OptimizerParts {
  std::string_view name;
  kernels::StepRule rule;
  std::vector<ParameterGroup>& groups;
  std::vector<Tensor>& finished_blocks;
  Lifetime& lifetime;
};

/// Steps every parameter that has a gradient, unless `peak` is defined and not finite, or its GPU has recorded a bad
/// index or matrix. All checks and allocations come first, so that a step is taken whole or not at all.
void step_groups(const OptimizerParts& optimizer, const Tensor& peak);

/// Returns an i32 for each GPU whose fault would stop a step on this one. It is undefined if there is no such GPU.
Tensor fault_flags_on(Device device);

}  // namespace argand::detail
