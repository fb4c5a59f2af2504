#include <argand/core/precision.hpp>
#include <argand/ops/arithmetic.hpp>
#include <argand/ops/compare.hpp>
#include <argand/ops/join.hpp>
#include <argand/ops/reduction.hpp>
#include <argand/optim/grad_scaler.hpp>
#include <argand/optim/gradients.hpp>
#include <argand/tensor/creation.hpp>

#include <cmath>

namespace argand {

using namespace detail;

namespace {

constexpr double least_scale = std::numeric_limits<float>::min();
constexpr double most_scale = std::numeric_limits<float>::max();

Tensor is_not_finite(const Tensor& size) { return logical_not(size < INFINITY); }

/// NaN wins.
Tensor larger(const Tensor& a, const Tensor& b) { return max(stack({a, b})); }

}  // namespace

GradScaler::GradScaler(const Options& options) : options_(options) {
  constexpr std::string_view op = "GradScaler";
  if (!(options.init_scale >= least_scale && options.init_scale <= most_scale)) {
    fail(op, "init_scale must be a positive number in the range of f32, but is {}", options.init_scale);
  }
  if (!(options.growth_factor > 1) || std::isinf(options.growth_factor)) {
    fail(op, "growth_factor must be finite and above 1, but is {}", options.growth_factor);
  }
  if (!(options.backoff_factor > 0 && options.backoff_factor < 1)) {
    fail(op, "backoff_factor must lie in (0, 1), but is {}", options.backoff_factor);
  }
  if (options.growth_interval < 1) fail(op, "growth_interval must be positive, but is {}", options.growth_interval);
}

Tensor GradScaler::scale(const Tensor& loss) {
  const View& view = view_of("GradScaler::scale", loss);
  require_floating("GradScaler::scale", view.dtype);
  if (!options_.enabled) return loss;
  if (!scale_.defined()) {
    growth_tracker_ = zeros({}, i64, view.device);
    scale_ = full({}, options_.init_scale, f32, view.device);
  }
  // The state follows a model that has moved.
  scale_ = scale_.to(view.device);
  return loss.to(widened(view.dtype)) * scale_;
}

GradScaler::Check* GradScaler::check_of(const Optimizer& optimizer) {
  const auto found = std::ranges::find(checks_, &optimizer, &Check::optimizer);
  return found != checks_.end() ? &*found : nullptr;
}

bool GradScaler::unscale(const char* op, const std::vector<Tensor>& parameters) {
  if (!scale_.defined()) fail<GradientError>(op, "no loss has been scaled; call scale(loss).backward() first");
  std::vector<Tensor> scaled = with_gradients(op, parameters);
  require_one_device(op, scaled);
  std::erase_if(scaled, [&](const Tensor& parameter) {
    const std::shared_ptr<TensorImpl>& impl = TensorImpl::of(parameter);
    const auto found = unscaled_.find(impl);
    if (found == unscaled_.end()) return false;
    if (found->second != impl->grad_additions && found->second > impl->grad_origin) {
      fail<GradientError>(op,
                          "backward() has added a scaled gradient to an unscaled one (shape {}); accumulate before "
                          "unscale_() and step(), or call zero_grad() in between",
                          parameter.shape());
    }
    return found->second == impl->grad_additions;
  });
  for (const Tensor& parameter : scaled) {
    // Noted at once, so that a call that runs out of memory can be repeated without dividing twice.
    int64_t& additions = unscaled_.try_emplace(TensorImpl::of(parameter), -1).first->second;
    transform_gradient(parameter, kernels::Formula::Divide, scale_.to(parameter.device()));
    additions = TensorImpl::of(parameter)->grad_additions;
  }
  for (const Tensor& parameter : parameters)
    unscaled_[TensorImpl::of(parameter)] = TensorImpl::of(parameter)->grad_additions;
  return !scaled.empty();
}

// After the division, which overflows if the scale is small enough.
Tensor GradScaler::largest_part(const std::vector<Tensor>& parameters) const {
  const std::vector<Tensor> trained = with_gradients("GradScaler", parameters);
  if (trained.empty()) return zeros({}, f32, scale_.device());
  return gradient_norm(trained, kernels::Norm::largest_part)[0];
}

void GradScaler::unscale_(Optimizer& optimizer) {
  constexpr const char* op = "GradScaler::unscale_";
  if (!options_.enabled) return;
  if (const Check* check = check_of(optimizer)) {
    fail<GradientError>(op, "{} has already been called for this optimizer; call update() to end the iteration",
                        check->stepped ? "step()" : "unscale_()");
  }
  const std::vector<Tensor> parameters = optimizer.parameters();
  unscale(op, parameters);
  checks_.push_back({&optimizer, largest_part(parameters)});
}

void GradScaler::step(Optimizer& optimizer) {
  constexpr const char* op = "GradScaler::step";
  if (!options_.enabled) return optimizer.step();
  Check* check = check_of(optimizer);
  if (check != nullptr && check->stepped) {
    fail<GradientError>(op, "step() has already been called for this optimizer; call update() to end the iteration");
  }
  const std::vector<Tensor> parameters = optimizer.parameters();
  const bool has_new_gradients = unscale(op, parameters);
  if (check == nullptr) {
    check = &checks_.emplace_back(Check{&optimizer, largest_part(parameters)});
  } else if (has_new_gradients) {
    check->largest = larger(check->largest, largest_part(parameters));
  }
  for (const Tensor& parameter : parameters) {
    if (parameter.grad().defined()) require_same_device(op, view_of(check->largest), view_of(parameter));
  }
  optimizer.step_unless(is_not_finite(check->largest));
  check->stepped = true;
}

void GradScaler::update() {
  if (!options_.enabled) return;
  if (checks_.empty()) {
    fail<GradientError>("GradScaler::update", "no gradients were checked in this iteration; call step() first");
  }
  const Device device = scale_.device();
  Tensor largest;
  for (const Check& check : checks_) {
    largest = largest.defined() ? larger(largest, check.largest.to(device)) : check.largest.to(device);
  }
  const Tensor found_inf = is_not_finite(largest);
  const Tensor clean = where(found_inf, 0, growth_tracker_.to(device) + 1);
  // A bad batch lowers the scale as an overflow does, and if such batches came more often than the scale grows, it
  // would sink until every gradient underflowed. So the smaller the scaled gradients are, the sooner it climbs back.
  // The loss is not consulted, because data-parallel ranks share only their gradients and must agree on the scale.
  const Tensor recovers =
      logical_and(scale_ * options_.growth_factor <= options_.init_scale, clean >= largest * scale_);
  const Tensor grows = logical_or(clean >= options_.growth_interval, recovers);
  const Tensor wanted = scale_ * where(found_inf, options_.backoff_factor, where(grows, options_.growth_factor, 1.0));
  Tensor next_scale = where(clamp(wanted, least_scale, most_scale) == wanted, wanted, scale_);
  growth_tracker_ = where(grows, 0, clean);
  scale_ = std::move(next_scale);
  checks_.clear();
  unscaled_.clear();
}

double GradScaler::get_scale() const {
  if (!options_.enabled) return 1;
  return scale_.defined() ? scale_.item<double>() : options_.init_scale;
}

}  // namespace argand
