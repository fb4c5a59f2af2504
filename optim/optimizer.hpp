#pragma once

#include <argand/optim/lifetime.hpp>
#include <argand/optim/optimizer_options.hpp>
#include <argand/tensor/tensor.hpp>

#include <concepts>
#include <cstdint>
#include <optional>
#include <string>
#include <type_traits>
#include <vector>

namespace argand {

namespace detail {
struct GroupOptions;
struct ParameterGroup;
class ParameterState;
struct Slots;

template <class O, class V>
class FusedOptimizer;

/// Accepts a variable of `Options`. A temporary is refused, because it would look as if it inherited what it leaves
/// out.
template <class T, class Options>
concept VariableOf = std::is_lvalue_reference_v<T> && std::same_as<std::remove_cvref_t<T>, Options>;

/// Unlike its base, this is written as any shape is: `{2, 3}`, or `{}` for a single number.
struct OptionalShape : std::optional<Shape> {
  OptionalShape(std::nullopt_t /*none*/) {}
  OptionalShape(std::initializer_list<int64_t> sizes) : optional(Shape(sizes)) {}
  template <std::convertible_to<std::optional<Shape>> T>
  OptionalShape(const T& shape) : optional(shape) {}
};
}  // namespace detail

/// How `Optimizer::Update::state` makes a tensor.
struct OptimizerStateOptions {
  detail::ByName by_name{};
  /// The value that every element starts at.
  double init = 0;
  /// These default to the shape and the dtype of `Update::parameter`.
  detail::OptionalShape shape = std::nullopt;
  std::optional<DType> dtype{};
};

/// Updates parameters from their gradients. A 16-bit parameter is trained through a 32-bit master copy with 32-bit
/// state. If you change the parameter yourself, the copy is refreshed.
///
/// The constructor's parameters are group 0. `add_param_group` adds a group that has the constructor's options, except
/// for those that it overrides. A variable of `Options` overrides them all.
///
/// An optimizer of your own derives from this class and overrides `update`. Schedules, GradScaler and Checkpoint then
/// work with it as they do with the built-in ones.
class Optimizer {
 public:
  using Options = OptimizerOptions;
  using Overrides = OptimizerOverrides;

  /// The arguments of `update`, for one parameter and one step.
  class Update {
   public:
    /// The tensor to change in place. For a 16-bit parameter, this is its 32-bit master copy.
    const Tensor parameter;
    /// The gradient, in the dtype of `parameter`. It may share its elements with the parameter's `grad()`.
    const Tensor grad;
    // These are the present options of the parameter's group. It is up to `update` to apply them.
    const double lr;
    const double momentum;
    const double weight_decay;
    /// The number of this step for this parameter, starting at 1. Skipped steps do not count.
    const int64_t step;
    /// The index of the parameter's group.
    const int64_t group;

    /// Returns a tensor that is kept for this parameter from step to step, and makes it at the first call. Change it in
    /// place. It follows the parameter to another precision or device, and checkpoints save it under this name.
    /// Give the same options in each step. Further calls within a step return the same tensor, and need none.
    const Tensor& state(const std::string& name, const OptimizerStateOptions& options = {}) const;

   private:
    friend class Optimizer;

    Update(const Optimizer& optimizer, int64_t group_index, detail::ParameterState& kept);

    const std::string& optimizer_name_;
    detail::ParameterState& kept_;
    /// The states that this step has returned. The caller may still hold them, so they must not be converted.
    mutable std::vector<const Tensor*> returned_;
  };

  Optimizer(const Optimizer&) = delete;
  Optimizer& operator=(const Optimizer&) = delete;
  Optimizer(Optimizer&& other) noexcept;
  Optimizer& operator=(Optimizer&& other) noexcept;
  virtual ~Optimizer();

  /// Updates every parameter that has a gradient.
  void step();
  /// Leaves every gradient undefined.
  void zero_grad();

  void add_param_group(const std::vector<Tensor>& parameters, const Overrides& overrides);
  void add_param_group(const std::vector<Tensor>& parameters, detail::VariableOf<Options> auto&& options) {
    add_param_group(parameters, {.lr = options.lr, .momentum = options.momentum, .weight_decay = options.weight_decay});
  }
  int64_t param_group_count() const;

