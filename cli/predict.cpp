#include <argand/cli/commands.hpp>
#include <argand/cli/console.hpp>
#include <argand/cli/file_format.hpp>
#include <argand/cli/output_file.hpp>
#include <argand/cli/run_record.hpp>
#include <argand/core/check.hpp>
#include <argand/io/audio.hpp>
#include <argand/io/file.hpp>
#include <argand/io/iq.hpp>
#include <argand/io/npy.hpp>
#include <argand/models/amplifier.hpp>
#include <argand/models/darcy.hpp>
#include <argand/models/denoise.hpp>
#include <argand/models/digits.hpp>
#include <argand/models/speech.hpp>
#include <argand/models/vqvae.hpp>

#include <nlohmann/json.hpp>

#include <cmath>
#include <memory>

namespace argand::cli {
namespace {

namespace fs = std::filesystem;
using detail::extension_of;
using detail::fail;
using detail::printable;

struct Input {
  Tensor values;
  /// Only for audio, whose values are [channels, frames].
  int64_t sample_rate = 0;
};

Input read_input(const fs::path& path, const std::optional<std::string>& datatype) {
  const FileFormat format = format_of(path, datatype);
  switch (format.kind) {
    case FileFormat::audio: {
      const Audio audio = read_audio(path);
      return {audio.samples, audio.sample_rate};
    }
    case FileFormat::npy: return {read_npy(path)};
    case FileFormat::raw: return {read_iq(path, {.datatype = format.datatype})};
    case FileFormat::sigmf: return {read_sigmf(path).samples};
    case FileFormat::table: return {read_iq_table(path)};
    default: fail<FileError>(printable(path.string()), "the file holds named arrays; save the input alone, as .npy");
  }
}

bool is_finite(const Tensor& x) { return !is_floating(x.dtype()) || std::isfinite(max(abs(x)).item<double>()); }

/// The first is the default. There are none for a model that writes no file.
std::vector<std::string> output_extensions(const std::string& model) {
  if (model == "amplifier") return {".csv", ".npy"};
  if (model == "darcy") return {".npy"};
  if (model == "denoise" || model == "vqvae") return {".wav"};
  return {};
}

std::unique_ptr<OutputFile> checked_output(const PredictFlags& flags, const std::string& model) {
  const std::vector<std::string> extensions = output_extensions(model);
  if (extensions.empty()) {
    if (flags.output) fail("--output", "the {} model writes no file; use --json", printable(model));
    return nullptr;
  }
  const std::string usual = fs::path(flags.input).stem().string() + "-predicted" + extensions.front();
  OutputFile output("--output", flags.output.value_or(usual),
                    flags.output ? OutputFile::for_given_name(flags.force) : OutputFile::Existing::keep);
  if (std::ranges::count(extensions, extension_of(output.path())) == 0) {
    fail<FileError>("--output", "'{}' must end in {}{}", printable(output.path().string()), extensions.front(),
                    extensions.size() > 1 ? " or " + extensions.back() : "");
  }
  output.require_not(flags.input);
  output.require_not(flags.checkpoint);
  output.check();
  output.announce();
  return std::make_unique<OutputFile>(std::move(output));
}

/// One run of a saved model on a file.
class Prediction {
 public:
  explicit Prediction(const PredictFlags& flags)
      : flags_(flags),
        record_(RunRecord::read(flags.checkpoint)),
        settings_{.dtype = record_.dtype, .device = Device::parse(flags.device)},
        output_(checked_output(flags, record_.model)),
        input_name_(printable(flags.input)),
        input_(read_input(flags.input, flags.datatype)),
        results_{{"model", record_.model}} {
    if (input_.values.numel() == 0) fail<FileError>(input_name_, "there are no samples");
    if (!is_finite(input_.values)) fail<FileError>(input_name_, "some samples are infinite or not a number");
  }

  void run() {
    const std::map<std::string, void (Prediction::*)()> by_model = {{"amplifier", &Prediction::amplifier},
                                                                    {"darcy", &Prediction::darcy},
                                                                    {"denoise", &Prediction::denoise},
                                                                    {"digits", &Prediction::digits},
                                                                    {"vqvae", &Prediction::vqvae}};
    if (!by_model.contains(record_.model)) {
      fail<FileError>(printable(flags_.checkpoint), "this Argand has no model named {}",
                      detail::quoted_text(record_.model));
    }
    if (record_.steps_done < record_.steps) {
      say("The model has had {} of its {} steps of training.\n", record_.steps_done, record_.steps);
    }
    (this->*by_model.at(record_.model))();
    if (flags_.json) say("{}\n", results_.dump(-1, ' ', true, nlohmann::json::error_handler_t::replace));
  }

 private:
  void amplifier() {
    const Tensor& signal = input_.values;
    require_input(is_complex(signal.dtype()) && signal.dim() == 1,
                  "one channel of I/Q, or a complex vector in a .npy file");
    const models::TrainedAmplifier model = models::load_amplifier(flags_.checkpoint, settings_);
    require_level(signal.to(cf64), model.input_scale);
    constexpr int64_t context = 4096;
    const Tensor modelled = checked_result(models::piecewise(
        signal.to(cf64), context, context, [&](const Tensor& piece) { return model.predict(piece); }));
    write("The amplifier's output", modelled, [&](const fs::path& path) {
      extension_of(path) == ".csv" ? write_iq_table(path, modelled) : write_npy(path, modelled);
    });
  }

