#pragma once

#include <argand/core/arguments.hpp>

#include <array>
#include <cstdint>
#include <optional>

// The options of the optimizers, with PyTorch's names and defaults. A constructor takes `Options`. `add_param_group`
// takes `Overrides`, in which an option that is left out keeps the constructor's value.
namespace argand {

namespace detail {

/// Unlike its base, this can be written as `{0.9, 0.999}`.
struct OptionalBetas : std::optional<std::array<double, 2>> {
  OptionalBetas() = default;
  OptionalBetas(const std::array<double, 2>& betas) : optional(betas) {}
  OptionalBetas(double first, double second) : OptionalBetas(std::array{first, second}) {}
};

}  // namespace detail

/// What an optimizer averages as the second moment of a complex gradient g.
enum class SecondMoment : std::uint8_t {
  /// It averages the square of each part, as PyTorch does.
  part_by_part,
  /// It averages |g|^2, which keeps the step in the gradient's direction.
  modulus,
};

/// The options that each group has in an optimizer of your own.
struct OptimizerOptions {
  detail::ByName by_name{};
  double lr = 1e-3;
  /// It must lie in [0, 1). OneCycleLR changes it.
  double momentum = 0;
  double weight_decay = 0;
};

struct OptimizerOverrides {
  detail::ByName by_name{};
  std::optional<double> lr{};
  std::optional<double> momentum{};
  std::optional<double> weight_decay{};
};

struct SGDOptions {
  detail::ByName by_name{};
  double lr = 1e-3;
  double momentum = 0;
  double dampening = 0;
  double weight_decay = 0;
  bool nesterov = false;
};

struct SGDOverrides {
  detail::ByName by_name{};
  std::optional<double> lr{};
  std::optional<double> momentum{};
  std::optional<double> dampening{};
  std::optional<double> weight_decay{};
  std::optional<bool> nesterov{};
};

struct AdamOptions {
  detail::ByName by_name{};
  double lr = 1e-3;
  std::array<double, 2> betas = {0.9, 0.999};
  double eps = 1e-8;
  double weight_decay = 0;
  SecondMoment second_moment = SecondMoment::part_by_part;
};

struct AdamWOptions {
  detail::ByName by_name{};
  double lr = 1e-3;
  std::array<double, 2> betas = {0.9, 0.999};
  double eps = 1e-8;
  double weight_decay = 1e-2;
  SecondMoment second_moment = SecondMoment::part_by_part;
};

/// Adam and AdamW share these.
struct AdamOverrides {
  detail::ByName by_name{};
  std::optional<double> lr{};
  detail::OptionalBetas betas{};
  std::optional<double> eps{};
  std::optional<double> weight_decay{};
  std::optional<SecondMoment> second_moment{};
};

struct RMSpropOptions {
  detail::ByName by_name{};
  double lr = 1e-2;
  double alpha = 0.99;
  double eps = 1e-8;
  double weight_decay = 0;
  double momentum = 0;
  /// Divides by the gradient's standard deviation instead of its root mean square.
  bool centered = false;
  SecondMoment second_moment = SecondMoment::part_by_part;
};

struct RMSpropOverrides {
  detail::ByName by_name{};
  std::optional<double> lr{};
  std::optional<double> alpha{};
  std::optional<double> eps{};
  std::optional<double> weight_decay{};
  std::optional<double> momentum{};
  std::optional<bool> centered{};
  std::optional<SecondMoment> second_moment{};
};

}  // namespace argand
