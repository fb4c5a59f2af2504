// Spectrograms, their inverse, and the conversion to decibels.
#include <argand/core/precision.hpp>
#include <argand/ops/arithmetic.hpp>
#include <argand/ops/compare.hpp>
#include <argand/ops/complex.hpp>
#include <argand/ops/detail/axis_transform.hpp>
#include <argand/ops/detail/short_time.hpp>
#include <argand/ops/detail/spectrum.hpp>
#include <argand/ops/detail/table.hpp>
#include <argand/ops/reduction.hpp>
#include <argand/ops/window.hpp>
#include <argand/tensor/impl.hpp>

#include <cmath>
#include <numbers>

namespace argand {

using namespace detail;

namespace {

void require_positive(std::string_view op, std::string_view name, double value) {
  if (!(value > 0) || std::isinf(value)) fail(op, "{} must be positive and finite, but is {}", name, value);
}

template <class Options>
Framing framing_of(std::string_view op, const Options& options, const Tensor& window) {
  return {op, options.n_fft, hop_length_of(options.hop_length, window), window, options.center};
}

template <class Options>
Tensor window_of(std::string_view op, const Options& options) {
  const int64_t length = checked_win_length(op, options.n_fft, options.win_length, options.window);
  if (options.pad < 0) fail(op, "pad cannot be negative, but is {}", options.pad);
  if (!options.normalized && options.normalized_by != SpectrogramNorm::window) {
    fail(op, "normalized_by has no effect unless normalized is true");
  }
  return framing_of(op, options, options.window.defined() ? options.window : hann_window(length, {.dtype = f64}))
      .window;
}

/// Applies the `normalized` option. Normalising by the window changes the window itself; otherwise the forward
/// transform must multiply by the factor that is returned.
template <class Options>
double normalize(Framing& framing, const Options& options, const Tensor& x) {
  if (!options.normalized) return 1;
  if (options.normalized_by == SpectrogramNorm::frame_length) return 1 / std::sqrt(static_cast<double>(options.n_fft));
  const Tensor window = framing.window_for(x);
  framing.window = window / norm(window);
  return 1;
}

double log_factor_of(Logarithm logarithm, double power) {
  if (logarithm == Logarithm::decibels) return 20 / (power * std::numbers::ln10);
  if (logarithm == Logarithm::base10) return std::numbers::log10e;
  return logarithm == Logarithm::natural ? 1 : 0;
}

}  // namespace

Tensor detail::placed_for(const Tensor& x, const Tensor& constant) {
  return constant.to(real_dtype(widened(x.dtype()))).to(x.device());
}

Tensor detail::checked_window(std::string_view op, const SpectrogramOptions& options) {
  if (options.power && !(*options.power > 0 && *options.power <= 100)) {
    fail(op, "the power must lie in (0, 100], but is {}", *options.power);
  }
  if (options.log != Logarithm::none) {
    if (!options.power) fail(op, "a logarithm needs a power, but the complex spectrum is asked for");
    require_positive(op, "amin", options.amin);
  }
  return window_of(op, options);
}

Tensor detail::checked_window(std::string_view op, const InverseSpectrogramOptions& options) {
  return window_of(op, options);
}

Tensor detail::band_levels(std::string_view op, const Tensor& x, const SpectrogramOptions& options,
                           const Tensor& filters) {
  const Tensor signal = as_signal(op, x);
  Framing framing = framing_of(op, options, options.window);
  const double scale = normalize(framing, options, signal);
  const int64_t bins = filters.defined() ? filters.size(0) : checked_bins(framing, signal.dtype(), options.onesided);
  Tensor frames = framing.frames_of(signal, options.pad_mode, options.pad);
  if (!options.power) return transform_frames(framing, frames, bins, scale, signal.dtype());

  // Where the window lies in the frame changes only the phase.
  if (framing.win_length() < framing.n_fft) {
    frames = frames.slice(-1, framing.offset(), framing.offset() + framing.win_length());
  }
  const Tensor window = framing.window_for(signal);
  const bool plain = framing.has_plain_window();
  const SpectrumSettings settings{.length = framing.n_fft,
                                  .scale = scale,
                                  .bins = bins,
                                  .power = *options.power,
                                  .log_factor = log_factor_of(options.log, *options.power),
                                  .least = options.amin,
                                  .dtype = real_dtype(signal.dtype())};
  return spectrum_levels(op, settings, plain ? frames : frames * window, plain ? window : Tensor(), filters);
}

Tensor detail::inverse_spectrogram(std::string_view op, const Tensor& x, const std::optional<int64_t>& length,
                                   const InverseSpectrogramOptions& options, const Tensor& host_window) {
  const Tensor spectra = as_signal(op, x);
  Framing framing = framing_of(op, options, options.window);
  const double scale = 1 / (normalize(framing, options, spectra) * static_cast<double>(options.n_fft));
  // The padding at the end is not asked for, since it may lie where the window cannot be inverted.
  std::optional<int64_t> padded = length;
  if (length && *length >= 0) padded = checked_multiply(op, *length, 1) + checked_multiply(op, options.pad, 1);
  const Tensor signal =
      inverse_stft(framing, spectra, {options.onesided, padded, options.return_complex, scale, host_window, x.dtype()});
  return length && options.pad > 0 ? signal.slice(-1, options.pad) : signal;
}

Tensor spectrogram(const Tensor& x, const SpectrogramOptions& options) {
  constexpr std::string_view op = "spectrogram";
  const Tensor signal = as_signal(op, x);
  const Tensor window = checked_window(op, options);
  SpectrogramOptions complete = options;
  if (!options.window.defined()) complete.window = placed_for(signal, window);
  return band_levels(op, signal, complete);
}

Tensor inverse_spectrogram(const Tensor& x, OptionalInteger length, const InverseSpectrogramOptions& options) {
  constexpr std::string_view op = "inverse_spectrogram";
  const Tensor spectra = as_signal(op, x);
  const Tensor window = checked_window(op, options);
  InverseSpectrogramOptions complete = options;
  if (!options.window.defined()) complete.window = placed_for(spectra, window);
  return detail::inverse_spectrogram(op, x, length, complete, window.detach().to(Device::cpu()));
}

Tensor amplitude_to_db(const Tensor& x, const AmplitudeToDBOptions& options) {
  constexpr std::string_view op = "amplitude_to_db";
  const Tensor input = as_signal(op, x);
  require_positive(op, "amin", options.amin);
  require_positive(op, "ref", options.ref);
  if (options.top_db && !(*options.top_db >= 0)) fail(op, "top_db cannot be negative, but is {}", *options.top_db);
  const DType wide = widened(input.dtype());
  if (real_dtype(wide) == f32 && (options.amin < 1e-37 || options.amin > 1e37)) {
    fail(op, "amin must lie in [1e-37, 1e37] for {}, but is {}", input.dtype(), options.amin);
  }
  const bool is_power = options.stype == SpectrumType::power;
  double per_decade = is_power ? 10 : 20;
  double offset = -per_decade * std::log10(std::max(options.ref, options.amin));
  double least = options.amin;
  Tensor level = input.to(wide);
  if (is_complex(wide)) {
    // The modulus of a finite number may overflow, but half of it cannot.
    level = abs(level * 0.5);
    least = (is_power ? std::sqrt(least) : least) * 0.5;
    per_decade = 20;
    offset += 20 * std::log10(2.0);
  }
  Tensor decibels = log(clamp(level, least)) * (per_decade / std::numbers::ln10);
  if (offset != 0) decibels = decibels + offset;
  if (options.top_db && decibels.numel() > 0) {
    const int outer = std::max(decibels.dim() - 3, 0);
    const Shape batch = part(decibels.shape(), 0, outer);
    const Tensor peaks = max(decibels.reshape(joined(batch, {-1})), -1).values;
    decibels = clamp(decibels, peaks.reshape(joined(batch, repeated(decibels.dim() - outer, 1))) - *options.top_db);
  }
  return decibels.to(real_dtype(input.dtype()));
}

}  // namespace argand

