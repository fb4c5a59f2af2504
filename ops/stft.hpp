#pragma once

#include <argand/ops/pad.hpp>

#include <optional>

// The short-time Fourier transform, with torch.stft's arguments. The result has the signal's precision, whatever the
// window's; keep the window in 32 bits for a 16-bit signal.
namespace argand {

struct StftOptions {
  detail::ByName by_name{};
  /// n_fft / 4 by default.
  detail::OptionalInteger hop_length{};
  /// By default the window's length, or n_fft. A shorter window is centred in the frame.
  detail::OptionalInteger win_length{};
  /// All ones by default.
  Tensor window{};
  /// Pads n_fft / 2 at each end, so that frame t is centred on sample t x hop_length.
  bool center = true;
  PadMode pad_mode = PadMode::reflect;
  /// Divides by the root of n_fft.
  bool normalized = false;
  /// Keeps the first n_fft / 2 + 1 bins. The default if the signal and the window are real.
  std::optional<bool> onesided{};
};

/// From [..., samples] to complex [..., bins, frames].
Tensor stft(const Tensor& x, int64_t n_fft, const StftOptions& options = {});
void stft(const Tensor& x, detail::NotInteger auto n_fft, const StftOptions& options = {}) = delete;

struct IstftOptions {
  detail::ByName by_name{};
  detail::OptionalInteger hop_length{};
  detail::OptionalInteger win_length{};
  Tensor window{};
  bool center = true;
  bool normalized = false;
  /// By default, whether there are not n_fft bins.
  std::optional<bool> onesided{};
  /// The samples to return; any that the frames do not reach are zero.
  detail::OptionalInteger length{};
  /// Needs all n_fft bins. Otherwise only the first n_fft / 2 + 1 are read.
  bool return_complex = false;
};

/// The least-squares inverse, from complex [..., bins, frames] to [..., samples]. Throws if the overlapping windows
/// leave a sample without weight, or with too little for the digits of a 16-bit spectrum. To know that, it reads a
/// window on a GPU back; the layer InverseSpectrogram does not.
Tensor istft(const Tensor& x, int64_t n_fft, const IstftOptions& options = {});
void istft(const Tensor& x, detail::NotInteger auto n_fft, const IstftOptions& options = {}) = delete;

}  // namespace argand
