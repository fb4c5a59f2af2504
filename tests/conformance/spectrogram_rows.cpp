#include <argand/tests/conformance/fourier.hpp>
#include <argand/tests/conformance/padding.hpp>
#include <argand/tests/conformance/table.hpp>

#include <cmath>

namespace argand::conformance {
namespace {

using Reals = std::vector<double>;
using std::numbers::pi;

Reals hann_of(int64_t length) {
  Reals window(length);
  for (int64_t i = 0; i < length; ++i) window[i] = 0.5 - 0.5 * std::cos(2 * pi * i / static_cast<double>(length));
  return window;
}

/// One tap outweighs the others, so no bin is near 0, where a root or a logarithm would magnify every error.
const Reals peaked = {1.0 / 64, 1.0 / 32, 1, 1.0 / 32, 1.0 / 64};
const Reals uneven = {0.5, 0.75, 1, 1.25, 0.875, 0.625, 0.5};

Tensor window_for(const Tensor& x, const Reals& window) { return tensor(window).to(x.device()); }

/// The frames of a short-time transform, with nothing left to a default.
struct Frames {
  int64_t n_fft;
  int64_t hop;
  Reals window;
  bool center = true;
  PadMode mode = PadMode::reflect;
  int64_t zeros = 0;
  double scale = 1;

