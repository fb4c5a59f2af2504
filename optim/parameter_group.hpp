#pragma once

#include <argand/optim/optimizer.hpp>
#include <argand/optim/parameter_state.hpp>

#include <vector>

namespace argand::detail {

/// The options of a parameter group, in one form for all optimizers.
struct GroupOptions {
  /// The rule of the fused kernel. A user's optimizer has none.
  std::optional<kernels::StepRule> rule{};
  double lr = 0;
  /// The momentum, or Adam's first beta.
  double momentum = 0;
  /// Adam's second beta, or RMSprop's alpha.
  double smoothing = 0;
  double dampening = 0;
  double eps = 0;
  double weight_decay = 0;
  bool decoupled = false;
  bool nesterov = false;
  bool centered = false;
  SecondMoment second_moment = SecondMoment::part_by_part;

  Moments moments() const;
  kernels::StepSettings<double> settings() const;
};

/// What the schedules of a group share. `set_lr` resets it.
struct Scheduling {
  /// The number of schedules that control the group.
  int schedules = 0;
  /// The rate before the first of them, which is PyTorch's `initial_lr`.
  double initial_lr = 0;
};

/// Parameters that share their options.
struct ParameterGroup {
  GroupOptions options;
  /// The options that the group was added with. Later groups inherit those of group 0.
  GroupOptions initial_options;
  std::vector<ParameterState> states;
  Scheduling scheduling{};
};

}  // namespace argand::detail
