#include <argand/layers/description.hpp>
#include <argand/layers/module_state.hpp>
#include <argand/layers/spectrogram.hpp>
#include <argand/ops/detail/short_time.hpp>
#include <argand/tensor/autocast.hpp>
#include <argand/tensor/creation.hpp>
#include <argand/tensor/impl.hpp>

namespace argand {

using namespace detail;

namespace {

template <class Number>
std::string text_of(const std::optional<Number>& value) {
  return value ? fmt::format("{}", *value) : "none";
}

std::string_view text_of(Logarithm logarithm) {
  switch (logarithm) {
    case Logarithm::none: return "none";
    case Logarithm::natural: return "natural";
    case Logarithm::base10: return "base10";
    default: return "decibels";
  }
}

template <class Options>
Description described(std::string_view layer, const Options& options) {
  return Description(layer)
      .option("n_fft", std::to_string(options.n_fft), "")
      .option("win_length", text_of(options.win_length), "none")
      .option("hop_length", text_of(options.hop_length), "none");
}

}  // namespace

// The buffers have torchaudio's names.

Spectrogram::Spectrogram(const Options& options)
    : Module(described("Spectrogram", options)
                 .option("power", text_of(options.power), "2")
                 .option("log", text_of(options.log), "none")
                 .text()),
      options_(options) {
  options_.window = register_constant(*this, "window", checked_window("Spectrogram", options));
}

Tensor Spectrogram::forward(const Tensor& x) const { return band_levels("Spectrogram", x, options_); }

InverseSpectrogram::InverseSpectrogram(const Options& options)
    : Module(described("InverseSpectrogram", options).text()), options_(options) {
  options_.window = register_constant(*this, "window", checked_window("InverseSpectrogram", options));
  host_window_ = ModuleState::of(*this).tensors.back().exact;
}

Tensor InverseSpectrogram::forward(const Tensor& x, std::optional<int64_t> length) const {
  return detail::inverse_spectrogram("InverseSpectrogram", x, length, options_,
                                     window().device().is_cpu() ? window() : host_window_);
}

MelSpectrogram::MelSpectrogram(const Options& options)
    : Module(described("MelSpectrogram", options)
                 .option("sample_rate", std::to_string(options.sample_rate), "16000")
                 .option("n_mels", std::to_string(options.n_mels), "")
                 .option("power", fmt::format("{}", options.power), "2")
                 .option("log", text_of(options.log), "none")
                 .text()),
      options_(spectrogram_part(options)) {
  options_.window = register_constant(*this, "spectrogram.window", checked_window("MelSpectrogram", options_));
  filters_ = register_constant(*this, "mel_scale.fb", filter_part("MelSpectrogram", options));
  to(window().device());
}

Tensor MelSpectrogram::forward(const Tensor& x) const { return band_levels("MelSpectrogram", x, options_, filters_); }

AmplitudeToDB::AmplitudeToDB(const Options& options)
    : Module(Description("AmplitudeToDB")
                 .option("stype", options.stype == SpectrumType::power ? "power" : "magnitude", "power")
                 .option("top_db", text_of(options.top_db), "none")
                 .text()),
      options_(options) {
  amplitude_to_db(empty({0}, f64), options);  // checks the options
}

Tensor AmplitudeToDB::forward(const Tensor& x) const {
  if (view_of("AmplitudeToDB", x).dtype == f16 && options_.stype == SpectrumType::power && !autocast_precision()) {
    fail<TypeError>("AmplitudeToDB",
                    "f16 holds powers only from -72 to 48 dB, so a spectrogram's are already lost; put both layers in "
                    "one Sequential, set the spectrogram's log to Logarithm::decibels, or pass it an f32 signal");
  }
  return amplitude_to_db(x, options_);
}

}  // namespace argand
