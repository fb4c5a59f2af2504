#pragma once

#include <argand/tensor/tensor.hpp>

#include <vector>

// Neither function waits for the device. Both skip parameters without a gradient, and leave a 16-bit parameter with a
// 32-bit gradient. With a GradScaler, call its `unscale_` first.
namespace argand {

struct ClipGradNormOptions {
  detail::ByName by_name{};
  /// Any positive p, or infinity. Complex elements count by their modulus.
  double norm_type = 2;
};

/// Scales the gradients by one factor, so that the norm of all their elements is at most `max_norm`.
/// Returns that norm as it was: one f32, or f64 if any gradient has 64 bits, on the gradients' device. It is infinite
/// if it is too large for that dtype, but finite gradients are scaled correctly even then.
Tensor clip_grad_norm_(const std::vector<Tensor>& parameters, double max_norm, const ClipGradNormOptions& options = {});

/// Limits the modulus of each element of the gradients, and keeps its sign or phase.
void clip_grad_value_(const std::vector<Tensor>& parameters, double clip_value);

}  // namespace argand
