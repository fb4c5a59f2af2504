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

constexpr int64_t bins = 1024, margin = 64, taps = 9;

/// A filter whose complex taps depend on the envelope around each sample. Signals are [N, 1, L], of unit power.
struct Predistorter : ag::Module {
  ag::Conv1d mix =
      register_module("mix", ag::Conv1d(taps, 1, 21, {.padding = ag::same, .bias = false, .dtype = ag::cf32}));
  ag::Sequential gains =
      register_module("gains", ag::Sequential(ag::Conv1d(1, 16, 7, {.padding = ag::same}), ag::Tanh(),
                                              ag::Conv1d(16, taps, 1, {.dtype = ag::cf32})));
  double peak;

  explicit Predistorter(double largest_input) : peak(largest_input) { mix.weight().detach().fill_(0); }
  Tensor forward(const Tensor& x) const override {
    const Tensor delayed = ag::pad(x.squeeze(1), {taps / 2, taps / 2}).unfold(1, x.size(2), 1);
    const Tensor drive = x + mix(gains(x.abs() - 1) * delayed);
    // The model knows nothing of inputs beyond those that it was trained on, so the drive may not go there.
    return drive / (drive.abs() / peak).clamp(1);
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
Tensor acpr(const Tensor& y, double width) {
  const Tensor density = spectrum(y), channel = (ag::fftfreq(bins) / width).round();
  const auto band = [&](int number) { return (density * (channel == number)).sum(); };
  return ag::maximum(band(-1), band(1)) / band(0);
}

/// The squared error vector magnitude: the error against the input, scaled by the complex gain that fits best.
Tensor evm(const Tensor& y, const Tensor& x) {
  const Tensor output = inside(y).flatten(), input = inside(x).flatten();
  const Tensor linear = input * ag::vdot(input, output) / ag::vdot(input, input);
  return power(output - linear) / power(linear);
}

}  // namespace

int main(int argc, char** argv) try {
  const auto data = argc > 1 ? ag::models::load_amplifier_data(argv[1]) : ag::models::simulate_amplifier_data();
  const double width = argc > 1 ? 200 / 983.04 : 0.22;
  auto model = ag::models::train_amplifier(data, {.steps = argc > 1 ? ag::models::amplifier_steps : 1000});
  model.net.requires_grad_(false);
  const ag::Module& amplifier = model.net;
  const auto signal = [&](const auto& split) {
    return (split.input / model.input_scale).to(ag::cf32).reshape({1, 1, -1});
  };

  const Tensor training = signal(data.train);
  const Predistorter predistorter(training.abs().max().item<double>());
  const int steps = argc > 2 ? std::stoi(argv[2]) : 1000;
  ag::Adam optimizer(predistorter.parameters());
  ag::OneCycleLR schedule(optimizer, argc > 3 ? std::stod(argv[3]) : 1e-2, steps, {.pct_start = 0.1});
  const Tensor windows = training.flatten().unfold(0, std::min<int64_t>(2 * bins + 2 * margin, training.numel()), 1);
  for (int step = 0; step < steps; ++step) {
    const Tensor x = ag::index_select(windows, 0, ag::randint(windows.size(0), {2})).unsqueeze(1);
    const Tensor y = amplifier(predistorter(x));
    // The last term keeps the output power, since backing off would be the easy way to linearity.
    const Tensor loss =
        (argc > 4 ? std::stod(argv[4]) : 10) * acpr(y, width) + evm(y, x) + (power(y) / power(x) - 1).square();
    optimizer.zero_grad();
    loss.log().backward();
    optimizer.step();
    schedule.step();
  }

  const ag::NoGrad no_grad;
  double gain_db = 0;
  for (const auto& [name, x] : {std::pair("validation", signal(data.validation))}) {
    // The bare amplifier is driven to the same output power.
    const Tensor after = amplifier(predistorter(x));
    Tensor drive = x;
    for (int i = 0; i < 8; ++i) drive = drive * (power(after) / power(amplifier(drive))).sqrt();
    const Tensor before = amplifier(drive);
    ag::Chart chart{"Simulated output spectrum", "Frequency, cycles per sample", "dB", {}};
    for (const auto& [label, y] : {std::pair("Without", before), std::pair("Predistorted", after)}) {
      std::cout << name << ", simulated, " << label << ": output power " << decibels(power(y)) << " dB, ACPR "
                << decibels(acpr(y, width)) << " dB, EVM " << decibels(evm(y, x)) << " dB\n";
      const Tensor level = 10 * (ag::fftshift(spectrum(y)) / spectrum(before).max()).log10();
      chart.curves.push_back({label, ag::fftshift(ag::fftfreq(bins)).to_vector<double>(), level.to_vector<double>()});
    }
    ag::write_svg("predistorter.svg", {chart});
    gain_db = decibels(acpr(before, width) / acpr(after, width));
  }
  return gain_db >= 15 ? 0 : 1;
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
