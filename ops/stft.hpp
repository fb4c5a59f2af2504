#pragma once

#include <argand/ops/pad.hpp>

#include <optional>

// This is the short-time Fourier transform (STFT), with torch.stft's arguments. The result has the signal's precision,
// whatever the window's, so keep the window in 32 bits for a 16-bit signal.
namespace argand {

struct StftOptions {
  detail::ByName by_name{};
  /// The distance between frames, in samples. The default is n_fft / 4.
  detail::OptionalInteger hop_length{};
  /// The default is the window's length, or n_fft if there is no window. A shorter window is centred in the frame.
  detail::OptionalInteger win_length{};
  /// The default is a rectangular window of ones.
  Tensor window{};
  /// Whether to pad n_fft / 2 samples at each end, so that frame t is centred on sample t x hop_length.
  bool center = true;
  PadMode pad_mode = PadMode::reflect;
  /// Whether to divide the result by sqrt(n_fft).
  bool normalized = false;
  /// Whether to keep only the first n_fft / 2 + 1 bins. The default is true if the signal and the window are real.
  std::optional<bool> onesided{};
};

/// Transforms a signal [..., samples] into complex [..., bins, frames].
Tensor stft(const Tensor& x, int64_t n_fft, const StftOptions& options = {});
void stft(const Tensor& x, detail::NotInteger auto n_fft, const StftOptions& options = {}) = delete;

/// The options that StftOptions also has should be those that made the spectrum.
struct IstftOptions {
  detail::ByName by_name{};
  detail::OptionalInteger hop_length{};
  detail::OptionalInteger win_length{};
  Tensor window{};
  bool center = true;
  bool normalized = false;
  /// Whether the input has only the first n_fft / 2 + 1 bins. The default is true unless it has n_fft bins.
  std::optional<bool> onesided{};
  /// The number of samples to return. Any that the frames do not reach are zero.
  detail::OptionalInteger length{};
  /// Whether to return a complex signal, which needs all n_fft bins. If false, only the first n_fft / 2 + 1 are read.
  bool return_complex = false;
};

/// Computes the least-squares inverse of `stft` by overlap-add, from complex [..., bins, frames] to [..., samples].
/// Throws if the overlapping windows leave a sample without weight, or with too little for the digits of a 16-bit
/// spectrum. To check that, it copies a window on a GPU back to the host, which the layer InverseSpectrogram avoids.
Tensor istft(const Tensor& x, int64_t n_fft, const IstftOptions& options = {});
void istft(const Tensor& x, detail::NotInteger auto n_fft, const IstftOptions& options = {}) = delete;

}  // namespace argand
