#pragma once

#include <argand/tensor/tensor.hpp>

#include <optional>

// How a batch norm layer's state starts and how each call changes it, for the C++ layers and the Python ones.
namespace argand::detail {

/// Ones [C], or for whitening the real matrices I / sqrt(2) as [C, 2, 2], which give the result a variance of 1.
Tensor initial_norm_weight(int64_t channels, bool whitens, DType dtype, Device device);
/// Ones [C], or for whitening the identity matrices [C, 2, 2]. The dtype is real.
Tensor initial_running_var(int64_t channels, bool whitens, DType dtype, Device device);

/// These mean what they do in BatchNormOptions.
struct TrackedBatchNormOptions {
  Tensor weight{};
  Tensor bias{};
  bool training = false;
  /// If it is not set, the running statistics are the plain average over all the batches that were counted.
  std::optional<double> momentum = 0.1;
  double eps = 1e-5;
  bool whiten = true;
};

/// `batch_norm` as a layer applies it. In training it also counts the batch, and without running statistics it always
/// uses the batch's own. Any of the three buffers may be undefined.
Tensor tracked_batch_norm(const Tensor& x, const Tensor& running_mean, const Tensor& running_var,
                          const Tensor& num_batches_tracked, const TrackedBatchNormOptions& options);

}  // namespace argand::detail
