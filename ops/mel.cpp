// Mel filter banks, which are computed on the host, and the mel spectrogram.
#include <argand/core/dry_run.hpp>
#include <argand/ops/detail/axis_transform.hpp>
#include <argand/ops/detail/short_time.hpp>
#include <argand/ops/detail/table.hpp>
#include <argand/tensor/impl.hpp>

#include <cmath>

namespace argand {

using namespace detail;

namespace {

// A narrow triangle magnifies the rounding of its corners, so they are computed in extended precision.
using Precise = long double;

// Slaney's scale has 15 mels below 1 kHz, and above it 27 for each factor of 6.4.
constexpr double knee_hertz = 1000;
constexpr double knee_mels = 15;

Precise to_mels(Precise hertz, MelFormula scale) {
  if (scale == MelFormula::htk) return 2595 * std::log10(1 + hertz / 700);
  return hertz < knee_hertz ? hertz * knee_mels / knee_hertz
                            : knee_mels + 27 * std::log(hertz / knee_hertz) / std::log(6.4L);
}

Precise to_hertz(Precise mels, MelFormula scale) {
  if (scale == MelFormula::htk) return 700 * (std::pow(10, mels / 2595) - 1);
  return mels < knee_mels ? mels * knee_hertz / knee_mels : knee_hertz * std::pow(6.4L, (mels - knee_mels) / 27);
}

Tensor triangles(std::string_view op, int64_t bins, double f_min, double f_max, int64_t bands, int64_t sample_rate,
                 const MelFilterOptions& options) {
  if (bins < 1 || bands < 1 || sample_rate < 2) {
    fail(op, "there must be a bin, a band and a sample rate of 2 or more, but there are {}, {} and {}", bins, bands,
         sample_rate);
  }
  if (!(f_min >= 0 && f_min < f_max) || std::isinf(f_max)) {
    fail(op, "0 <= f_min < f_max must hold, both finite, but they are {} and {}", f_min, f_max);
  }
  Tensor filters = allocate(op, {bins, bands}, f64, {});
  if (is_dry_run()) return filters;
  auto* weights = reinterpret_cast<double*>(view_of(filters).data);
  const Precise low = to_mels(f_min, options.mel_scale);
  const Precise step = (to_mels(f_max, options.mel_scale) - low) / static_cast<double>(bands + 1);
  std::vector<Precise> corners = {f_min};
  for (int64_t i = 1; i <= bands; ++i)
    corners.push_back(to_hertz(low + step * static_cast<double>(i), options.mel_scale));
  corners.push_back(f_max);
  const int64_t highest = sample_rate / 2;
  const Precise spacing = static_cast<Precise>(highest) / static_cast<Precise>(std::max<int64_t>(bins - 1, 1));
  for (int64_t bin = 0; bin < bins; ++bin) {
    const Precise hertz = spacing * static_cast<double>(bin);
    for (const Precise* corner = corners.data(); corner < corners.data() + bands; ++corner, ++weights) {
      *weights = 0;
      if (hertz <= corner[0] || hertz >= corner[2]) continue;
      const Precise foot = hertz < corner[1] ? corner[0] : corner[2];
      const Precise height = options.norm == MelNorm::slaney ? 2 / (corner[2] - corner[0]) : 1;
      *weights = static_cast<double>(height * (hertz - foot) / (corner[1] - foot));
    }
  }
  return filters;
}

}  // namespace

SpectrogramOptions detail::spectrogram_part(const MelSpectrogramOptions& options) {
  return {.n_fft = options.n_fft,
          .win_length = options.win_length,
          .hop_length = options.hop_length,
          .pad = options.pad,
          .window = options.window,
          .power = options.power,
          .normalized = options.normalized,
          .center = options.center,
          .pad_mode = options.pad_mode,
          .normalized_by = options.normalized_by,
          .log = options.log,
          .amin = options.amin};
}

Tensor detail::filter_part(std::string_view op, const MelSpectrogramOptions& options) {
  const int64_t highest = options.sample_rate / 2;
  return triangles(op, options.n_fft / 2 + 1, options.f_min, options.f_max.value_or(static_cast<double>(highest)),
                   options.n_mels, options.sample_rate, {options.norm, options.mel_scale});
}

Tensor melscale_fbanks(int64_t n_freqs, double f_min, double f_max, int64_t n_mels, int64_t sample_rate,
                       const MelFilterOptions& options) {
  constexpr std::string_view op = "melscale_fbanks";
  require_floating(op, options.dtype);
  return triangles(op, n_freqs, f_min, f_max, n_mels, sample_rate, options).to(options.dtype).to(options.device);
}

Tensor mel_spectrogram(const Tensor& x, const MelSpectrogramOptions& options) {
  constexpr std::string_view op = "mel_spectrogram";
  const Tensor signal = as_signal(op, x);
  SpectrogramOptions complete = spectrogram_part(options);
  const Tensor window = checked_window(op, complete);
  if (!options.window.defined()) complete.window = placed_for(signal, window);
  return band_levels(op, signal, complete, placed_for(signal, filter_part(op, options)));
}

}  // namespace argand

namespace argand::table {

template <>
Members members_of(MelFilterOptions& o) {
  return {{"norm", o.norm}, {"mel_scale", o.mel_scale}, {"dtype", o.dtype}, {"device", o.device}};
}

template <>
Members members_of(MelSpectrogramOptions& o) {
  return {{"sample_rate", o.sample_rate},
          {"n_fft", o.n_fft},
          {"win_length", o.win_length},
          {"hop_length", o.hop_length},
          {"f_min", o.f_min},
          {"f_max", o.f_max},
          {"pad", o.pad},
          {"n_mels", o.n_mels},
          {"window", o.window},
          {"power", o.power},
          {"normalized", o.normalized},
          {"center", o.center},
          {"pad_mode", o.pad_mode},
          {"norm", o.norm},
          {"mel_scale", o.mel_scale},
          {"normalized_by", o.normalized_by},
          {"log", o.log},
          {"amin", o.amin}};
}

void list_mel(Table& table) {
  table.add<Tensor(int64_t, double, double, int64_t, int64_t, const MelFilterOptions&)>(
      "melscale_fbanks", melscale_fbanks, {"n_freqs", "f_min", "f_max", "n_mels", "sample_rate"});
  table.add("mel_spectrogram", mel_spectrogram, {"waveform"});
}

}  // namespace argand::table
