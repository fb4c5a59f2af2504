#pragma once

#include <argand/tensor/tensor.hpp>

#include <optional>

// These functions normalise their input to weight (x - mean) / sqrt(variance + eps) + bias, where the variance is the
// mean of |x - mean|^2. Any mix of real and complex input, weight and bias works. Statistics have 32 bits or more, and
// the result keeps the input's memory order.
namespace argand {

struct BatchNormOptions {
  /// The weight is [C]. With whitening it may also be real [C, 2, 2], which gives each channel a matrix that acts on
  /// (Re, Im).
  Tensor weight{};
  Tensor bias{};
  /// If true, the batch's own statistics are used, and update the running ones. If false, the running ones are used.
  bool training = false;
  /// The batch's share in the new running statistics.
  double momentum = 0.1;
  double eps = 1e-5;
  /// If true, complex values are whitened: multiplied by V^(-1/2), where V is the 2x2 covariance of (Re, Im) plus
  /// eps I. If false, they are divided by the root of their variance. Real values ignore it.
  bool whiten = true;
};

/// Normalises each channel of x [N, C, ...] over the batch and all positions. `running_mean` is [C]. `running_var` is
/// real: [C], or with whitening the covariances [C, 2, 2]. In training, both may be undefined.
Tensor batch_norm(const Tensor& x, const Tensor& running_mean, const Tensor& running_var,
                  const BatchNormOptions& options = {});

struct InstanceNormOptions {
  // Each of these tensors is [C]. The running statistics follow the average over the samples.
  Tensor running_mean{};
  Tensor running_var{};
  Tensor weight{};
  Tensor bias{};
  /// If false, the running statistics are used instead of updated.
  bool use_input_stats = true;
  double momentum = 0.1;
  double eps = 1e-5;
};

/// Normalises each channel of each sample of x [N, C, ...] over its positions.
Tensor instance_norm(const Tensor& x, const InstanceNormOptions& options = {});

struct GroupNormOptions {
  // The weight and the bias are [C].
  Tensor weight{};
  Tensor bias{};
  double eps = 1e-5;
};

/// Splits the channels of x [N, C, ...] into groups of consecutive ones, and normalises each group of each sample.
Tensor group_norm(const Tensor& x, int64_t num_groups, const GroupNormOptions& options = {});
void group_norm(const Tensor& x, detail::NotInteger auto num_groups, const GroupNormOptions& options = {}) = delete;

struct LayerNormOptions {
  // The weight and the bias have the shape `normalized_shape`.
  Tensor weight{};
  Tensor bias{};
  double eps = 1e-5;
};

/// Normalises x over its last dimensions, which must have the sizes `normalized_shape`.
Tensor layer_norm(const Tensor& x, const Dims& normalized_shape, const LayerNormOptions& options = {});

struct RMSNormOptions {
  Tensor weight{};
  /// The default is the machine epsilon of the arithmetic type: 2^-23, or 2^-52 for 64 bits.
  std::optional<double> eps{};
};

/// Computes weight x / sqrt(mean |x|^2 + eps), with the mean over the same dimensions as in `layer_norm`.
Tensor rms_norm(const Tensor& x, const Dims& normalized_shape, const RMSNormOptions& options = {});

}  // namespace argand
