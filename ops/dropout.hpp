#pragma once

#include <argand/tensor/random.hpp>
#include <argand/tensor/tensor.hpp>

// Each drops with probability `p`, and multiplies what is left by 1 / (1 - p). A complex element is dropped whole.
// The mask depends on the generator and the shape alone: not on the dtype, the device or the memory order.
namespace argand {

struct DropoutOptions {
  /// If false, the input itself is returned.
  bool training = true;
  Generator generator = default_generator();
};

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
