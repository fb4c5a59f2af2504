#include <argand/optim/optimizer.hpp>
#include <argand/optim/parameter_state.hpp>
#include <argand/tensor/autograd.hpp>

#include <cmath>
#include <unordered_set>

namespace argand {

using namespace detail;
using kernels::Formula;

namespace {

void require_non_negative(std::string_view op, std::string_view name, double value) {
  if (!(value >= 0) || std::isinf(value)) fail(op, "{} must be finite and not negative, but is {}", name, value);
}

void require_fraction(std::string_view op, std::string_view name, double value) {
  if (!(value >= 0 && value < 1)) fail(op, "{} must lie in [0, 1), but is {}", name, value);
}

}  // namespace

Optimizer::Optimizer(const char* name, const std::vector<Tensor>& parameters, double lr, double momentum)
    : name_(name) {
  if (parameters.empty()) fail(name, "there are no parameters to train");
  std::unordered_set<const TensorImpl*> seen;
  for (const Tensor& parameter : parameters) {
    const TensorImpl& impl = impl_of(name, parameter);
    require_floating(name, impl.view.dtype);
    if (impl.node) {
      fail<GradientError>(name, "a parameter of shape {} is not a leaf; use detach().requires_grad_()",
                          impl.view.shape);
    }
    if (seen.insert(&impl).second) states_.emplace_back(parameter);
  }
  set_lr(lr);
  set_momentum(momentum);
}

Optimizer::Optimizer(Optimizer&&) noexcept = default;
Optimizer& Optimizer::operator=(Optimizer&&) noexcept = default;
Optimizer::~Optimizer() = default;

void Optimizer::step() {
  const NoGrad no_grad;
  for (ParameterState& state : states_) {
    if (!state.parameter.grad().defined()) continue;
    state.refresh();
    update(state);
  }
}

void Optimizer::zero_grad() {
  for (const ParameterState& state : states_) state.parameter.set_grad({});
}

void Optimizer::set_lr(double lr) {
  require_non_negative(name_, "the learning rate", lr);
  lr_ = lr;
}

void Optimizer::set_momentum(double momentum) {
  require_fraction(name_, "the momentum or first beta", momentum);
  momentum_ = momentum;
}

SGD::SGD(const std::vector<Tensor>& parameters, const Options& options)
    : Optimizer("SGD", parameters, options.lr, options.momentum), options_(options) {
  require_fraction("SGD", "dampening", options.dampening);
  require_non_negative("SGD", "weight_decay", options.weight_decay);
  if (options.nesterov && (options.momentum == 0 || options.dampening != 0)) {
    fail("SGD", "nesterov needs momentum and no dampening, but they are {} and {}", options.momentum,
         options.dampening);
  }
}

void SGD::update(ParameterState& state) const {
  if (momentum() == 0) return state.apply(Formula::SgdStep, {lr(), options_.weight_decay}, 0);
  // The first gradient starts the velocity undamped.
  const double share = state.moments.empty() ? 1 : 1 - options_.dampening;
  if (state.moments.empty()) state.add_moment(true);
  state.apply(Formula::MomentumStep, {lr(), options_.weight_decay, momentum(), share, options_.nesterov ? 1.0 : 0.0},
              1);
}

Adam::Adam(const std::vector<Tensor>& parameters, const Options& options)
    : Optimizer("Adam", parameters, options.lr, options.betas[0]), options_(options) {
  require_fraction("Adam", "the second beta", options.betas[1]);
  require_non_negative("Adam", "eps", options.eps);
  require_non_negative("Adam", "weight_decay", options.weight_decay);
}

void Adam::update(ParameterState& state) const {
  if (state.moments.empty()) state.add_moment(true);
  if (state.moments.size() == 1) state.add_moment(options_.second_moment == SecondMoment::part_by_part);
  const double beta1 = momentum();
  const double beta2 = options_.betas[1];
  const auto step = static_cast<double>(state.steps + 1);
  state.apply(Formula::AdamStep,
              {lr() / (1 - std::pow(beta1, step)), options_.weight_decay, 1 - beta1, 1 - beta2,
               1 / std::sqrt(1 - std::pow(beta2, step)), options_.eps},
              2);
}

}  // namespace argand
