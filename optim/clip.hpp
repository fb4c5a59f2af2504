#pragma once

#include <argand/tensor/tensor.hpp>

#include <vector>

// Gradient clipping. Both functions skip parameters without a gradient, and neither waits for the device. They leave a
// 16-bit parameter with a 32-bit gradient. With a GradScaler, call its `unscale_` first.
namespace argand {

struct ClipGradNormOptions {
  detail::ByName by_name{};
  /// The p of the p-norm, which is positive or infinite. Complex elements count by their modulus.
  double norm_type = 2;
};

/// Scales the gradients by one factor, so that the norm of all their elements is at most `max_norm`.
/// Returns the norm that they had: one f32, or f64 if any gradient has 64 bits, on the gradients' device. It is
/// infinite if it is too large for that dtype, but finite gradients are scaled correctly even then.
Tensor clip_grad_norm_(const std::vector<Tensor>& parameters, double max_norm, const ClipGradNormOptions& options = {});

/// Limits the modulus of each element of the gradients, and keeps its sign or phase.
void clip_grad_value_(const std::vector<Tensor>& parameters, double clip_value);

}  // namespace argand
