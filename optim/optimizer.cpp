#include <argand/optim/captured_options.hpp>
#include <argand/optim/optimizer.hpp>
#include <argand/optim/optimizer_step.hpp>
#include <argand/tensor/autograd.hpp>

#include <cmath>
#include <unordered_map>

namespace argand {

using namespace detail;
using kernels::StepRule;

namespace {

void require_non_negative(std::string_view op, std::string_view name, double value) {
  if (!(value >= 0) || std::isinf(value)) fail(op, "{} must be finite and not negative, but is {}", name, value);
}

void require_fraction(std::string_view op, std::string_view name, double value) {
  if (!(value >= 0 && value < 1)) fail(op, "{} must lie in [0, 1), but is {}", name, value);
}

void require_valid(std::string_view op, const GroupOptions& options) {
  const bool adam = options.rule == StepRule::adam;
  require_non_negative(op, "the learning rate", options.lr);
  require_fraction(op, adam ? "the first beta" : "the momentum", options.momentum);
  require_fraction(op, adam ? "the second beta" : "alpha", options.smoothing);
  require_fraction(op, "dampening", options.dampening);
  require_non_negative(op, "eps", options.eps);
  require_non_negative(op, "weight_decay", options.weight_decay);
}

void change(std::string_view op, GroupOptions& options, double GroupOptions::* field, double value) {
  GroupOptions changed = options;
  changed.*field = value;
  require_valid(op, changed);
  options = changed;
}

/// Each built-in optimizer has a name, and a rule that its options complete.
struct Method {
  const char* name;
  GroupOptions rule;
};

Method method_of(const SGDOptions& /*options*/) { return {"SGD", {.rule = StepRule::sgd}}; }
Method method_of(const AdamOptions& /*options*/) { return {"Adam", {.rule = StepRule::adam}}; }
Method method_of(const AdamWOptions& /*options*/) { return {"AdamW", {.rule = StepRule::adam, .decoupled = true}}; }
Method method_of(const RMSpropOptions& /*options*/) { return {"RMSprop", {.rule = StepRule::rmsprop}}; }

/// Applies any optimizer's `Options` or `Overrides` to the options of a group.
template <class Given>
GroupOptions applied(GroupOptions options, const Given& given) {
  const auto take = []<class T>(T& option, const std::optional<std::type_identity_t<T>>& value) {
    option = value.value_or(option);
  };
  take(options.lr, given.lr);
  take(options.weight_decay, given.weight_decay);
  if constexpr (requires { given.momentum; }) take(options.momentum, given.momentum);
  if constexpr (requires { given.dampening; }) take(options.dampening, given.dampening);
  if constexpr (requires { given.nesterov; }) take(options.nesterov, given.nesterov);
  if constexpr (requires { given.alpha; }) take(options.smoothing, given.alpha);
  if constexpr (requires { given.eps; }) take(options.eps, given.eps);
  if constexpr (requires { given.centered; }) take(options.centered, given.centered);
  if constexpr (requires { given.second_moment; }) take(options.second_moment, given.second_moment);
  if constexpr (requires { given.betas; }) {
    std::array betas = {options.momentum, options.smoothing};
    take(betas, given.betas);
    options.momentum = betas[0];
    options.smoothing = betas[1];
  }
  return options;
}

}  // namespace

Optimizer::Optimizer(std::string name) : name_(std::move(name)) {}

Optimizer::Optimizer(std::string name, const std::vector<Tensor>& parameters, const Options& options)
    : Optimizer(std::move(name)) {
  if (name_.empty() || name_.find('.') != std::string::npos) {
    fail("Optimizer", "a name cannot be empty or hold a dot, but is '{}'", name_);
  }
  add(parameters, applied({}, options));
}

Optimizer::Optimizer(Optimizer&&) noexcept = default;
Optimizer& Optimizer::operator=(Optimizer&&) noexcept = default;
Optimizer::~Optimizer() = default;

void Optimizer::add(const std::vector<Tensor>& parameters, const GroupOptions& options) {
  if (options.nesterov && (options.momentum == 0 || options.dampening != 0)) {
    fail(name_, "nesterov needs momentum and no dampening, but they are {} and {}", options.momentum,
         options.dampening);
  }
  if (parameters.empty()) fail(name_, "there are no parameters to train");
  require_valid(name_, options);
  std::unordered_map<const TensorImpl*, std::size_t> group_of;
  for (std::size_t i = 0; i < groups_.size(); ++i) {
    for (const ParameterState& state : groups_[i].states) group_of[TensorImpl::of(state.parameter).get()] = i;
  }
  ParameterGroup group{options, options, {}};
  for (const Tensor& parameter : parameters) {
    const TensorImpl& impl = impl_of(name_, parameter);
    require_floating(name_, impl.view.dtype);
    if (impl.node) {
      fail<GradientError>(name_, "a parameter of shape {} is not a leaf; use detach().requires_grad_()",
                          impl.view.shape);
    }
    const auto [entry, is_new] = group_of.try_emplace(&impl, groups_.size());
    if (entry->second != groups_.size()) {
      fail(name_, "a parameter can be in one group only, but one of shape {} is already in group {}", impl.view.shape,
           entry->second);
    }
    if (is_new) group.states.emplace_back(parameter);
  }
  groups_.push_back(std::move(group));
}

void Optimizer::add_param_group(const std::vector<Tensor>& parameters, const Overrides& overrides) {
  add(parameters, applied(groups_[checked(0)].initial_options, overrides));
}

std::vector<Tensor> Optimizer::parameters() const {
  std::vector<Tensor> all;
  for (const ParameterGroup& group : groups_) {
    for (const ParameterState& state : group.states) all.push_back(state.parameter);
  }
  return all;
}

void Optimizer::step() { step_unless({}); }

void Optimizer::step_unless(const Tensor& peak) {
  const NoGrad no_grad;
  if (groups_.empty()) return;
  const std::optional<StepRule> rule = groups_.front().options.rule;
  if (!rule) return update_unless(peak);
  step_groups({name_, *rule, groups_, finished_blocks_, lifetime_}, peak);
}

void Optimizer::zero_grad() {
  for (const ParameterGroup& group : groups_) {
    for (const ParameterState& state : group.states) state.parameter.set_grad({});
  }
}

int64_t Optimizer::param_group_count() const { return std::ssize(groups_); }

std::size_t Optimizer::checked(int64_t group) const {
  if (group < 0 || group >= param_group_count()) {
    fail(name_, "group {} is out of range for {} parameter groups", group, param_group_count());
  }
  return static_cast<std::size_t>(group);
}

double Optimizer::lr(int64_t group) const { return groups_[checked(group)].options.lr; }
double Optimizer::momentum(int64_t group) const { return groups_[checked(group)].options.momentum; }

void Optimizer::set_lr(double lr, int64_t group) {
  note_unscheduled_change("set_lr");
  change(name_, groups_[checked(group)].options, &GroupOptions::lr, lr);
  groups_[checked(group)].scheduling = {};
}

void Optimizer::set_momentum(double momentum, int64_t group) {
  note_unscheduled_change("set_momentum");
  change(name_, groups_[checked(group)].options, &GroupOptions::momentum, momentum);
}

void Optimizer::set_lr(double lr) {
  for (int64_t group = 0; group < param_group_count(); ++group) set_lr(lr, group);
}

void Optimizer::set_momentum(double momentum) {
  for (int64_t group = 0; group < param_group_count(); ++group) set_momentum(momentum, group);
}

template <class O, class V>
FusedOptimizer<O, V>::FusedOptimizer(const std::vector<Tensor>& parameters, const Options& options)
    : Optimizer(method_of(options).name) {
  add_group(parameters, options);
}

template <class O, class V>
void FusedOptimizer<O, V>::add_param_group(const std::vector<Tensor>& parameters, const Overrides& overrides) {
  add(parameters, applied(groups_[checked(0)].initial_options, overrides));
}

template <class O, class V>
void FusedOptimizer<O, V>::add_group(const std::vector<Tensor>& parameters, const Options& options) {
  add(parameters, applied(method_of(options).rule, options));
}

template class detail::FusedOptimizer<SGDOptions, SGDOverrides>;
template class detail::FusedOptimizer<AdamOptions, AdamOverrides>;
template class detail::FusedOptimizer<AdamWOptions, AdamOverrides>;
template class detail::FusedOptimizer<RMSpropOptions, RMSpropOverrides>;

}  // namespace argand
