#pragma once

#include <argand/ops/pad.hpp>

#include <cstdint>
#include <optional>

// Spectrograms, with torchaudio's arguments and defaults. Results have the input's precision, and are rounded once.
namespace argand {

/// What `normalized` divides a spectrum by: the root of the sum of the squared window, or of n_fft.
enum class SpectrogramNorm : std::uint8_t { window, frame_length };

/// Taken before the result is rounded, so a level that would overflow 16 bits, or 32, still has its logarithm.
enum class Logarithm : std::uint8_t {
  none,
  natural,
  base10,
  /// 20 log10 over the exponent `power`: 10 log10 of a power, or 20 log10 of a magnitude.
  decibels,
};

struct SpectrogramOptions {
  detail::ByName by_name{};
  int64_t n_fft = 400;
  /// By default the window's length, or n_fft.
  detail::OptionalInteger win_length{};
  /// win_length / 2 by default.
  detail::OptionalInteger hop_length{};
  /// Zeros that are added to each end of the signal first.
  int64_t pad = 0;
  /// Hann's by default.
  Tensor window{};
  /// The exponent of the modulus. With std::nullopt the result is the complex spectrum.
  std::optional<double> power = 2;
  bool normalized = false;
  bool center = true;
  PadMode pad_mode = PadMode::reflect;
  /// The default if the signal and the window are real.
  std::optional<bool> onesided{};
  SpectrogramNorm normalized_by = SpectrogramNorm::window;
  Logarithm log = Logarithm::none;
  /// Levels are raised to this before their logarithm is taken.
  double amin = 1e-10;
};

/// From [..., samples] to [..., bins, frames]. The gradient of a bin that is 0 is 0.
Tensor spectrogram(const Tensor& x, const SpectrogramOptions& options = {});

struct InverseSpectrogramOptions {
  detail::ByName by_name{};
  int64_t n_fft = 400;
  detail::OptionalInteger win_length{};
  detail::OptionalInteger hop_length{};
  /// Removed only if a length is given.
  int64_t pad = 0;
  Tensor window{};
  bool normalized = false;
  bool center = true;
  /// By default, whether there are not n_fft bins.
  std::optional<bool> onesided{};
  SpectrogramNorm normalized_by = SpectrogramNorm::window;
  bool return_complex = false;
};

/// From a complex spectrogram to [..., length]; see `istft`.
Tensor inverse_spectrogram(const Tensor& x, detail::OptionalInteger length = std::nullopt,
                           const InverseSpectrogramOptions& options = {});

enum class SpectrumType : std::uint8_t { power, magnitude };

struct AmplitudeToDBOptions {
  SpectrumType stype = SpectrumType::power;
  /// Raises what lies more than this below the peak of the last three dimensions.
  std::optional<double> top_db{};
  double amin = 1e-10;
  /// The level of 0 dB.
  double ref = 1;
};

/// 10 log10 of a power or 20 log10 of a magnitude, each raised to `amin` first. A complex value is an amplitude, whose
/// power or magnitude is taken without overflow.
Tensor amplitude_to_db(const Tensor& x, const AmplitudeToDBOptions& options = {});

}  // namespace argand
