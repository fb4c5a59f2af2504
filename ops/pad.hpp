#pragma once

#include <argand/tensor/tensor.hpp>

#include <cstdint>
#include <string_view>

namespace argand {

/// What lies beyond the ends of 1 2 3 4.
enum class PadMode : std::uint8_t {
  zeros,      ///< 0 0 | 1 2 3 4 | 0 0
  reflect,    ///< 3 2 | 1 2 3 4 | 3 2
  replicate,  ///< 1 1 | 1 2 3 4 | 4 4
  circular,   ///< 3 4 | 1 2 3 4 | 1 2
};

std::string_view to_string(PadMode mode);

struct PadOptions {
  PadMode mode = PadMode::zeros;
  /// Takes the place of the zeros.
  Scalar value{};
};

/// `amounts` holds (before, after) for the last dimension, then for the one before it, and so on. Negative ones crop.
Tensor pad(const Tensor& x, const Shape& amounts, const PadOptions& options = {});

}  // namespace argand
