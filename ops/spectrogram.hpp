#pragma once

#include <argand/ops/pad.hpp>

#include <cstdint>
#include <optional>

// These functions compute spectrograms, with torchaudio's arguments and defaults. Results have the input's precision,
// and are rounded once.
namespace argand {

/// Says what `normalized` divides a spectrum by: the root of the sum of the squared window, or the root of n_fft.
enum class SpectrogramNorm : std::uint8_t { window, frame_length };

/// Selects a logarithm to apply to a spectrogram. It is taken before the result is rounded, so a level that would
/// overflow 16 bits, or 32, still has its logarithm.
enum class Logarithm : std::uint8_t {
  none,
  natural,
  base10,
  /// This is 20 log10 divided by the exponent `power`: 10 log10 of a power, or 20 log10 of a magnitude.
  decibels,
};

struct SpectrogramOptions {
  detail::ByName by_name{};
  int64_t n_fft = 400;
  /// The default is the window's length, or n_fft if there is no window.
  detail::OptionalInteger win_length{};
  /// The default is win_length / 2.
  detail::OptionalInteger hop_length{};
  /// The number of zeros that are first added to each end of the signal.
  int64_t pad = 0;
  /// The default is a Hann window.
  Tensor window{};
  /// The exponent of the modulus. With std::nullopt the result is the complex spectrum.
  std::optional<double> power = 2;
  bool normalized = false;
  bool center = true;
  PadMode pad_mode = PadMode::reflect;
  /// Whether to keep only the first n_fft / 2 + 1 bins. The default is true if the signal and the window are real.
  std::optional<bool> onesided{};
  SpectrogramNorm normalized_by = SpectrogramNorm::window;
  Logarithm log = Logarithm::none;
  /// Levels below this floor are raised to it before their logarithm is taken.
  double amin = 1e-10;
};

/// Computes |STFT|^power of a signal [..., samples], as [..., bins, frames]. The gradient of a bin that is 0 is 0.
Tensor spectrogram(const Tensor& x, const SpectrogramOptions& options = {});

struct InverseSpectrogramOptions {
  detail::ByName by_name{};
  int64_t n_fft = 400;
  detail::OptionalInteger win_length{};
  detail::OptionalInteger hop_length{};
  /// The padding that `spectrogram` added. It is removed only if a length is given.
  int64_t pad = 0;
  Tensor window{};
  bool normalized = false;
  bool center = true;
  /// Whether the input has only the first n_fft / 2 + 1 bins. The default is true unless it has n_fft bins.
  std::optional<bool> onesided{};
  SpectrogramNorm normalized_by = SpectrogramNorm::window;
  bool return_complex = false;
};

/// Reconstructs the signal [..., length] from a complex spectrogram [..., bins, frames], as `istft` does.
Tensor inverse_spectrogram(const Tensor& x, detail::OptionalInteger length = std::nullopt,
                           const InverseSpectrogramOptions& options = {});

enum class SpectrumType : std::uint8_t { power, magnitude };

struct AmplitudeToDBOptions {
  SpectrumType stype = SpectrumType::power;
  /// If set, values more than this many dB below the peak of the last three dimensions are raised to that level.
  std::optional<double> top_db{};
  double amin = 1e-10;
  /// The reference level, which becomes 0 dB.
  double ref = 1;
};

/// Converts to decibels: 10 log10 of a power or 20 log10 of a magnitude, each raised to at least `amin` first. A
/// complex value is an amplitude, whose power or magnitude is taken without overflow.
Tensor amplitude_to_db(const Tensor& x, const AmplitudeToDBOptions& options = {});

}  // namespace argand
