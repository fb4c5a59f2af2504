#pragma once

#include <argand/tensor/tensor.hpp>

#include <cstdint>
#include <optional>

// Filters along the last dimension, for real and complex signals.
namespace argand {

struct LfilterOptions {
  /// With several filters, true applies filter i to signal i of [..., filters, time]. False applies each filter to
  /// every signal, and adds that dimension.
  bool batching = true;
};

/// The IIR filter with the denominator `a_coeffs` and the numerator `b_coeffs`, each [order + 1] or
/// [filters, order + 1]. The arguments are torchaudio's, but the lengths may differ, and the result is not clamped.
Tensor lfilter(const Tensor& waveform, const Tensor& a_coeffs, const Tensor& b_coeffs,
               const LfilterOptions& options = {});

enum class ResamplingMethod : std::uint8_t { sinc_interp_hann, sinc_interp_kaiser };

struct ResampleOptions {
  detail::ByName by_name{};
  /// The number of zero crossings of the sinc on each side.
  int64_t lowpass_filter_width = 6;
  /// The cutoff, as a share of the lower Nyquist frequency.
  double rolloff = 0.99;
  ResamplingMethod resampling_method = ResamplingMethod::sinc_interp_hann;
  /// The shape parameter of the Kaiser window.
  std::optional<double> beta{};
};

/// Changes the sample rate by band-limited interpolation, as torchaudio does.
Tensor resample(const Tensor& waveform, int64_t orig_freq, int64_t new_freq, const ResampleOptions& options = {});
template <class A, class B>
  requires detail::NotAllIntegers<A, B>
void resample(const Tensor& waveform, A orig_freq, B new_freq, const ResampleOptions& options = {}) = delete;

struct HilbertOptions {
  detail::ByName by_name{};
  /// The signal is first cut or padded with zeros to this length.
  detail::OptionalInteger n{};
  int64_t dim = -1;
};

/// The analytic signal of a real one, as in SciPy: its real part is `x`, and it has no negative frequencies.
Tensor hilbert(const Tensor& x, const HilbertOptions& options = {});

}  // namespace argand
