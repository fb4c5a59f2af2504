#pragma once

#include <cstdint>

namespace argand {

/// What the rounding error of a convolution or a matrix product is small against.
enum class Accuracy : std::uint8_t {
  /// The largest values nearby. Fourier tiles and three-multiplication products run without a check.
  normwise,
  /// Each element's own terms. The fast methods run, and direct sums replace the results that they may have spoilt.
  checked,
  /// The same, by direct sums alone. An output then depends on no input outside its window, not even in its last bit.
  elementwise,
};

}  // namespace argand
