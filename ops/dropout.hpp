#pragma once

#include <argand/tensor/random.hpp>
#include <argand/tensor/tensor.hpp>

// Dropout sets values to zero with probability `p`, and multiplies the others by 1 / (1 - p). The two parts of a
// complex element are dropped together. The mask depends only on the generator and the shape, and not on the dtype, the
// device or the memory order.
namespace argand {

struct DropoutOptions {
  /// If false, the input itself is returned.
  bool training = true;
  Generator generator = default_generator();
};

/// Drops single elements.
Tensor dropout(const Tensor& x, double p = 0.5, const DropoutOptions& options = {});

// These drop whole channels of [N, C, ...] or [C, ...].
Tensor dropout1d(const Tensor& x, double p = 0.5, const DropoutOptions& options = {});
Tensor dropout2d(const Tensor& x, double p = 0.5, const DropoutOptions& options = {});
Tensor dropout3d(const Tensor& x, double p = 0.5, const DropoutOptions& options = {});

// The second argument is the probability; `training` is an option.
void dropout(const Tensor& x, std::same_as<bool> auto p, const DropoutOptions& options = {}) = delete;
void dropout1d(const Tensor& x, std::same_as<bool> auto p, const DropoutOptions& options = {}) = delete;
void dropout2d(const Tensor& x, std::same_as<bool> auto p, const DropoutOptions& options = {}) = delete;
void dropout3d(const Tensor& x, std::same_as<bool> auto p, const DropoutOptions& options = {}) = delete;

}  // namespace argand
