#pragma once

#include <argand/ops/signal/rotary.hpp>

#include <string_view>

// The steps of `rotary_embedding`, for layers that turn several tensors by the same angles.
namespace argand::detail {

/// Throws unless the base is positive and finite, and real features come in pairs.
void check_rotary(std::string_view op, int64_t features, DType dtype, double base);

/// The unit factors [length, F] for tensors like `x`, which has F complex features or F pairs of real ones.
Tensor rotary_factors(std::string_view op, const Tensor& x, int64_t length, const RotaryOptions& options);

/// Multiplies [..., L, E] by the first L rows of the factors, and keeps its dtype.
Tensor rotated(const Tensor& x, const Tensor& factors);

}  // namespace argand::detail
