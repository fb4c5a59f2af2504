#include <argand/ops/arithmetic.hpp>
#include <argand/ops/compare.hpp>
#include <argand/ops/detail/batch_norm_state.hpp>
#include <argand/ops/norm.hpp>
#include <argand/tensor/creation.hpp>

#include <numbers>

namespace argand::detail {
namespace {

/// `count` real 2x2 matrices with this diagonal.
Tensor diagonals(int64_t count, double value, DType dtype, Device device) {
  const DType real = real_dtype(dtype);
  return empty({count, 2, 2}, real, device).copy_(tensor({value, 0.0, 0.0, value}, {2, 2}).to(real));
}

}  // namespace

Tensor initial_norm_weight(int64_t channels, bool whitens, DType dtype, Device device) {
  return whitens ? diagonals(channels, std::numbers::sqrt2 / 2, dtype, device) : ones({channels}, dtype, device);
}

Tensor initial_running_var(int64_t channels, bool whitens, DType dtype, Device device) {
  return whitens ? diagonals(channels, 1, dtype, device) : ones({channels}, dtype, device);
}

Tensor tracked_batch_norm(const Tensor& x, const Tensor& running_mean, const Tensor& running_var,
                          const Tensor& num_batches_tracked, const TrackedBatchNormOptions& options) {
  const bool counts = options.training && num_batches_tracked.defined();
  // A plain average goes through copies, since its momentum depends on the count, which stays on the device.
  const bool averages = counts && !options.momentum && running_mean.defined() && running_var.defined();
  const Tensor mean = averages ? running_mean.clone() : running_mean;
  const Tensor var = averages ? running_var.clone() : running_var;
  Tensor y = batch_norm(x, mean, var,
                        {.weight = options.weight,
                         .bias = options.bias,
                         .training = options.training || !running_mean.defined(),
                         .momentum = options.momentum.value_or(averages ? 1 : 0),
                         .eps = options.eps,
                         .whiten = options.whiten});
  if (counts) num_batches_tracked.copy_(num_batches_tracked + 1);
  if (averages) {
    // The first batch replaces the initial values. Subtracting a variance of 1 would lose a small one's digits.
    const Tensor is_first = num_batches_tracked == 1;
    const auto average_into = [&](const Tensor& running, const Tensor& batch) {
      running.copy_(where(is_first, batch, running + (batch - running) / num_batches_tracked));
    };
    average_into(running_mean, mean);
    average_into(running_var, var);
  }
  return y;
}

}  // namespace argand::detail
