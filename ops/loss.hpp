#pragma once

#include <argand/tensor/tensor.hpp>

#include <cstdint>

// These are the loss functions. A loss is always real, and is f32 for 16-bit inputs.
namespace argand {

/// Says whether a loss returns the mean of its values, their sum, or the values themselves.
enum class Reduction : std::uint8_t { mean, sum, none };

struct LossOptions {
  Reduction reduction = Reduction::mean;
};

/// Computes the squared error |input - target|^2 of two tensors of one shape. The mean counts a complex element once,
/// not once for each part.
Tensor mse_loss(const Tensor& input, const Tensor& target, const LossOptions& options = {});
/// Computes the absolute error |input - target|.
Tensor l1_loss(const Tensor& input, const Tensor& target, const LossOptions& options = {});

struct HuberOptions {
  Reduction reduction = Reduction::mean;
  double delta = 1;
};

/// Computes the Huber loss of d = |input - target|, which is d^2 / 2 below delta, and delta (d - delta / 2) from there
/// on.
Tensor huber_loss(const Tensor& input, const Tensor& target, const HuberOptions& options = {});

// The two relative losses give one value for each sample of [N, ...], from Euclidean norms over its other dimensions; a
// tensor of fewer than two dimensions is one sample. A sample without error gives 0. Any other whose target is zero
// gives infinity, unless `eps` is positive.

struct RelativeLossOptions {
  Reduction reduction = Reduction::mean;
  /// This is added to the denominator.
  double eps = 0;
};

/// Computes the normalized mean squared error |input - target|^2 / |target|^2, as a ratio and not in decibels.
Tensor nmse_loss(const Tensor& input, const Tensor& target, const RelativeLossOptions& options = {});
/// Computes the relative error |input - target| / |target|.
Tensor relative_l2_loss(const Tensor& input, const Tensor& target, const RelativeLossOptions& options = {});

struct SISNROptions {
  Reduction reduction = Reduction::mean;
  /// Whether to subtract each signal's mean first.
  bool zero_mean = true;
  /// This share of the input's energy is added to both energies, which holds the default result within 80 dB of 0.
  double eps = 1e-8;
};

/// Computes minus the scale-invariant signal-to-noise ratio (SI-SNR) in dB, for each signal along the last dimension.
/// That is 10 log10(|input - s|^2 / |s|^2), where s is the real or complex multiple of the target that is nearest to
/// the input. If either signal is silent, the result is the largest that `eps` allows, and the gradient is 0.
Tensor si_snr_loss(const Tensor& input, const Tensor& target, const SISNROptions& options = {});

struct CrossEntropyOptions {
  /// An optional weight for each class, [C].
  Tensor weight{};
  /// Targets with this label add nothing to the loss.
  int64_t ignore_index = -100;
  Reduction reduction = Reduction::mean;
  /// The share of the uniform distribution that is mixed into the target.
  double label_smoothing = 0;
};

/// Computes the cross-entropy of real logits [N, C, ...] or [C]. The target holds either integer labels [N, ...] or
/// probabilities in the shape of the logits.
Tensor cross_entropy(const Tensor& logits, const Tensor& target, const CrossEntropyOptions& options = {});

}  // namespace argand
