#include <argand/core/check.hpp>
#include <argand/optim/schedule.hpp>

#include <cmath>
#include <numbers>

namespace argand {

using detail::fail;

namespace {

double cosine(double from, double to, double progress) {
  return to + (from - to) * (1 + std::cos(std::numbers::pi * progress)) / 2;
}

template <class Number>
Number positive(std::string_view op, std::string_view name, Number value) {
  if (!(value > 0)) fail(op, "{} must be positive, but is {}", name, value);
  return value;
}

std::function<void(int64_t)> one_cycle(Optimizer& optimizer, double max_lr, int64_t total_steps,
                                       const OneCycleLR::Options& options) {
  constexpr std::string_view op = "OneCycleLR";
  const double first_lr = positive(op, "max_lr", max_lr) / positive(op, "div_factor", options.div_factor);
  const double last_lr = first_lr / positive(op, "final_div_factor", options.final_div_factor);
  const auto total = static_cast<double>(positive(op, "total_steps", total_steps));
  if (!(options.pct_start >= 0 && options.pct_start <= 1)) {
    fail(op, "pct_start must lie in [0, 1], but is {}", options.pct_start);
  }
  if (!(options.base_momentum >= 0 && options.base_momentum <= options.max_momentum && options.max_momentum < 1)) {
    fail(op, "0 <= base_momentum <= max_momentum < 1 must hold, but they are {} and {}", options.base_momentum,
         options.max_momentum);
  }
  return [=, &optimizer](int64_t steps) {
    const double peak = options.pct_start * total - 1;
    const double step = std::min(static_cast<double>(steps), total - 1);
    // How far the rate is from its peak, towards the start or the end.
    const double distance = step == peak ? 0 : (step - peak) / ((step < peak ? 0 : total - 1) - peak);
    optimizer.set_lr(cosine(max_lr, step < peak ? first_lr : last_lr, distance));
    if (options.cycle_momentum) optimizer.set_momentum(cosine(options.base_momentum, options.max_momentum, distance));
  };
}

}  // namespace

Schedule::Schedule(Optimizer& optimizer, const std::function<double(int64_t)>& lr)
    : Schedule([&optimizer, lr](int64_t steps) {
        if (!lr) fail("Schedule", "the rate function is empty");
        optimizer.set_lr(lr(steps));
      }) {}

StepLR::StepLR(Optimizer& optimizer, int64_t step_size, const Options& options)
    : Schedule(optimizer, [first = optimizer.lr(), period = positive("StepLR", "step_size", step_size),
                           gamma = positive("StepLR", "gamma", options.gamma)](int64_t steps) {
        const int64_t drops = steps / period;
        return first * std::pow(gamma, static_cast<double>(drops));
      }) {}

CosineAnnealingLR::CosineAnnealingLR(Optimizer& optimizer, int64_t t_max, const Options& options)
    : Schedule(optimizer, [first = optimizer.lr(), period = positive("CosineAnnealingLR", "t_max", t_max),
                           last = options.eta_min](int64_t steps) {
        if (!(last >= 0)) fail("CosineAnnealingLR", "eta_min cannot be negative, but is {}", last);
        return cosine(first, last, static_cast<double>(steps) / static_cast<double>(period));
      }) {}

OneCycleLR::OneCycleLR(Optimizer& optimizer, double max_lr, int64_t total_steps, const Options& options)
    : Schedule(one_cycle(optimizer, max_lr, total_steps, options)) {}

}  // namespace argand
