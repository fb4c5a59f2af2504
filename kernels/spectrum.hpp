#pragma once

#include <argand/kernels/fft.hpp>

#include <bit>
#include <cstdint>

namespace argand::kernels {

/// A fused spectrogram, which windows and transforms each frame, and applies the power, a filter bank and a logarithm:
///   levels[..., b] = the sum over k of filters[k, b] |X[..., k]|^power, where X is the Fourier transform of a frame.
///
/// Neither X nor the sum is rounded to the dtype of `levels`, and a logarithm is finite even if the sum is not.
struct SpectrumProblem {
  /// The frames are [..., at most `length`], real or complex, and may overlap.
  View frames{};
  /// The window is optional, as in FftProblem.
  View window{};
  int64_t length = 0;
  double scale = 1;
  /// The number of bins of X that are used.
  int64_t bins = 0;
  /// The exponent lies in (0, 100].
  double power = 2;
  /// The filter bank is real [bins, bands]. Zeros at the ends of a row or column cost next to nothing. If it is absent,
  /// each bin is a band.
  View filters{};
  /// Unless it is 0, the result is this times the natural logarithm of the sum or of `least`, whichever is larger.
  double log_factor = 0;
  double least = 0;
  /// The result is real [..., bands].
  View levels{};
  /// If this is present, it receives the gradient of the frames, and `levels` is read as the cotangent.
  View gradient{};

  int64_t bands() const { return levels.shape.back(); }
  /// Returns the precision of the arithmetic, f32 or f64.
  DType precision() const { return real_dtype(detail::widened(frames.dtype)); }
  const View& result() const { return gradient ? gradient : levels; }

  /// Returns the number that X is divided by, so that it is finite wherever the result can be.
  double headroom() const {
    return log_factor == 0 && power >= 2 ? 1 : 4 * static_cast<double>(std::bit_ceil<std::uint64_t>(length));
  }
  /// Returns the transform from some of the frames to their X, divided by the headroom.
  FftProblem transform(const View& some_frames, const View& spectra) const {
    return {some_frames, spectra, length, false, scale / headroom(), false, window};
  }
};

void spectrum(const SpectrumProblem& problem);

}  // namespace argand::kernels