namespace argand::table {

template <>
Members members_of(SpectrogramOptions& o) {
  return {
      {"n_fft", o.n_fft},       {"win_length", o.win_length}, {"hop_length", o.hop_length},       {"pad", o.pad},
      {"window", o.window},     {"power", o.power},           {"normalized", o.normalized},       {"center", o.center},
      {"pad_mode", o.pad_mode}, {"onesided", o.onesided},     {"normalized_by", o.normalized_by}, {"log", o.log},
      {"amin", o.amin}};
}

template <>
Members members_of(InverseSpectrogramOptions& o) {
  return {{"n_fft", o.n_fft},
          {"win_length", o.win_length},
          {"hop_length", o.hop_length},
          {"pad", o.pad},
          {"window", o.window},
          {"normalized", o.normalized},
          {"center", o.center},
          {"onesided", o.onesided},
          {"normalized_by", o.normalized_by},
          {"return_complex", o.return_complex}};
}

template <>
Members members_of(AmplitudeToDBOptions& o) {
  return {{"stype", o.stype}, {"top_db", o.top_db}, {"amin", o.amin}, {"ref", o.ref}};
}

void list_spectrogram(Table& table) {
  table.add("spectrogram", spectrogram, {"waveform"});
  table.add<Tensor(const Tensor&, OptionalInteger, const InverseSpectrogramOptions&)>(
      "inverse_spectrogram", inverse_spectrogram, {"spectrogram", {"length", std::nullopt}});
  table.add("amplitude_to_db", amplitude_to_db, {"input"})
      .summarize("10 log10 of a power or 20 log10 of a magnitude, each raised to `amin` first.");
}

}  // namespace argand::table
