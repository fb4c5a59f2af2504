#pragma once

#include <argand/tensor/tensor.hpp>

// Pooling of x [N, C, ...] or [C, ...]. The result keeps the input's dtype and memory order.
namespace argand {

struct AvgPoolOptions {
  /// The kernel size if empty.
  Dims stride{};
  /// At each end, and at most half the kernel size.
  Dims padding = 0;
  bool ceil_mode = false;
  bool count_include_pad = true;
};

Tensor avg_pool1d(const Tensor& x, const Dims& kernel_size, const AvgPoolOptions& options = {});
Tensor avg_pool2d(const Tensor& x, const Dims& kernel_size, const AvgPoolOptions& options = {});
Tensor avg_pool3d(const Tensor& x, const Dims& kernel_size, const AvgPoolOptions& options = {});

Tensor adaptive_avg_pool1d(const Tensor& x, const Dims& output_size);
Tensor adaptive_avg_pool2d(const Tensor& x, const Dims& output_size);
Tensor adaptive_avg_pool3d(const Tensor& x, const Dims& output_size);

// Of complex values, max pooling returns the one of largest modulus, exactly. NaN wins, and the first wins a tie.

struct MaxPoolOptions {
  /// The kernel size if empty.
  Dims stride{};
  /// At each end, and at most half the kernel size.
  Dims padding = 0;
  Dims dilation = 1;
  bool ceil_mode = false;
  /// Pools the real and the imaginary plane separately instead.
  bool part_by_part = false;
};

Tensor max_pool1d(const Tensor& x, const Dims& kernel_size, const MaxPoolOptions& options = {});
Tensor max_pool2d(const Tensor& x, const Dims& kernel_size, const MaxPoolOptions& options = {});
Tensor max_pool3d(const Tensor& x, const Dims& kernel_size, const MaxPoolOptions& options = {});

struct AdaptiveMaxPoolOptions {
  bool part_by_part = false;
};

Tensor adaptive_max_pool1d(const Tensor& x, const Dims& output_size, const AdaptiveMaxPoolOptions& options = {});
Tensor adaptive_max_pool2d(const Tensor& x, const Dims& output_size, const AdaptiveMaxPoolOptions& options = {});
Tensor adaptive_max_pool3d(const Tensor& x, const Dims& output_size, const AdaptiveMaxPoolOptions& options = {});

}  // namespace argand