  double weight(int64_t j) const {
    const int64_t i = j - (n_fft - std::ssize(window)) / 2;
    return i >= 0 && i < std::ssize(window) ? window[i] : 0;
  }
  int64_t border() const { return center ? n_fft / 2 : 0; }
};

Array stft_of(const Array& x, const Frames& spec, bool onesided) {
  const int64_t samples = x.shape.back() + 2 * spec.zeros;
  Index shape(x.shape.begin(), x.shape.end() - 1);
  shape.insert(shape.end(), {spec.n_fft, (samples + 2 * spec.border() - spec.n_fft) / spec.hop + 1});
  const Array frames = Array::generate(shape, [&](Index index) -> Number {
    const int64_t j = index[index.size() - 2];
    const int64_t at = padded_source(index.back() * spec.hop + j - spec.border(), samples, spec.mode) - spec.zeros;
    index.pop_back();
    index.back() = at;
    return at >= 0 && at < x.shape.back() ? spec.scale * spec.weight(j) * x(index) : 0;
  });
  return along(frames, -2, onesided ? spec.n_fft / 2 + 1 : spec.n_fft,
               [&](const Signal& frame) { return dft(frame, spec.n_fft, false); });
}

Array istft_of(const Array& x, const Frames& spec, int64_t length, bool complex) {
  const Array frames = along(x, -2, spec.n_fft, [&](const Signal& bins) {
    return complex ? dft(bins, spec.n_fft, true) : real_inverse_dft(bins, spec.n_fft);
  });
  Index shape(x.shape.begin(), x.shape.end() - 1);
  shape.back() = length;
  return Array::generate(shape, [&](Index index) {
    const int64_t sample = index.back() + spec.border() + spec.zeros;
    Number sum;
    double weights = 0;
    index.push_back(0);
    for (int64_t& frame = index.back(); frame < x.shape.back(); ++frame) {
      const int64_t j = index[index.size() - 2] = sample - frame * spec.hop;
      if (j < 0 || j >= spec.n_fft) continue;
      sum += spec.weight(j) * frames(index);
      weights += spec.weight(j) * spec.weight(j);
    }
    return weights == 0 ? 0 : sum / (weights * spec.scale * static_cast<double>(spec.n_fft));
  });
}

template <class Call, class Reference>
Sample sample_of(const std::string& label, const Index& shape, const Call& call, const Reference& reference,
                 const Index& fft_lengths = {}) {
  return {label,
          {{shape}},
          [=](const Tensors& in) { return call(in[0]); },
          [=](const Arrays& in) { return reference(in[0]); },
          fft_lengths};
}

std::vector<BadCall> framing_faults(const std::function<Tensor(const Tensor&, int64_t, const Tensor&, int64_t)>& op) {
  return {{[op] { op(ones({64}), 8, ones({9}), 2); }, {"9 samples", "longer than the FFT", "n_fft 8"}},
          {[op] { op(ones({8}), 16, {}, 2); }, {"8 samples", "too short", "reflect", "needs 9"}},
          {[op] { op(ones({64}), 8, {}, 0); }, {"hop_length", "0"}},
          {[op] { op(ones({64}), 0, {}, 2); }, {"n_fft", "0"}},
          {[op] { op(ones({64}), 8, ones({2, 4}), 2); }, {"window", "[2, 4]"}},
          {[op] { op(ones({}), 8, {}, 2); }, {"[..., samples]"}}};
}

Row stft_row() {
  Row row{"stft",
          Accuracy::transform,
          {},
          framing_faults([](const Tensor& x, int64_t n, const Tensor& window, int64_t hop) {
            return stft(x, n, {.hop_length = hop, .window = window});
          }),
          Result::complex};
  row.bad_calls.push_back({[] { stft(ones({7}), 8, {.center = false}); }, {"7 samples", "shorter than one frame"}});
  row.bad_calls.push_back({[] { stft(ones({64}, cf32), 8, {.onesided = true}); }, {"onesided", "cf32"}});
  row.bad_calls.push_back({[] { stft(ones({64}), 8, {.win_length = 6, .window = ones({4})}); }, {"4 samples", "is 6"}});
  const auto add = [&](const Index& shape, const Frames& spec, std::optional<bool> onesided = std::nullopt) {
    row.samples.push_back(sample_of(
        text(shape) + " by " + std::to_string(spec.n_fft), shape,
        [=](const Tensor& x) {
          return stft(x, spec.n_fft,
                      {.hop_length = spec.hop,
                       .window = window_for(x, spec.window),
                       .center = spec.center,
                       .pad_mode = spec.mode,
                       .normalized = spec.scale != 1,
                       .onesided = onesided});
        },
        [=](const Array& x) { return stft_of(x, spec, onesided.value_or(!x.is_complex)); }, {spec.n_fft}));
  };
  for (const PadMode mode : pad_modes) add({2, 41}, {12, 3, uneven, true, mode});
  add({70}, {7, 2, uneven, false, PadMode::zeros, 0, 1 / std::sqrt(7.0)}, false);
  add({2, 2, 30}, {8, 11, uneven});
  add({9}, {16, 1, uneven});
  add({200}, {131, 50, hann_of(100)});
  add({0, 20}, {8, 2, uneven});
  row.samples.push_back(sample_of(
      "defaults", {30}, [](const Tensor& x) { return stft(x, 8); },
      [](const Array& x) { return stft_of(x, {8, 2, Reals(8, 1)}, !x.is_complex); }, {8}));
  row.samples.push_back({"a window that learns",
                         {{{2, 25}}, {{6}, Values::real, 0.5, 1}},
                         [](const Tensors& in) { return stft(in[0], 8, {.hop_length = 3, .window = in[1]}); },
                         [](const Arrays& in) {
                           Frames spec{8, 3, {}};
                           for (const Number tap : in[1].values) spec.window.push_back(tap.real());
                           return stft_of(in[0], spec, !in[0].is_complex);
                         },
                         {8}});
  return row;
}

Row istft_row() {
  Row row{"istft",
          Accuracy::transform,
          {},
          {{[] { istft(ones({5, 9}, cf32), 8, {.hop_length = 8, .window = hann_window(8)}); },
            {"cannot be inverted", "hop_length 8", "sample 4"}},
           {[] { istft(ones({5, 9}, cf32), 8, {.window = hann_window(8), .center = false}); },
            {"cannot be inverted", "sample 0", "center"}},
           {[] { istft(ones({5, 9}, cf32), 8, {.hop_length = 5, .win_length = 4}); }, {"cannot be inverted"}},
           {[] { istft(ones({5, 9}, cf32), 8, {.window = ones({9})}); }, {"longer than the FFT"}},
           {[] { istft(ones({6, 9}, cf32), 8); }, {"5 bins", "[6, 9]"}},
           {[] { istft(ones({5, 0}, cf32), 8); }, {"at least one frame"}},
           {[] { istft(ones({5, 9}, cf32), 8, {.length = -1}); }, {"length", "-1"}},
           {[] { istft(ones({5, 9}, cf32), 8, {.return_complex = true}); }, {"return_complex", "8 bins"}}},
          Result::real,
          Domain::complex_only};
  const auto add = [&](const Index& shape, const Frames& spec, std::optional<int64_t> length, bool complex = false) {
    const int64_t usual = (shape.back() - 1) * spec.hop + spec.n_fft - 2 * spec.border();
    row.samples.push_back(sample_of(
        text(shape) + " by " + std::to_string(spec.n_fft), shape,
        [=](const Tensor& x) {
          const Tensor signal = istft(x, spec.n_fft,
                                      {.hop_length = spec.hop,
                                       .window = window_for(x, spec.window),
                                       .center = spec.center,
                                       .normalized = spec.scale != 1,
                                       .length = length,
                                       .return_complex = complex});
          return complex ? view_as_real(signal).flatten(-2) : signal;
        },
        [=](const Array& x) {
          const Array signal = istft_of(x, spec, length.value_or(usual), complex);
          return !complex ? signal : along(signal, -1, 2 * signal.shape.back(), [](const Signal& samples) {
            Signal parts;
            for (const Number z : samples) parts.insert(parts.end(), {z.real(), z.imag()});
            return parts;
          });
        },
        {spec.n_fft}));
  };
  add({2, 7, 19}, {12, 3, hann_of(12)}, {});
  add({4, 9}, {7, 2, uneven, false, PadMode::zeros, 0, 1 / std::sqrt(7.0)}, 30);
  add({2, 2, 8, 5}, {8, 3, uneven}, 9);
  add({8, 6}, {8, 3, uneven}, {}, true);
  add({66, 3}, {131, 20, hann_of(100)}, {});
  add({0, 5, 3}, {8, 2, uneven}, {});
  return row;
}

Row inverse_spectrogram_row() {
  const double root = std::sqrt(3.0);  // of the sum of the squared Hann window of 8
  return {
      "inverse_spectrogram",
      Accuracy::transform,
      {sample_of(
           "defaults", {2, 9, 6}, [](const Tensor& x) { return inverse_spectrogram(x, {}, {.n_fft = 16}); },
           [](const Array& x) { return istft_of(x, {16, 8, hann_of(16)}, 40, false); }, {16}),
       sample_of(
           "padded and normalised", {6, 12},
           [](const Tensor& x) {
             return inverse_spectrogram(x, 25,
                                        {.n_fft = 10, .win_length = 8, .hop_length = 3, .pad = 2, .normalized = true});
           },
           [=](const Array& x) { return istft_of(x, {10, 3, hann_of(8), true, {}, 2, 1 / root}, 25, false); }, {10})},
      {{[] { inverse_spectrogram(ones({5, 9}, cf32), {}, {.n_fft = 8, .hop_length = 8}); }, {"cannot be inverted"}},
       {[] { inverse_spectrogram(ones({5, 9}, cf32), {}, {.n_fft = 8, .pad = -1}); }, {"pad", "-1"}}},
      Result::real,
      Domain::complex_only};
}

/// [bin][band].
std::vector<Reals> mel_filters_of(int64_t bins, double low, double high, int64_t bands, double nyquist, bool slaney) {
  const long double step = std::log(6.4L) / 27;
  const auto mels = [&](long double f) {
    return !slaney ? std::log1p(f / 700) : (f < 1000 ? 3 * f / 200 : 15 + std::log(f / 1000) / step);
  };
  const auto corner = [&](int64_t i) {
    const long double m = std::lerp(mels(low), mels(high), static_cast<long double>(i) / (bands + 1));
    return !slaney ? 700 * std::expm1(m) : (m < 15 ? 200 * m / 3 : 1000 * std::exp(step * (m - 15)));
  };
  std::vector<Reals> filters(bins, Reals(bands));
  for (int64_t k = 0; k < bins; ++k) {
    for (int64_t b = 0; b < bands; ++b) {
      const long double f = nyquist * static_cast<long double>(k) / (bins - 1);
      const long double up = (f - corner(b)) / (corner(b + 1) - corner(b));
      const long double down = (corner(b + 2) - f) / (corner(b + 2) - corner(b + 1));
      filters[k][b] = std::max(0.0L, std::min(up, down)) * (slaney ? 2 / (corner(b + 2) - corner(b)) : 1);
    }
  }
  return filters;
}

Array levels_of(const Array& spectra, double power, Logarithm logarithm, double amin,
                const std::vector<Reals>& filters = {}) {
  const int64_t bands = filters.empty() ? spectra.shape[spectra.rank() - 2] : std::ssize(filters[0]);
  return along(spectra, -2, bands, [&](const Signal& bins) {
    Signal levels;
    for (int64_t b = 0; b < bands; ++b) {
      double sum = filters.empty() ? std::pow(std::abs(bins[b]), power) : 0;
      for (std::size_t k = 0; k < filters.size(); ++k) sum += filters[k][b] * std::pow(std::abs(bins[k]), power);
      if (logarithm == Logarithm::base10) sum = std::log10(std::max(sum, amin));
      if (logarithm == Logarithm::natural) sum = std::log(std::max(sum, amin));
      levels.emplace_back(logarithm == Logarithm::decibels ? 20 / power * std::log10(std::max(sum, amin)) : sum);
    }
    return levels;
  });
}

Row spectrogram_row() {
  Row row{"spectrogram",
          Accuracy::smooth_transform,
          {},
          framing_faults([](const Tensor& x, int64_t n, const Tensor& window, int64_t hop) {
            return spectrogram(x, {.n_fft = n, .hop_length = hop, .window = window});
          }),
          Result::real};
  row.bad_calls.push_back({[] { spectrogram(ones({900}), {.power = 0}); }, {"power", "0"}});
  row.bad_calls.push_back({[] { spectrogram(ones({900}), {.log = Logarithm::natural, .amin = 0}); }, {"amin", "0"}});
  row.bad_calls.push_back(
      {[] { spectrogram(ones({900}), {.power = {}, .log = Logarithm::natural}); }, {"needs a power"}});
  const auto add = [&](const Index& shape, const Frames& spec, const SpectrogramOptions& options) {
    row.samples.push_back(sample_of(
        text(shape) + " to the power " + std::to_string(*options.power), shape,
        [=](const Tensor& x) {
          SpectrogramOptions windowed = options;
          if (spec.window == peaked) windowed.window = window_for(x, peaked);
          return spectrogram(x, windowed);
        },
        [=](const Array& x) {
          return levels_of(stft_of(x, spec, !x.is_complex), *options.power, options.log, options.amin);
        },
        {spec.n_fft}));
  };
  add({2, 150}, {16, 8, hann_of(16)}, {.n_fft = 16});
  add({50}, {11, 3, hann_of(8), true, PadMode::zeros, 2, 1 / std::sqrt(3.0)},
      {.n_fft = 11,
       .win_length = 8,
       .hop_length = 3,
       .pad = 2,
       .power = 2,
       .normalized = true,
       .center = true,
       .pad_mode = PadMode::zeros});
  add({50}, {16, 8, hann_of(16), false, {}, 0, 0.25},
      {.n_fft = 16, .power = 3, .normalized = true, .center = false, .normalized_by = SpectrogramNorm::frame_length});
  add({200}, {137, 68, hann_of(137)}, {.n_fft = 137});
  add({2, 21}, {8, 2, peaked}, {.n_fft = 8, .power = 1});
  add({21}, {8, 2, peaked}, {.n_fft = 8, .power = 0.3});
  add({2, 21}, {8, 2, peaked}, {.n_fft = 8, .log = Logarithm::decibels});
  add({41}, {8, 2, peaked}, {.n_fft = 8, .power = 1, .log = Logarithm::natural, .amin = 0.75});
  add({21}, {8, 2, peaked}, {.n_fft = 8, .log = Logarithm::base10});
  add({0, 21}, {8, 4, hann_of(8)}, {.n_fft = 8});
  return row;
}

Row mel_row() {
  Row row{"mel_spectrogram",
          Accuracy::smooth_transform,
          {},
          framing_faults([](const Tensor& x, int64_t n, const Tensor& window, int64_t hop) {
            return mel_spectrogram(x, {.n_fft = n, .hop_length = hop, .window = window});
          }),
          Result::real};
  row.bad_calls.push_back({[] { mel_spectrogram(ones({900}), {.f_min = 9000}); }, {"9000", "8000"}});
  const auto add = [&](const Index& shape, const MelSpectrogramOptions& options) {
    const Frames spec{options.n_fft, options.n_fft / 2, hann_of(options.n_fft)};
    const auto filters = mel_filters_of(options.n_fft / 2 + 1, options.f_min, options.f_max.value_or(8000),
                                        options.n_mels, 8000, options.norm == MelNorm::slaney);
    row.samples.push_back(sample_of(
        text(shape) + " to " + std::to_string(options.n_mels), shape,
        [=](const Tensor& x) { return mel_spectrogram(x, options); },
        [=](const Array& x) {
          return levels_of(stft_of(x, spec, true), options.power, options.log, options.amin, filters);
        },
        {spec.n_fft}));
  };
  add({2, 300}, {.n_fft = 32, .n_mels = 7});
  add({60}, {.n_fft = 16, .n_mels = 20});
  add({150}, {.n_fft = 64,
              .f_min = 300,
              .f_max = 7000,
              .n_mels = 3,
              .norm = MelNorm::slaney,
              .mel_scale = MelFormula::slaney,
              .log = Logarithm::natural});
  add({150}, {.n_fft = 64, .f_min = 900, .n_mels = 3, .log = Logarithm::decibels});
  return row;
}

Row decibel_row() {
  Row row{"amplitude_to_db",
          Accuracy::smooth_transform,
          {},
          {{[] { amplitude_to_db(ones({2}), {.top_db = -1}); }, {"top_db", "-1"}},
           {[] { amplitude_to_db(ones({2}), {.amin = 0}); }, {"amin", "0"}},
           {[] { amplitude_to_db(ones({2}), {.amin = 1e-60}); }, {"amin", "f32"}}},
          Result::real};
  const auto add = [&](const Index& shape, const AmplitudeToDBOptions& options) {
    row.samples.push_back(sample_of(
        text(shape), shape, [=](const Tensor& x) { return amplitude_to_db(x, options); },
        [=](Array x) {
          const bool power = options.stype == SpectrumType::power;
          for (Number& value : x.values) {
            const double level = x.is_complex ? std::pow(std::abs(value), power ? 2 : 1) : value.real();
            value = (power ? 10 : 20) * std::log10(std::max(level, options.amin) / options.ref);
          }
          const int64_t group = x.rank() > 3 ? count_of(shape) / shape[0] : count_of(shape);
          for (int64_t first = 0; options.top_db && first < count_of(shape); first += group) {
            const auto peak = std::max_element(x.keys.begin() + first, x.keys.begin() + first + group);
            const double floor = x.values[peak - x.keys.begin()].real() - *options.top_db;
            for (int64_t i = first; i < first + group; ++i) x.values[i] = std::max(x.values[i].real(), floor);
          }
          return x;
        }));
  };
  add({3, 37}, {.amin = 1.0 / 128});
  add({2, 9}, {.stype = SpectrumType::magnitude, .amin = 0.75, .ref = 2});
  add({2, 1, 2, 4}, {.stype = SpectrumType::magnitude, .top_db = 7});
  add({0, 2}, {.top_db = 80});
  return row;
}

Row constant_row(const std::string& name, const BadCall& bad_call) {
  return {name, Accuracy::smooth, {}, {bad_call}, Result::same, Domain::any, true};
}

/// `formula` is given the position from 0 to 1.
Row window_row(const std::string& name, Tensor (*op)(int64_t, const WindowOptions&), double (*formula)(double)) {
  Row row = constant_row(name, {[op] { op(-1, {}); }, {"length", "-1"}});
  for (const int64_t length : {0, 1, 2, 9, 16}) {
    for (const bool periodic : {false, true}) {
      row.samples.push_back(sample_of(
          std::to_string(length), {1}, [=](const Tensor& x) { return op(length, {periodic, x.dtype(), x.device()}); },
          [=](const Array& /*x*/) {
            const auto period = static_cast<double>(periodic ? length : length - 1);
            return Array::generate({length}, [&](const Index& i) { return length == 1 ? 1 : formula(i[0] / period); });
          }));
    }
  }
  return row;
}

double bessel_i0(double x) {
  double sum = 0;
  double term = 1;
  for (int k = 1; k < 50; term *= x * x / (4 * k * k), ++k) sum += term;
  return sum;
}

Row filter_row() {
  Row row =
      constant_row("melscale_fbanks", {[] { melscale_fbanks(9, 0, 8000, 0, 16000); }, {"band", "9, 0 and 16000"}});
  for (const bool slaney : {false, true}) {
    row.samples.push_back(sample_of(
        slaney ? "Slaney" : "HTK", {1},
        [=](const Tensor& x) {
          return melscale_fbanks(33, 50, 3900, 3, 8000,
                                 {slaney ? MelNorm::slaney : MelNorm::none,
                                  slaney ? MelFormula::slaney : MelFormula::htk, x.dtype(), x.device()});
        },
        [filters = mel_filters_of(33, 50, 3900, 3, 4000, slaney)](const Array& /*x*/) {
          return Array::generate({33, 3}, [&](const Index& i) { return filters[i[0]][i[1]]; });
        }));
  }
  return row;
}

}  // namespace

Rows spectrogram_rows() {
  const auto kaiser = [](int64_t length, const WindowOptions& options) {
    return kaiser_window(length, {options.periodic, 3, options.dtype, options.device});
  };
  return {window_row("hann_window", hann_window, [](double t) { return 0.5 - 0.5 * std::cos(2 * pi * t); }),
          window_row("hamming_window", hamming_window, [](double t) { return 0.54 - 0.46 * std::cos(2 * pi * t); }),
          window_row("blackman_window", blackman_window,
                     [](double t) { return 0.42 - 0.5 * std::cos(2 * pi * t) + 0.08 * std::cos(4 * pi * t); }),
          window_row("bartlett_window", bartlett_window, [](double t) { return 1 - std::abs(2 * t - 1); }),
          window_row("kaiser_window", kaiser,
                     [](double t) { return bessel_i0(3 * std::sqrt(1 - std::pow(2 * t - 1, 2))) / bessel_i0(3); }),
          stft_row(),
          istft_row(),
          spectrogram_row(),
          inverse_spectrogram_row(),
          filter_row(),
          mel_row(),
          decibel_row()};
}

}  // namespace argand::conformance
