#pragma once

#include <argand/ops/detail/framing.hpp>
#include <argand/ops/mel.hpp>

// What the STFT, the spectrograms and their layers share.
namespace argand::detail {

/// The number of bins: n_fft / 2 + 1 for a one-sided spectrum, and otherwise n_fft.
int64_t checked_bins(const Framing& framing, DType signal, const std::optional<bool>& onesided);

/// Transforms frames [..., frames, n_fft] into their first bins [..., bins, frames], in the precision of `dtype`.
Tensor transform_frames(const Framing& framing, const Tensor& frames, int64_t bins, double scale, DType dtype);

/// The settings of an inverse transform, besides its framing.
struct Synthesis {
  std::optional<bool> onesided;
  std::optional<int64_t> length;
  bool return_complex;
  /// Multiplies each frame's inverse transform.
  double scale;
  /// A copy of the window on the host, where it is checked without waiting for a device.
  Tensor host_window;
  /// The dtype that the spectrum was given in, before Autocast widened it.
  DType stored;
};

Tensor inverse_stft(const Framing& framing, const Tensor& spectra, const Synthesis& synthesis);

/// The hop of a spectrogram or its inverse, which is half the window by default.
inline int64_t hop_length_of(const std::optional<int64_t>& given, const Tensor& window) {
  return given.value_or(std::max<int64_t>(window.numel() / 2, 1));
}

/// Checks all of a spectrogram's options, and gives its window: the one in them, or else Hann's as f64 on the host.
Tensor checked_window(std::string_view op, const SpectrogramOptions& options);
Tensor checked_window(std::string_view op, const InverseSpectrogramOptions& options);

/// The spectrogram for checked options whose window is defined. With `filters` [bins, bands], the result has bands in
/// place of bins.
Tensor band_levels(std::string_view op, const Tensor& x, const SpectrogramOptions& options, const Tensor& filters = {});
Tensor inverse_spectrogram(std::string_view op, const Tensor& x, const std::optional<int64_t>& length,
                           const InverseSpectrogramOptions& options, const Tensor& host_window);

// The two halves of a mel spectrogram. The filters are f64 on the host.
SpectrogramOptions spectrogram_part(const MelSpectrogramOptions& options);
Tensor filter_part(std::string_view op, const MelSpectrogramOptions& options);

/// Converts a real host tensor to the precision that `x` is computed in, and moves it to the device of `x`.
Tensor placed_for(const Tensor& x, const Tensor& constant);

}  // namespace argand::detail