  void darcy() {
    const Tensor& fields = input_.values;
    require_input(input_.sample_rate == 0 && !is_complex(fields.dtype()) && (fields.dim() == 2 || fields.dim() == 3) &&
                      fields.size(-1) == fields.size(-2),
                  "real fields, [n, n] or [count, n, n], in a .npy file");
    const Tensor permeability = fields.to(f64).reshape({-1, fields.size(-1), fields.size(-1)});
    const models::TrainedDarcy model = models::load_darcy(flags_.checkpoint, settings_);
    require_level(permeability, std::hypot(model.input_mean, model.input_scale));
    const Tensor pressure = checked_result(model.predict(permeability).reshape(fields.shape()));
    write("The pressure", pressure, [&](const fs::path& path) { write_npy(path, pressure); });
  }

  void digits() {
    const Tensor clip = models::digit_clip(sound(models::digit_sample_rate));
    const models::TrainedDigits model{loaded(models::DigitNet(), settings_.dtype), {}};
    const auto digit = model.predict({clip.unsqueeze(0), {}}).item<int64_t>();
    say("The digit is {}.\n", digit);
    results_["digit"] = digit;
  }

  void denoise() {
    transform_sound("The speech", [&](const Tensor& noisy) {
      const models::DenoiseNet net(models::denoise_settings_of(flags_.checkpoint).n_fft);
      return models::denoised(loaded(net, settings_.stored_dtype()), noisy, settings_);
    });
  }

  void vqvae() {
    transform_sound("The reconstruction", [&](const Tensor& signal) {
      const models::VqVae net = loaded(models::VqVae(record_.sample_rate), settings_.stored_dtype());
      const Tensor padded = pad(signal, {0, std::max<int64_t>(models::segment_samples - signal.numel(), 0)});
      return models::reconstruct(net, padded, settings_).waveform.slice(0, 0, signal.numel());
    });
  }

  /// For the models that work on audio of unit power.
  void transform_sound(std::string_view what, const std::function<Tensor(const Tensor&)>& model) {
    const Tensor signal = sound(record_.sample_rate);
    const double level = models::rms(signal);
    const Tensor result = checked_result(model(signal / level) * level);
    write(fmt::format("{} at {} Hz", what, record_.sample_rate), result,
          [&](const fs::path& path) { write_audio(path, result, record_.sample_rate); });
    results_["sample_rate"] = record_.sample_rate;
  }

  Tensor sound(int64_t sample_rate) const {
    require_input(input_.sample_rate > 0, "a WAV, FLAC or Ogg file");
    Tensor signal = models::resampled(models::mono(input_.values, input_name_), input_.sample_rate, sample_rate);
    if (models::rms(signal) == 0) fail<FileError>(input_name_, "the recording is silent");
    return signal;
  }

  template <class Net>
  Net loaded(Net net, DType dtype) const {
    net.to(dtype);
    net.to(settings_.device);
    net.eval();
    Checkpoint(net).load(flags_.checkpoint);
    return net;
  }

  void require_input(bool fits, std::string_view wanted) const {
    if (fits) return;
    fail<FileError>(input_name_, "the {} model takes {}, but this is {} {}", record_.model, wanted,
                    input_.sample_rate > 0 ? "audio" : to_string(input_.values.dtype()), input_.values.shape());
  }

  Tensor checked_result(const Tensor& result) const {
    if (!is_finite(result)) {
      fail<Error>("predict", "the model's output is not a number: its training diverged, or the input overflows {}",
                  record_.dtype);
    }
    return result;
  }

  /// A model is right only near the level of its training, so other units would give a wrong result that looks fine.
  void require_level(const Tensor& input, double trained_level) const {
    constexpr double most_db = 20;
    const double level = models::rms(input);
    const double db = 20 * std::log10(level / trained_level);
    if (flags_.force || std::abs(db) <= most_db) return;
    fail<FileError>(input_name_,
                    "its RMS level of {:.3g} is {:.1f} dB {} the {:.3g} of training, and the model holds only within "
                    "{} dB; scale it to the units of the training data, or add --force",
                    level, std::abs(db), db > 0 ? "above" : "below", trained_level, most_db);
  }

  void write(std::string_view what, const Tensor& result, const std::function<void(const fs::path&)>& writer) {
    OutputFile& output = *output_;
    output.write(writer);
    say("{}, of shape {}, is in {}.\n", what, result.shape(), printable(output.path().string()));
    results_["output"] = output.path().string();
    results_["shape"] = std::vector(result.shape().begin(), result.shape().end());
  }

  const PredictFlags& flags_;
  RunRecord record_;
  models::Training settings_;
  std::unique_ptr<OutputFile> output_;
  std::string input_name_;
  Input input_;
  nlohmann::ordered_json results_;
};

}  // namespace

void predict(const PredictFlags& flags) { Prediction(flags).run(); }

}  // namespace argand::cli
