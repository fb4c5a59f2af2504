#pragma once

#include <argand/tensor/tensor.hpp>

#include <cstdint>
#include <string_view>

namespace argand {

/// Says which values padding adds. The examples pad 1 2 3 4 by two at each end.
enum class PadMode : std::uint8_t {
  zeros,      ///< 0 0 | 1 2 3 4 | 0 0
  reflect,    ///< 3 2 | 1 2 3 4 | 3 2
  replicate,  ///< 1 1 | 1 2 3 4 | 4 4
  circular,   ///< 3 4 | 1 2 3 4 | 1 2
};

std::string_view to_string(PadMode mode);

struct PadOptions {
  PadMode mode = PadMode::zeros;
  /// The constant that `PadMode::zeros` pads with in place of 0.
  Scalar value{};
};

/// Pads the last dimensions of `x`. `amounts` holds (before, after) for the last dimension, then for the one before it,
/// and so on. Negative amounts crop.
Tensor pad(const Tensor& x, const Shape& amounts, const PadOptions& options = {});

}  // namespace argand
