#pragma once

#include <argand/optim/optimizer.hpp>

#include <functional>
#include <vector>

namespace argand {

/// Sets an optimizer's learning rates when it is made, and again at each `step()`. The optimizer must outlive it.
/// As in PyTorch, `StepLR` and `CosineAnnealingLR` change the present rate, so they compound with other schedules and
/// with `set_lr`; the others overwrite it. A group that is added later catches up at the next `step()`.
class Schedule {
 public:
  /// Makes a schedule of your own. `lr` maps the number of steps taken to the rate of group 0. Other groups keep their
  /// proportion to it.
  Schedule(Optimizer& optimizer, const std::function<double(int64_t)>& lr);

  void step();

 protected:
  /// Where a group is in the schedule.
  struct Position {
    int64_t steps;
    int64_t group;
    /// The group's rate before any schedule.
    double first_lr;
    /// Whether nothing but this schedule has changed the rate.
    bool is_alone;
  };
  /// Sets a group's options. It is called for each count of steps in turn.
  using Rule = std::function<void(const Position&)>;

  Schedule(Rule rule, Optimizer& optimizer);

 private:
  friend struct detail::Slots;

  void advance();
  void apply();

  Rule rule_;
  Optimizer* optimizer_;
  std::vector<double> first_rates_;
  int64_t steps_ = 0;
  detail::Lifetime lifetime_;
};

/// Multiplies the rate by gamma every `step_size` steps.
class StepLR : public Schedule {
 public:
  struct Options {
    detail::ByName by_name{};
    double gamma = 0.1;
  };

  StepLR(Optimizer& optimizer, int64_t step_size, const Options& options);
  StepLR(Optimizer& optimizer, int64_t step_size) : StepLR(optimizer, step_size, Options()) {}
  template <detail::NotInteger T, class O = Options>
  StepLR(Optimizer& optimizer, T step_size, const O& options = {}) = delete;
};

/// Follows a cosine from each group's present rate, and reaches `eta_min` after `t_max` steps.
class CosineAnnealingLR : public Schedule {
 public:
  struct Options {
    detail::ByName by_name{};
    double eta_min = 0;
  };

  CosineAnnealingLR(Optimizer& optimizer, int64_t t_max, const Options& options);
  CosineAnnealingLR(Optimizer& optimizer, int64_t t_max) : CosineAnnealingLR(optimizer, t_max, Options()) {}
  template <detail::NotInteger T, class O = Options>
  CosineAnnealingLR(Optimizer& optimizer, T t_max, const O& options = {}) = delete;
};

/// Raises the rate along a cosine from max_lr / div_factor to max_lr. Then it lowers it to the first rate divided by
/// final_div_factor, where it stays. The momentum moves the opposite way. `max_lr` is group 0's, and other groups keep
/// their proportion.
class OneCycleLR : public Schedule {
 public:
  struct Options {
    detail::ByName by_name{};
    /// The fraction of the steps in which the rate rises.
    double pct_start = 0.3;
    bool cycle_momentum = true;
    double base_momentum = 0.85;
    double max_momentum = 0.95;
    double div_factor = 25;
    double final_div_factor = 1e4;
  };

  OneCycleLR(Optimizer& optimizer, double max_lr, int64_t total_steps, const Options& options);
  OneCycleLR(Optimizer& optimizer, double max_lr, int64_t total_steps)
      : OneCycleLR(optimizer, max_lr, total_steps, Options()) {}
  template <detail::NotInteger T, class O = Options>
  OneCycleLR(Optimizer& optimizer, double max_lr, T total_steps, const O& options = {}) = delete;
};

}  // namespace argand
