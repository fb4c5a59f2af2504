#pragma once

#include <argand/kernels/total_norm.hpp>

// This is the contract of gradient clipping and loss scaling, which treat all gradients at once, and of the update of
// the loss scale itself.
namespace argand::kernels {

enum class Rescaling : std::uint8_t { unscale, clip_to_norm, clip_to_value };

/// Applies one formula to all the elements of several arrays on one device. If it runs out of memory, no input has
/// changed.
struct RescaleProblem {
  Rescaling kind{};
  /// There is at least one input. All are floating and not empty, and each is dense in an order of its own.
  std::span<const View* const> inputs{};
  /// Each output has its input's layout and widened dtype, and may be that very view. For `unscale`, a null one means
  /// that the input has been divided already, and only counts for the peak.
  std::span<const View* const> outputs{};
  /// `unscale` reads the loss scale here, as one f32. `clip_to_norm` reads a TotalNormProblem's output, and computes in
  /// its precision. Otherwise each array is computed in its output's precision.
  const View* operand = nullptr;
  /// `unscale` raises this one f32 to the `scaled_peak` of the largest part among the quotients.
  const View* peak = nullptr;
  NormLimit norm_limit{};
  /// The limit of `clip_to_value`.
  double largest_modulus = 0;
};

void rescale(const RescaleProblem& problem);

/// These are GradScaler's options.
struct LossScaleRule {
  float init_scale = 0;
  float growth_factor = 0;
  float backoff_factor = 0;
  int64_t growth_interval = 0;
};

/// Ends an iteration of loss scaling, in place.
struct LossScaleProblem {
  LossScaleRule rule;
  /// The loss scale is one f32.
  const View& scale;
  /// The number of iterations since the scale last changed, as one i64.
  const View& clean_iterations;
  /// The peak of each optimizer, as a dense vector of f32. The kernel resets them to 0.
  const View& peaks;
};

void update_loss_scale(const LossScaleProblem& problem);

}  // namespace argand::kernels