  double lr(int64_t group = 0) const;
  /// The momentum of Adam and AdamW is their first beta.
  double momentum(int64_t group = 0) const;
  // Without a group, these set the option of every group.
  void set_lr(double lr);
  void set_lr(double lr, int64_t group);
  void set_momentum(double momentum);
  void set_momentum(double momentum, int64_t group);
  // The group is an integer and comes last. Without these overloads, `set_lr(0, 1e-3)` would set group 0's rate to 0.
  void lr(detail::NotInteger auto group) const = delete;
  void momentum(detail::NotInteger auto group) const = delete;
  void set_lr(double lr, detail::NotInteger auto group) = delete;
  void set_momentum(double momentum, detail::NotInteger auto group) = delete;

 protected:
  /// `name` identifies the optimizer in errors and checkpoints. It cannot hold a dot.
  Optimizer(std::string name, const std::vector<Tensor>& parameters, const Options& options = {});

  /// Takes one step for one parameter, with NoGrad active and Autocast off. It is not called in a skipped step.
  virtual void update(const Update& update);

 private:
  template <class O, class V>
  friend class detail::FusedOptimizer;
  friend class GradScaler;
  friend class Schedule;
  friend struct detail::Slots;

  explicit Optimizer(std::string name);
  void add(const std::vector<Tensor>& parameters, const detail::GroupOptions& options);
  std::size_t checked(int64_t group) const;
  std::vector<Tensor> parameters() const;
  /// Steps, unless `peak` is defined and not finite. It holds one f32.
  void step_unless(const Tensor& peak);
  /// Does that by calling `update`, instead of the fused kernel.
  void update_unless(const Tensor& peak);

  std::string name_;
  std::vector<detail::ParameterGroup> groups_;
  /// The fused kernel's blocks share a counter. There is one for each GPU that the optimizer has stepped on.
  std::vector<Tensor> finished_blocks_;
  detail::Lifetime lifetime_;
};

namespace detail {

/// The base of the built-in optimizers, which update all their parameters in one kernel. The type of the options
/// selects the kernel's rule.
template <class O, class V>
class FusedOptimizer : public Optimizer {
 public:
  using Options = O;
  using Overrides = V;

  FusedOptimizer(const std::vector<Tensor>& parameters, const Options& options);
  explicit FusedOptimizer(const std::vector<Tensor>& parameters) : FusedOptimizer(parameters, Options()) {}

  void add_param_group(const std::vector<Tensor>& parameters, const Overrides& overrides);
  void add_param_group(const std::vector<Tensor>& parameters, VariableOf<Options> auto&& options) {
    add_group(parameters, options);
  }

 private:
  /// The kernel never calls this, so an override would have no effect.
  void update(const Update& /*update*/) final {}
  void add_group(const std::vector<Tensor>& parameters, const Options& options);
};

extern template class FusedOptimizer<SGDOptions, SGDOverrides>;
extern template class FusedOptimizer<AdamOptions, AdamOverrides>;
extern template class FusedOptimizer<AdamWOptions, AdamOverrides>;
extern template class FusedOptimizer<RMSpropOptions, RMSpropOverrides>;

}  // namespace detail

// Each of these is made from the parameters and, optionally, its `Options`. The formulas are PyTorch's.

struct SGD : detail::FusedOptimizer<SGDOptions, SGDOverrides> {
  using FusedOptimizer::FusedOptimizer;
};

struct Adam : detail::FusedOptimizer<AdamOptions, AdamOverrides> {
  using FusedOptimizer::FusedOptimizer;
};

/// Adam with decoupled weight decay, which shrinks the weight itself and stays out of the moments.
struct AdamW : detail::FusedOptimizer<AdamWOptions, AdamOverrides> {
  using FusedOptimizer::FusedOptimizer;
};

struct RMSprop : detail::FusedOptimizer<RMSpropOptions, RMSpropOverrides> {
  using FusedOptimizer::FusedOptimizer;
};

}  // namespace argand
