#pragma once

#include <cstdint>

namespace argand {

/// The accuracy that a convolution or a matrix product must reach, which limits the algorithms that it may use.
enum class Accuracy : std::uint8_t {
  /// The error is small against the largest values nearby. FFT convolution (overlap-save) and Gauss's 3M complex
  /// multiplication run without a check.
  normwise,
  /// The error is small against each element's own sum of |x||w|. The fast methods run with a check, and direct sums
  /// replace the results that they may have spoilt.
  checked,
  /// The error has the same bound, but only direct sums run. An output then depends on no input outside its window, not
  /// even in its last bit.
  elementwise,
};

}  // namespace argand
