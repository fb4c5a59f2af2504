#pragma once

#include <argand/tensor/tensor.hpp>

// These are window functions, each a vector of `length` values. They are computed in double precision and rounded once.
// A window of length 1 is 1.
namespace argand {

struct WindowOptions {
  /// A periodic window, which suits an STFT, is the symmetric window of length + 1 without its last sample.
  bool periodic = true;
  DType dtype = f32;
  Device device{};
};

Tensor hann_window(int64_t length, const WindowOptions& options = {});
Tensor hamming_window(int64_t length, const WindowOptions& options = {});
Tensor blackman_window(int64_t length, const WindowOptions& options = {});
Tensor bartlett_window(int64_t length, const WindowOptions& options = {});

struct KaiserWindowOptions {
  bool periodic = true;
  /// The shape parameter. A larger one lowers the side lobes and widens the main lobe.
  double beta = 12;
  DType dtype = f32;
  Device device{};
};

Tensor kaiser_window(int64_t length, const KaiserWindowOptions& options = {});

// A length must be an integer.
void hann_window(detail::NotInteger auto length, const WindowOptions& options = {}) = delete;
void hamming_window(detail::NotInteger auto length, const WindowOptions& options = {}) = delete;
void blackman_window(detail::NotInteger auto length, const WindowOptions& options = {}) = delete;
void bartlett_window(detail::NotInteger auto length, const WindowOptions& options = {}) = delete;
void kaiser_window(detail::NotInteger auto length, const KaiserWindowOptions& options = {}) = delete;

}  // namespace argand
