#include <argand/core/precision.hpp>
#include <argand/kernels/copy.hpp>
#include <argand/ops/arithmetic.hpp>
#include <argand/ops/compare.hpp>
#include <argand/ops/join.hpp>
#include <argand/ops/reduction.hpp>
#include <argand/optim/clip.hpp>
#include <argand/optim/gradients.hpp>
#include <argand/tensor/creation.hpp>

#include <algorithm>
#include <cmath>
#include <optional>

namespace argand {

using namespace detail;

namespace {

using kernels::norm_reduction;

/// PyTorch adds 1e-6 to the norm before it divides. That would shrink gradients that are within a small limit.
double epsilon_for(double max_norm) { return 1e-6 * std::min(max_norm, 1.0); }

/// `unit` is `norm_reduction` if the limit is to be compared with the reduced norm, and otherwise 1.
kernels::NormLimit limit_of(double max_norm, double unit) {
  return {unit != 1, max_norm * unit, epsilon_for(max_norm) * unit};
}

GradientBatch batch_of(const std::vector<Tensor>& parameters, bool is_changed) {
  GradientBatch batch;
  for (const Tensor& parameter : parameters) batch.add(parameter, is_changed);
  return batch;
}

/// Returns the norm in the form of a TotalNormProblem's output. With a limit, it also clips.
Tensor measure(const std::vector<Tensor>& parameters, kernels::Norm norm,
               std::optional<kernels::NormLimit> limit = {}) {
  const auto has_64_bits = [](const Tensor& parameter) { return real_dtype(parameter.dtype()) == f64; };
  const DType dtype = std::ranges::any_of(parameters, has_64_bits) ? f64 : f32;
  Tensor norms = allocate("norm", {2}, dtype, parameters.front().device());
  GradientBatch batch = batch_of(parameters, limit.has_value());
  if (batch.inputs().empty()) {
    kernels::fill(view_of(norms), 0);
  } else if (limit) {
    kernels::total_norm({norm, batch.inputs(), view_of(norms), batch.outputs(), *limit});
  } else {
    kernels::total_norm({norm, batch.inputs(), view_of(norms)});
  }
  batch.commit();
  return norms;
}

/// Measures a norm that has no kernel. Large gradients are scaled down first, so that their powers do not overflow.
Tensor composed_norm(const std::vector<Tensor>& parameters, double p) {
  const Tensor largest = measure(parameters, kernels::Norm::largest_part)[0];
  const Tensor factor = where(largest > 0x1p32, norm_reduction, ones_like(largest));
  std::vector<Tensor> norms;
  norms.reserve(parameters.size());
  for (const Tensor& parameter : parameters) {
    norms.push_back(norm(parameter.grad().to(promote_types(parameter.dtype(), factor.dtype())) * factor, {.p = p}));
  }
  const Tensor total = norm(stack(norms), {.p = p});
  return stack({total / factor, total * (norm_reduction / factor)});
}

/// Clips the gradients, and returns the norm that they had.
Tensor clip_to(const std::vector<Tensor>& parameters, double p, const kernels::NormLimit& limit) {
  if (p == 2) return measure(parameters, kernels::Norm::euclidean, limit)[0];
  if (std::isinf(p)) return measure(parameters, kernels::Norm::largest_modulus, limit)[0];
  const Tensor norms = composed_norm(parameters, p);
  batch_of(parameters, true)
      .rescale({.kind = kernels::Rescaling::clip_to_norm, .operand = &view_of(norms), .norm_limit = limit});
  return norms[0];
}

}  // namespace

Tensor clip_grad_norm_(const std::vector<Tensor>& parameters, double max_norm, const ClipGradNormOptions& options) {
  constexpr std::string_view op = "clip_grad_norm_";
  if (!(max_norm >= 0)) fail(op, "max_norm must be 0 or more, but is {}", max_norm);
  if (!(options.norm_type > 0)) fail(op, "norm_type must be positive, but is {}", options.norm_type);
  const std::vector<Tensor> clipped = with_gradients(op, parameters);
  if (clipped.empty()) return zeros({}, f32, parameters.empty() ? Device() : parameters.front().device());
  require_one_device(op, clipped);
  if (max_norm >= 0x1p-40) return clip_to(clipped, options.norm_type, limit_of(max_norm, norm_reduction));
  // Reduced, so small a limit would underflow. Clipping to 2 first leaves a norm that needs no reducing.
  Tensor total = clip_to(clipped, options.norm_type, limit_of(2, norm_reduction));
  clip_to(clipped, options.norm_type, limit_of(max_norm, 1));
  return total;
}

void clip_grad_value_(const std::vector<Tensor>& parameters, double clip_value) {
  constexpr std::string_view op = "clip_grad_value_";
  if (!(clip_value >= 0)) fail(op, "clip_value must be 0 or more, but is {}", clip_value);
  for (std::vector<Tensor> rest = with_gradients(op, parameters); !rest.empty();) {
    const Device device = rest.front().device();
    const auto is_there = [&](const Tensor& parameter) { return parameter.device() == device; };
    GradientBatch batch;
    for (const Tensor& parameter : rest) {
      if (is_there(parameter)) batch.add(parameter, true);
    }
    batch.rescale({.kind = kernels::Rescaling::clip_to_value, .largest_modulus = clip_value});
    std::erase_if(rest, is_there);
  }
}

}  // namespace argand
