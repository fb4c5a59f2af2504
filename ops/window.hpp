#pragma once

#include <argand/tensor/tensor.hpp>

// Window functions, computed in double precision and rounded once. A window of length 1 is 1.
namespace argand {

struct WindowOptions {
  /// A periodic window, as an STFT wants it, is the symmetric one of one more sample without its last.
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
  double beta = 12;
  DType dtype = f32;
  Device device{};
};

Tensor kaiser_window(int64_t length, const KaiserWindowOptions& options = {});

// A length is an integer.
void hann_window(detail::NotInteger auto length, const WindowOptions& options = {}) = delete;
void hamming_window(detail::NotInteger auto length, const WindowOptions& options = {}) = delete;
void blackman_window(detail::NotInteger auto length, const WindowOptions& options = {}) = delete;
void bartlett_window(detail::NotInteger auto length, const WindowOptions& options = {}) = delete;
void kaiser_window(detail::NotInteger auto length, const KaiserWindowOptions& options = {}) = delete;

}  // namespace argand
