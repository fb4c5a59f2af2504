// Fourier transforms, windows and spectrograms.
#include <argand/ops/axis_transform.hpp>
#include <argand/ops/fft.hpp>
#include <argand/ops/short_time.hpp>
#include <argand/ops/stft.hpp>
#include <argand/ops/window.hpp>
#include <argand/python/extension/operation.hpp>

namespace argand::python {

using namespace nb::literals;

namespace {

using Length = std::optional<int64_t>;
using Flag = std::optional<bool>;
using Name = std::optional<std::string>;

FftNorm norm_of(const Operands& in, const Name& name) {
  return parse<FftNorm>(in, "the norm", name.value_or("backward"), {"backward", "ortho", "forward"});
}

SpectrogramNorm divisor_of(const Operands& in, const Name& name) {
  return parse<SpectrogramNorm>(in, "a named normalization", name.value_or("window"), {"window", "frame_length"});
}

Logarithm logarithm_of(const Operands& in, const Name& name) {
  return parse<Logarithm>(in, "the logarithm", name.value_or("none"), {"none", "natural", "base10", "decibels"});
}

MelFilterOptions filter_options(const Operands& in, const Name& norm, const std::string& scale) {
  return {parse<MelNorm>(in, "the norm", norm.value_or("none"), {"none", "slaney"}),
          parse<MelFormula>(in, "the mel scale", scale, {"htk", "slaney"}), f64};
}

void define_transforms(nb::module_& module) {
  for (const auto& [name, transform] :
       Family<Tensor, FftOptions>{{"fft", fft}, {"ifft", ifft}, {"rfft", rfft}, {"irfft", irfft}}) {
    const auto run = [transform](const Operands& in, Length n, int64_t dim, const Name& norm) {
      return transform(in[0], {.n = n, .dim = dim, .norm = norm_of(in, norm)});
    };
    define(module, name, run, "n"_a.none(), "dim"_a, "norm"_a.none());
  }
  const Family<Tensor, FftnOptions> over_several = {{"fftn", fftn},     {"ifftn", ifftn},  {"rfftn", rfftn},
                                                    {"irfftn", irfftn}, {"fft2", fft2},    {"ifft2", ifft2},
                                                    {"rfft2", rfft2},   {"irfft2", irfft2}};
  for (const auto& [name, transform] : over_several) {
    const auto run = [transform](const Operands& in, const Dims& s, const Dims& dim, const Name& norm) {
      return transform(in[0], {.s = s, .dim = dim, .norm = norm_of(in, norm)});
    };
    define(module, name, run, "s"_a.none(), "dim"_a.none(), "norm"_a.none());
  }
  for (const auto& [name, shift] : Family<Tensor, Dims>{{"fftshift", fftshift}, {"ifftshift", ifftshift}}) {
    define(module, name, [shift](const Operands& in, const Dims& dim) { return shift(in[0], dim); }, "dim"_a.none());
  }
}

/// These have no operands, and give f64 on the host.
void define_constants(nb::module_& module) {
  for (const auto& [name, window] :
       Named<Tensor(int64_t, const WindowOptions&)>{{"hann_window", hann_window},
                                                    {"hamming_window", hamming_window},
                                                    {"blackman_window", blackman_window},
                                                    {"bartlett_window", bartlett_window}}) {
    const auto run = [window](const Operands& /*none*/, int64_t length, bool periodic) {
      return window(length, {periodic, f64});
    };
    define(module, name, run, "window_length"_a, "periodic"_a);
  }
  const auto kaiser = [](const Operands& /*none*/, int64_t length, bool periodic, double beta) {
    return kaiser_window(length, {periodic, beta, f64});
  };
  define(module, "kaiser_window", kaiser, "window_length"_a, "periodic"_a, "beta"_a);
  const auto filters = [](const Operands& in, int64_t n_freqs, double f_min, double f_max, int64_t n_mels,
                          int64_t sample_rate, const Name& norm, const std::string& scale) {
    return melscale_fbanks(n_freqs, f_min, f_max, n_mels, sample_rate, filter_options(in, norm, scale));
  };
  define(module, "melscale_fbanks", filters, "n_freqs"_a, "f_min"_a, "f_max"_a, "n_mels"_a, "sample_rate"_a,
         "norm"_a.none(), "mel_scale"_a);
}

void define_short_time(nb::module_& module) {
  const auto analyse = [](const Operands& in, int64_t n_fft, Length hop_length, Length win_length, bool center,
                          const std::string& pad_mode, bool normalized, Flag onesided) {
    return stft(in[0], n_fft,
                {.hop_length = hop_length,
                 .win_length = win_length,
                 .window = in[1],
                 .center = center,
                 .pad_mode = parse_pad_mode(in, pad_mode),
                 .normalized = normalized,
                 .onesided = onesided});
  };
  define(module, "stft", analyse, "n_fft"_a, "hop_length"_a.none(), "win_length"_a.none(), "center"_a, "pad_mode"_a,
         "normalized"_a, "onesided"_a.none());
  const auto synthesise = [](const Operands& in, int64_t n_fft, Length hop_length, Length win_length, bool center,
                             bool normalized, Flag onesided, Length length, bool return_complex) {
    return istft(in[0], n_fft,
                 {.hop_length = hop_length,
                  .win_length = win_length,
                  .window = in[1],
                  .center = center,
                  .normalized = normalized,
                  .onesided = onesided,
                  .length = length,
                  .return_complex = return_complex});
  };
  define(module, "istft", synthesise, "n_fft"_a, "hop_length"_a.none(), "win_length"_a.none(), "center"_a,
         "normalized"_a, "onesided"_a.none(), "length"_a.none(), "return_complex"_a);
}

/// As the layer computes it, from a filter bank that the caller keeps.
Tensor mel_from_filters(std::string_view op, const Tensor& x, const MelSpectrogramOptions& options,
                        const Tensor& filters) {
  const Tensor signal = detail::as_signal(op, x);
  SpectrogramOptions complete = detail::spectrogram_part(options);
  const Tensor window = detail::checked_window(op, complete);
  if (!options.window.defined()) complete.window = detail::placed_for(signal, window);
  const Shape shape = {options.n_fft / 2 + 1, options.n_mels};
  if (filters.shape() != shape || options.n_mels < 1 || filters.device() != signal.device()) {
    detail::fail(op, "the filter bank must be {} on {} and not empty, but is {} on {}", shape, signal.device(),
                 filters.shape(), filters.device());
  }
  return detail::band_levels(op, signal, complete, detail::placed_for(signal, filters).contiguous());
}

void define_spectrograms(nb::module_& module) {
  const auto levels = [](const Operands& in, int64_t n_fft, Length win_length, Length hop_length, int64_t pad,
                         std::optional<double> power, const Name& normalized, bool center, const std::string& pad_mode,
                         Flag onesided, const Name& log, double amin) {
    return spectrogram(in[0], {.n_fft = n_fft,
                               .win_length = win_length,
                               .hop_length = hop_length,
                               .pad = pad,
                               .window = in[1],
                               .power = power,
                               .normalized = normalized.has_value(),
                               .center = center,
                               .pad_mode = parse_pad_mode(in, pad_mode),
                               .onesided = onesided,
                               .normalized_by = divisor_of(in, normalized),
                               .log = logarithm_of(in, log),
                               .amin = amin});
  };
  define(module, "spectrogram", levels, "n_fft"_a, "win_length"_a.none(), "hop_length"_a.none(), "pad"_a,
         "power"_a.none(), "normalized"_a.none(), "center"_a, "pad_mode"_a, "onesided"_a.none(), "log"_a.none(),
         "amin"_a);

  const auto invert = [](const Operands& in, Length length, int64_t n_fft, Length win_length, Length hop_length,
                         int64_t pad, const Name& normalized, bool center, Flag onesided, bool return_complex) {
    return inverse_spectrogram(in[0], length,
                               {.n_fft = n_fft,
                                .win_length = win_length,
                                .hop_length = hop_length,
                                .pad = pad,
                                .window = in[1],
                                .normalized = normalized.has_value(),
                                .center = center,
                                .onesided = onesided,
                                .normalized_by = divisor_of(in, normalized),
                                .return_complex = return_complex});
  };
  define(module, "inverse_spectrogram", invert, "length"_a.none(), "n_fft"_a, "win_length"_a.none(),
         "hop_length"_a.none(), "pad"_a, "normalized"_a.none(), "center"_a, "onesided"_a.none(), "return_complex"_a);

  const auto mel = [](const Operands& in, int64_t sample_rate, int64_t n_fft, Length win_length, Length hop_length,
                      double f_min, std::optional<double> f_max, int64_t pad, int64_t n_mels, double power,
                      const Name& normalized, bool center, const std::string& pad_mode, const Name& norm,
                      const std::string& scale, const Name& log, double amin) {
    const MelFilterOptions filters = filter_options(in, norm, scale);
    const MelSpectrogramOptions options{.sample_rate = sample_rate,
                                        .n_fft = n_fft,
                                        .win_length = win_length,
                                        .hop_length = hop_length,
                                        .f_min = f_min,
                                        .f_max = f_max,
                                        .pad = pad,
                                        .n_mels = n_mels,
                                        .window = in[1],
                                        .power = power,
                                        .normalized = normalized.has_value(),
                                        .center = center,
                                        .pad_mode = parse_pad_mode(in, pad_mode),
                                        .norm = filters.norm,
                                        .mel_scale = filters.mel_scale,
                                        .normalized_by = divisor_of(in, normalized),
                                        .log = logarithm_of(in, log),
                                        .amin = amin};
    return in[2].defined() ? mel_from_filters(in.op, in[0], options, in[2]) : mel_spectrogram(in[0], options);
  };
  define(module, "mel_spectrogram", mel, "sample_rate"_a, "n_fft"_a, "win_length"_a.none(), "hop_length"_a.none(),
         "f_min"_a, "f_max"_a.none(), "pad"_a, "n_mels"_a, "power"_a, "normalized"_a.none(), "center"_a, "pad_mode"_a,
         "norm"_a.none(), "mel_scale"_a, "log"_a.none(), "amin"_a);

  const auto decibels = [](const Operands& in, const std::string& stype, std::optional<double> top_db, double amin,
                           double ref) {
    return amplitude_to_db(in[0], {parse<SpectrumType>(in, "stype", stype, {"power", "magnitude"}), top_db, amin, ref});
  };
  define(module, "amplitude_to_db", decibels, "stype"_a, "top_db"_a.none(), "amin"_a, "ref"_a);
}

}  // namespace

void define_spectral(nb::module_& module) {
  define_transforms(module);
  define_constants(module);
  define_short_time(module);
  define_spectrograms(module);
}

}  // namespace argand::python
