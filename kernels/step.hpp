#pragma once

#include <argand/core/view.hpp>

#include <cstdint>
#include <span>

namespace argand::kernels {

using detail::View;

enum class StepRule : std::uint8_t { sgd, adam, rmsprop };

/// The hyperparameters that the rules in math/optimizer_steps.inl read. Differences from 1 are taken on the host, in
/// double precision.
template <class T>
struct StepSettings {
  T rate = 0;
  /// The share of the weight that is added to its gradient.
  T weight_decay = 0;
  /// The share of the weight that decoupled decay leaves.
  T weight_kept = 1;
  T epsilon = 0;
  /// The gradient's weight in SGD's velocity or in the first moment, and its weight in the second moment. Each is
  /// 1 - beta.
  T first_share = 0;
  T second_share = 0;
  /// The root of the second moment is updated as hypot(root - root_loss x root, root_gain x gradient).
  T root_loss = 0;
  T root_gain = 0;
  T momentum = 0;
  bool nesterov = false;
  /// If false, a velocity is neither read nor written.
  bool uses_velocity = false;

  template <class U>
  StepSettings<U> as() const {
    return {U(rate),      U(weight_decay), U(weight_kept), U(epsilon), U(first_share), U(second_share),
            U(root_loss), U(root_gain),    U(momentum),    nesterov,   uses_velocity};
  }
};

/// A parameter group's settings as they lie in a GPU's memory, for the kernels of either precision.
struct ReplayedSettings {
  StepSettings<float> for_floats;
  StepSettings<double> for_doubles;
};

/// The arrays of one parameter in a step.
///
/// They have one shape, are not empty, and are dense in one order. The weight and the state have 32 bits or more. Null
/// means absent, and the state that is present selects the variant of a rule.
struct StepArrays {
  /// The index of the parameter's settings.
  int group = 0;
  const View* weight = nullptr;
  /// The gradient has the weight's dtype, or one that widens to it.
  const View* gradient = nullptr;
  /// If `weight` is the master copy of a 16-bit parameter, this is that parameter, and receives the new weight.
  const View* rounded = nullptr;
  /// Whether the user may have written to `rounded`. Each of its elements that differs from the rounded weight then
  /// first replaces that weight, even in a skipped step.
  bool may_be_edited = false;
  /// Adam and centered RMSprop have an average of the gradient; SGD and RMSprop with momentum have a velocity.
  const View* average = nullptr;
  const View* velocity = nullptr;
  /// The root of the second moment. For a complex weight it is either complex, with one root for each part, or real,
  /// with the root for the modulus.
  const View* root = nullptr;
  /// The number of steps that have updated a velocity or a root, as one i64.
  const View* steps = nullptr;

  /// Returns whether both parts share a root. Otherwise a complex parameter steps as twice as many real ones.
  bool couples_parts() const { return is_complex(weight->dtype) && root != nullptr && !is_complex(root->dtype); }
};

/// One fused optimizer step on some parameters of one device, in place and in one pass. It allocates nothing.
struct StepProblem {
  StepRule rule{};
  /// The settings of each parameter group.
  std::span<const StepSettings<double>> settings{};
  /// If set, a GPU reads each group's settings from here instead, so that they can change between replays of a graph.
  const ReplayedSettings* replayed = nullptr;
  /// There is at least one parameter, and no array that is written overlaps another.
  std::span<const StepArrays> parameters{};
  /// If set, this is one f32, and the step is skipped unless it is finite.
  const View* peak = nullptr;
  /// On a GPU this may be a dense vector of i32, and the step is skipped unless all of it is 0.
  const View* faults = nullptr;
  /// On a GPU this is one i32, in which the thread blocks count themselves as they finish. It is 0 before and after.
  const View* finished_blocks = nullptr;
};

void step(const StepProblem& problem);

}  // namespace argand::kernels
