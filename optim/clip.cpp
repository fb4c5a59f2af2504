#include <argand/core/precision.hpp>
#include <argand/ops/arithmetic.hpp>
#include <argand/ops/compare.hpp>
#include <argand/ops/join.hpp>
#include <argand/ops/reduction.hpp>
#include <argand/optim/clip.hpp>
#include <argand/optim/gradients.hpp>
#include <argand/tensor/creation.hpp>

#include <cmath>

namespace argand {

using namespace detail;

namespace {

using kernels::norm_reduction;

/// PyTorch adds 1e-6 to the norm before it divides. That would shrink gradients that are within a small limit.
double epsilon_for(double max_norm) { return 1e-6 * std::min(max_norm, 1.0); }

struct TotalNorm {
  Tensor value;
  /// The value times `norm_reduction`, which does not overflow. It may underflow.
  Tensor reduced;
};

TotalNorm total_norm(const std::vector<Tensor>& parameters, double p) {
  if (p == 2 || std::isinf(p)) {
    const Tensor both = gradient_norm(parameters, p == 2 ? kernels::Norm::euclidean : kernels::Norm::largest_modulus);
    return {both[0], where(both[0] < INFINITY, both[0] * norm_reduction, both[1])};
  }
  // Any other norm is taken of gradients that are reduced first if they are large.
  const Tensor largest = gradient_norm(parameters, kernels::Norm::largest_part)[0];
  const Tensor factor = where(largest > 0x1p32, norm_reduction, ones_like(largest));
  std::vector<Tensor> norms;
  norms.reserve(parameters.size());
  for (const Tensor& parameter : parameters) {
    norms.push_back(norm(parameter.grad().to(promote_types(parameter.dtype(), factor.dtype())) * factor, {.p = p}));
  }
  const Tensor total = norm(stack(norms), {.p = p});
  return {total / factor, total * (norm_reduction / factor)};
}

/// `norm` is the gradients' norm times `unit`.
void clip_to(const std::vector<Tensor>& parameters, const Tensor& norm, double max_norm, double unit) {
  for (const Tensor& parameter : parameters) {
    transform_gradient(parameter, kernels::Formula::ClipToNorm, norm, {max_norm * unit, epsilon_for(max_norm) * unit});
  }
}

}  // namespace

Tensor clip_grad_norm_(const std::vector<Tensor>& parameters, double max_norm, const ClipGradNormOptions& options) {
  constexpr std::string_view op = "clip_grad_norm_";
  if (!(max_norm >= 0)) fail(op, "max_norm must be 0 or more, but is {}", max_norm);
  if (!(options.norm_type > 0)) fail(op, "norm_type must be positive, but is {}", options.norm_type);
  const std::vector<Tensor> clipped = with_gradients(op, parameters);
  if (clipped.empty()) return zeros({}, f32, parameters.empty() ? Device() : parameters.front().device());
  require_one_device(op, clipped);
  const TotalNorm total = total_norm(clipped, options.norm_type);
  if (max_norm >= 0x1p-40) {
    clip_to(clipped, total.reduced, max_norm, norm_reduction);
  } else {
    // Reduced, so small a limit would underflow. Clipping to 2 first leaves a norm that needs no reducing.
    clip_to(clipped, total.reduced, 2, norm_reduction);
    clip_to(clipped, total_norm(clipped, options.norm_type).value, max_norm, 1);
  }
  return total.value;
}

void clip_grad_value_(const std::vector<Tensor>& parameters, double clip_value) {
  constexpr std::string_view op = "clip_grad_value_";
  if (!(clip_value >= 0)) fail(op, "clip_value must be 0 or more, but is {}", clip_value);
  for (const Tensor& parameter : with_gradients(op, parameters)) {
    transform_gradient(parameter, kernels::Formula::ClipModulus, {}, {clip_value});
  }
}

}  // namespace argand
