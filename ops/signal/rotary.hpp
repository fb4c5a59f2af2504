#pragma once

#include <argand/tensor/tensor.hpp>

namespace argand {

struct RotaryOptions {
  detail::ByName by_name{};
  /// Of F complex features, feature j turns by base^(-j / F) radians for each position.
  double base = 10000;
  /// The position of the first entry.
  int64_t offset = 0;
};

/// Rotary position embedding of [..., L, E]: complex features at position m are multiplied by exp(i m theta). Real
/// features are taken in adjacent pairs.
Tensor rotary_embedding(const Tensor& x, const RotaryOptions& options = {});

}  // namespace argand
