// Digital predistortion. A network in front of a power amplifier learns to cancel its distortion, by gradients that
// pass through a frozen model of the amplifier. The results are simulated: they are that model's, not a device's.
//
// `predistorter FOLDER` models the recordings that `argand train amplifier --data FOLDER` takes, and `predistorter`
// alone a simulated amplifier. Both draw the spectra in predistorter.svg.
#include <argand/io/plot.hpp>
#include <argand/models/amplifier.hpp>

namespace ag = argand;
using ag::Tensor;

namespace {

constexpr int64_t bins = 1024, window = 512, margin = 64;

/// Adds filtered copies of the signal, whose complex gains depend on their envelopes. Signals are [N, 1, L].
struct Stage : ag::Module {
  ag::ConvLayerOptions filter{.padding = ag::same, .bias = false, .dtype = ag::cf32};
  ag::Conv1d split = register_module("split", ag::Conv1d(1, 8, 15, filter));
  ag::Sequential gains = register_module(
      "gains", ag::Sequential(ag::Conv1d(8, 16, 1), ag::SiLU(), ag::Conv1d(16, 8, 1, {.dtype = ag::cf32})));
  ag::Conv1d mix = register_module("mix", ag::Conv1d(8, 1, 21, filter));

  Stage() { mix.weight().detach().fill_(0); }
  Tensor forward(const Tensor& x) const override {
    const Tensor copies = split(x);
    return x + mix(copies * gains(copies.abs()));
  }
};

Tensor inside(const Tensor& x) { return x.slice(-1, margin, -margin); }
Tensor power(const Tensor& x) { return x.abs().square().mean(); }
double decibels(const Tensor& ratio) { return 10 * ratio.log10().item<double>(); }

/// Welch's estimate, from frequency 0 upwards and then the negative frequencies.
Tensor spectrum(const Tensor& y) {
  const ag::StftOptions options{.hop_length = bins / 4, .window = ag::hann_window(bins), .center = false};
  return ag::stft(inside(y), bins, options).abs().square().mean({0, 1, 3});
}

/// The adjacent channel power ratio: the worse neighbouring band over the signal's. `width` is in cycles per sample.
double acpr_db(const Tensor& y, double width) {
  const Tensor density = spectrum(y), channel = (ag::fftfreq(bins) / width).round();
  const auto band = [&](int number) { return (density * (channel == number)).sum(); };
  return decibels(ag::maximum(band(-1), band(1)) / band(0));
}

/// The error vector magnitude: the error against the input, scaled by the complex gain that fits best.
double evm_db(const Tensor& y, const Tensor& x) {
  const Tensor output = inside(y).flatten(), input = inside(x).flatten();
  const Tensor linear = input * ag::vdot(input, output) / ag::vdot(input, input);
  return decibels(power(output - linear) / power(linear));
}

/// A predistorter acts outside the signal's band, where the recordings say nothing and a model's gain would be
/// arbitrary. So the model is also shown white noise at -30 dB, which passes with the amplifier's mean gain.
ag::models::TrainedAmplifier frozen_model(ag::models::AmplifierData data, int64_t steps) {
  const auto [input, output] = data.train;
  const Tensor noise = 0.03 * input.std() * ag::randn_like(input);
  data.train = {input + noise, output + noise * ag::vdot(input, output) / ag::vdot(input, input)};
  ag::models::TrainedAmplifier model = ag::models::train_amplifier(data, {.steps = steps});
  model.net.requires_grad_(false);
  std::cout << "NMSE of the model: " << ag::models::nmse_db(model.predict(data.test.input), data.test.output)
            << " dB\n";
  return model;
}

}  // namespace

int main(int argc, char** argv) try {
  const auto data = argc > 1 ? ag::models::load_amplifier_data(argv[1]) : ag::models::simulate_amplifier_data();
  const double width = argc > 1 ? 200 / 983.04 : 0.22;  // The first is 200 MHz at OpenDPD's sample rate.
  const auto model = frozen_model(data, argc > 1 ? ag::models::amplifier_steps : 1000);
  const auto signal = [&](const auto& split) {
    return (split.input / model.input_scale).to(ag::cf32).reshape({1, 1, -1});
  };
  const Tensor training = signal(data.train), peak = training.abs().max();
  // The drive is limited to the largest that the model has seen.
  const auto amplifier = [&](const Tensor& drive) { return model.net(drive / (drive.abs() / peak).clamp(1)); };

  const ag::Sequential predistorter{Stage(), Stage()};
  constexpr int steps = 1200;
  ag::Adam optimizer(predistorter.parameters(), {.betas = {0.9, 0.99}});
  ag::OneCycleLR schedule(optimizer, 1e-2, steps, {.pct_start = 0.1, .cycle_momentum = false});
  const Tensor windows = training.flatten().unfold(0, window + 2 * margin, 1), taper = ag::hann_window(window).sqrt();
  const Tensor emphasis = ag::where(ag::fftfreq(window).abs() < width / 2, 1.0, 50.0);
  for (int step = 0; step < steps; ++step) {
    const Tensor x = ag::index_select(windows, 0, ag::randint(windows.size(0), {4})).unsqueeze(1);
    const Tensor error = ag::fft(taper * inside(amplifier(predistorter(x)) - x));
    optimizer.zero_grad();
    (emphasis * error.abs().square()).mean().log().backward();
    ag::clip_grad_norm_(predistorter.parameters(), 1);
    optimizer.step();
    schedule.step();
  }

  // Backing off would be the easy way to linearity, so the bare amplifier is driven to the same output power.
  const ag::NoGrad no_grad;
  const Tensor x = signal(data.test), after = amplifier(predistorter(x));
  Tensor drive = x;
  for (int i = 0; i < 8; ++i) drive = drive * (power(after) / power(amplifier(drive))).sqrt();
  const Tensor before = amplifier(drive);
  ag::Chart chart{"Simulated output spectrum", "Frequency, cycles per sample", "dB", {}};
  for (const auto& [label, y] : {std::pair("Bare", before), std::pair("Predistorted", after)}) {
    std::cout << label << " (simulated): output power " << decibels(power(y)) << " dB, ACPR " << acpr_db(y, width)
              << " dB, EVM " << evm_db(y, x) << " dB\n";
    const Tensor level = 10 * (ag::fftshift(spectrum(y)) / spectrum(before).max()).log10();
    chart.curves.push_back({label, ag::fftshift(ag::fftfreq(bins)).to_vector<double>(), level.to_vector<double>()});
  }
  ag::write_svg("predistorter.svg", {chart});
  return acpr_db(before, width) - acpr_db(after, width) >= 15 ? 0 : 1;
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
