#include <argand/argand.hpp>
#include <argand/io/data_digest.hpp>
#include <argand/io/iq.hpp>
#include <argand/models/amplifier_data.hpp>

#include <fmt/core.h>

#include <cmath>
#include <numbers>

namespace argand::models {
namespace {

using Complex = std::complex<double>;

Tensor read_signal(const std::filesystem::path& path) {
  const Tensor signal = read_iq_table(path);
  if (signal.numel() < shortest_recording) {
    throw FileError(fmt::format("{}: at least {} samples are needed, but there are {}", path.string(),
                                shortest_recording, signal.numel()));
  }
  if (norm(signal.slice(0, unscored_samples, -unscored_samples)).item<double>() == 0) {
    throw FileError(fmt::format("{}: the signal is zero", path.string()));
  }
  return signal;
}

Recording read_recording(const std::filesystem::path& folder, const std::string& split) {
  const std::filesystem::path input = folder / (split + "_input.csv");
  const std::filesystem::path output = folder / (split + "_output.csv");
  Recording recording{read_signal(input), read_signal(output)};
  if (recording.input.numel() != recording.output.numel()) {
    throw FileError(fmt::format("{}: it has {} samples, but {} has {}; they must be aligned sample by sample",
                                output.string(), recording.output.numel(), input.string(), recording.input.numel()));
  }
  return recording;
}

Tensor filtered(const Tensor& signal, const Tensor& taps) {
  return conv1d(signal.unsqueeze(0), taps.reshape({1, 1, -1}), {}, {.padding = same}).flatten();
}

/// A Hann-windowed sinc with unit noise gain. The cutoff is in cycles per sample.
Tensor low_pass(double cutoff, int half_length) {
  std::vector<double> taps;
  for (int n = -half_length; n <= half_length; ++n) {
    const double phase = 2 * std::numbers::pi * cutoff * n;
    const double window = (1 + std::cos(std::numbers::pi * n / (half_length + 1))) / 2;
    taps.push_back(window * (n == 0 ? 1 : std::sin(phase) / phase));
  }
  return tensor(taps) / norm(tensor(taps));
}

Recording simulate(int64_t samples, const Generator& generator) {
  const Tensor input = 0.3 * filtered(randn({samples}, cf64, {}, generator), low_pass(0.1, 100));
  const Tensor driven = filtered(input, tensor({Complex(0.06, -0.04), Complex(1), Complex(-0.08, 0.03)}));
  const Tensor power = pow(abs(driven) / 0.7, 2);
  // Rapp's curve for the gain, Saleh's for the phase.
  const Tensor saturated = driven * polar(pow(1 + power * power, -0.25), 0.4 * power / (1 + power));
  const Tensor output = filtered(saturated, tensor({Complex(-0.05, 0.02), Complex(1.1), Complex(0.07, 0.05)}));
  return {input, output + randn({samples}, cf64, {}, generator) * sqrt(var(output) * 1e-5)};
}

}  // namespace

AmplifierData load_amplifier_data(const std::filesystem::path& folder) {
  AmplifierData data{read_recording(folder, "train"), read_recording(folder, "val"), read_recording(folder, "test")};
  DataDigest digest;
  for (const Recording& split : {data.train, data.validation, data.test}) {
    digest.add_values(split.input).add_values(split.output);
  }
  data.digest = digest.finish();
  return data;
}

AmplifierData simulate_amplifier_data() {
  const Generator generator(1);
  return {simulate(60'000, generator), simulate(20'000, generator), simulate(20'000, generator)};
}

}  // namespace argand::models
