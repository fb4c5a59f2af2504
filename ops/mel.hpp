#pragma once

#include <argand/ops/spectrogram.hpp>

namespace argand {

/// Selects the mel scale. HTK's is logarithmic throughout; Slaney's, which librosa uses, is linear below 1 kHz.
enum class MelFormula : std::uint8_t { htk, slaney };

/// Selects the scaling of the filters. Each triangle has a height of 1, or with `slaney` an area of 1 in hertz.
enum class MelNorm : std::uint8_t { none, slaney };

struct MelFilterOptions {
  MelNorm norm = MelNorm::none;
  MelFormula mel_scale = MelFormula::htk;
  DType dtype = f32;
  Device device{};
};

/// Returns a bank of triangular mel filters [n_freqs, n_mels], for bins from 0 to half the sample rate. A filter that
/// is narrower than a bin may be all zero.
Tensor melscale_fbanks(int64_t n_freqs, double f_min, double f_max, int64_t n_mels, int64_t sample_rate,
                       const MelFilterOptions& options = {});
template <class A, class B, class C>
  requires detail::NotAllIntegers<A, B, C>
void melscale_fbanks(A n_freqs, double f_min, double f_max, B n_mels, C sample_rate,
                     const MelFilterOptions& options = {}) = delete;

/// The options that SpectrogramOptions also has mean the same here.
struct MelSpectrogramOptions {
  detail::ByName by_name{};
  int64_t sample_rate = 16000;
  int64_t n_fft = 400;
  detail::OptionalInteger win_length{};
  detail::OptionalInteger hop_length{};
  double f_min = 0;
  /// The highest frequency in hertz. The default is half the sample rate.
  std::optional<double> f_max{};
  int64_t pad = 0;
  int64_t n_mels = 128;
  Tensor window{};
  double power = 2;
  bool normalized = false;
  bool center = true;
  PadMode pad_mode = PadMode::reflect;
  MelNorm norm = MelNorm::none;
  MelFormula mel_scale = MelFormula::htk;
  SpectrogramNorm normalized_by = SpectrogramNorm::window;
  /// Set this to get a log-mel spectrogram in the same call.
  Logarithm log = Logarithm::none;
  double amin = 1e-10;
};

/// Computes the mel spectrogram [..., n_mels, frames] of a signal [..., samples]. Of a complex signal it uses only the
/// frequencies from 0 upwards.
Tensor mel_spectrogram(const Tensor& x, const MelSpectrogramOptions& options = {});

}  // namespace argand
