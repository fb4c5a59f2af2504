#pragma once

#include <argand/tensor/tensor.hpp>

#include <optional>

// Normalisation: weight (x - mean) / sqrt(variance + eps) + bias, where the variance is the mean of |x - mean|^2.
// Any mix of real and complex input, weight and bias works. Statistics have 32 bits or more, and the result keeps the
// input's memory order.
namespace argand {

struct BatchNormOptions {
  /// [C]. With whitening, also real [C, 2, 2]: matrices that act on (Re, Im).
  Tensor weight{};
  Tensor bias{};
  /// Whether to normalise by the batch's statistics and update the running ones, rather than to use those.
  bool training = false;
  /// The batch's share in the new running statistics.
  double momentum = 0.1;
  double eps = 1e-5;
  /// Complex values are multiplied by V^(-1/2), where V is the 2x2 covariance of (Re, Im) plus eps I. If false, they
  /// are divided by the root of their variance. Real values ignore it.
  bool whiten = true;
};

/// Over all but the channels of x [N, C, ...]. In training, both running statistics may be undefined.
/// `running_var` is real: [C], or with whitening the covariances [C, 2, 2].
Tensor batch_norm(const Tensor& x, const Tensor& running_mean, const Tensor& running_var,
                  const BatchNormOptions& options = {});

struct InstanceNormOptions {
  // Each is [C]. The running statistics follow the average over the samples.
  Tensor running_mean{};
  Tensor running_var{};
  Tensor weight{};
  Tensor bias{};
  /// If false, the running statistics are used instead of updated.
  bool use_input_stats = true;
  double momentum = 0.1;
  double eps = 1e-5;
};

/// Over each channel of each sample of x [N, C, ...].
Tensor instance_norm(const Tensor& x, const InstanceNormOptions& options = {});

struct GroupNormOptions {
  // Each is [C].
  Tensor weight{};
  Tensor bias{};
  double eps = 1e-5;
};

/// Over each group of consecutive channels of each sample of x [N, C, ...].
Tensor group_norm(const Tensor& x, int64_t num_groups, const GroupNormOptions& options = {});
void group_norm(const Tensor& x, detail::NotInteger auto num_groups, const GroupNormOptions& options = {}) = delete;

struct LayerNormOptions {
  // Each has the normalized shape.
  Tensor weight{};
  Tensor bias{};
  double eps = 1e-5;
};

/// Over the last dimensions, which have the sizes `normalized_shape`.
Tensor layer_norm(const Tensor& x, const Dims& normalized_shape, const LayerNormOptions& options = {});

struct RMSNormOptions {
  Tensor weight{};
  /// If not set, the spacing at 1 of the arithmetic type: 2^-23, or 2^-52 for 64 bits.
  std::optional<double> eps{};
};

/// weight x / sqrt(mean |x|^2 + eps), over the same dimensions as `layer_norm`.
Tensor rms_norm(const Tensor& x, const Dims& normalized_shape, const RMSNormOptions& options = {});

}  // namespace argand
