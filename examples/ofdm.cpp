// A 4x4 MIMO-OFDM receiver for QPSK. A small network estimates the channel from one symbol of pilots, and is trained on
// the bits through the MMSE solve of each subcarrier. It competes with least squares, and draws both in ofdm.svg.
#include <argand/argand.hpp>
#include <argand/io/plot.hpp>

#include <numbers>

namespace ag = argand;
using ag::Tensor;
using namespace std::complex_literals;

namespace {

constexpr int64_t antennas = 4, carriers = 64, pilots = carriers / antennas, symbols = 4;

/// The response [carriers, count] of the first delays.
Tensor delays(int64_t count) { return ag::fft(ag::eye(carriers, {.m = count}), {.dim = 0}); }

/// Each transmitter has a pilot of 1 on every fourth subcarrier. This is the response [antennas, pilots, count] there.
Tensor at_pilots(int64_t count) { return delays(count).reshape({pilots, antennas, count}).transpose(0, 1); }

struct Frames {
  Tensor channel;   // [N, carriers, receivers, transmitters]
  Tensor pilot;     // as received: [N, receivers, transmitters, pilots]
  Tensor bits;      // [N, carriers, transmitters, symbols, 2]
  Tensor received;  // [N, carriers, receivers, symbols]
  Tensor noise;     // its variance, [N, 1, 1, 1]
};

/// Rayleigh taps of unit total power. They decay at a random rate, and about half of them are 20 dB weaker.
Frames simulate(const Tensor& snr_db, const ag::Generator& generator) {
  const int64_t count = snr_db.numel();
  const auto normal = [&](const ag::Shape& shape) { return ag::randn(shape, ag::cf32, {}, generator); };
  const auto uniform = [&](const ag::Shape& shape) { return ag::rand(shape, ag::f32, {}, generator); };
  const Tensor decay = ag::exp(-ag::arange(pilots) / (0.5 + 3 * uniform({count, 1, 1, 1})));
  const Tensor power = decay * ag::where(uniform({count, 1, 1, pilots}) < 0.5, 1.0, 0.01);
  const Tensor taps = normal({count, antennas, antennas, pilots}) * (power / power.sum(3, {.keepdim = true})).sqrt();
  Frames frames{.channel = ag::einsum("nrtd,cd->ncrt", {taps, delays(pilots)}),
                .pilot = ag::einsum("nrtd,tpd->nrtp", {taps, at_pilots(pilots)}),
                .bits = (uniform({count, carriers, antennas, symbols, 2}) < 0.5).to(ag::f32),
                .received = {},
                .noise = ag::pow(10, -snr_db / 10).reshape({count, 1, 1, 1})};
  const Tensor sent = ag::view_as_complex((2 * frames.bits - 1) / std::numbers::sqrt2);
  frames.pilot = frames.pilot + frames.noise.sqrt() * normal(frames.pilot.shape());
  frames.received = frames.channel.matmul(sent) + frames.noise.sqrt() * normal(sent.shape());
  return frames;
}

/// The least-squares fit of the first `count` taps to the pilots, [N, receivers, transmitters, count].
Tensor fitted_taps(const Frames& frames, int64_t count) {
  return ag::einsum("tdp,nrtp->nrtd", {ag::pinv(at_pilots(count)), frames.pilot});
}

Tensor channel_of(const Tensor& taps) { return ag::einsum("nrtd,cd->ncrt", {taps, delays(taps.size(3))}); }

/// The MMSE estimate (H^H H + noise I)^-1 H^H y of the symbols, with a last dimension for their two bits.
Tensor detect(const Frames& frames, const Tensor& channel) {
  const Tensor matched = channel.adjoint();
  const Tensor gram = matched.matmul(channel) + frames.noise * ag::eye(antennas);
  return ag::view_as_real(ag::solve(gram, matched.matmul(frames.received)));
}

double error_rate(const Frames& frames, const Tensor& channel) {
  return ((detect(frames, channel) > 0) != frames.bits).to(ag::f32).mean().item<double>();
}

}  // namespace

int main() try {
  // From the power at each delay over that of the noise, the network learns how much of each tap to keep.
  ag::Sequential network(ag::Conv1d(2, 16, 3, {.padding = ag::same}), ag::GELU(), ag::Conv1d(16, 1, 1), ag::Sigmoid());
  const auto learned = [&](const Frames& frames) {
    const Tensor taps = fitted_taps(frames, pilots);
    const Tensor level = (pilots * taps.abs().square() / frames.noise).mean({1, 2}).log();
    const Tensor features = ag::stack({level, ag::linspace(-1, 1, pilots).expand(level.shape())}, 1);
    return channel_of(taps * network(features).unsqueeze(1));
  };
  constexpr int steps = 400;
  ag::Adam optimizer(network.parameters());
  ag::OneCycleLR schedule(optimizer, 5e-2, steps);
  const ag::Generator training(1);
  for (int step = 0; step < steps; ++step) {
    const Frames frames = simulate(ag::linspace(0, 20, 16), training);
    optimizer.zero_grad();
    ag::binary_cross_entropy_with_logits(8 * detect(frames, learned(frames)), frames.bits).backward();
    optimizer.step();
    schedule.step();
  }

  const ag::NoGrad no_grad;
  ag::Curve plain{"Least squares"}, ours{"Learned"}, ideal{.name = "Known channel", .dashed = true};
  bool wins = true;
  for (const int snr_db : {0, 5, 10, 15, 20}) {
    const Frames validation = simulate(ag::full({100}, snr_db), ag::Generator(100 + snr_db));
    const Frames test = simulate(ag::full({500}, snr_db), ag::Generator(200 + snr_db));
    // At each SNR, least squares gets the number of taps that is best on the validation frames.
    const auto score = [&](int count) { return error_rate(validation, channel_of(fitted_taps(validation, count))); };
    const int best = std::ranges::min({4, 6, 8, 10, 12, 14, 16}, {}, score);
    std::cout << "bit error rate at " << snr_db << " dB:";
    for (const auto& [curve, channel] : {std::pair(&plain, channel_of(fitted_taps(test, best))),
                                         std::pair(&ours, learned(test)), std::pair(&ideal, test.channel)}) {
      const double rate = error_rate(test, channel);
      std::cout << "  " << curve->name << ' ' << rate;
      curve->x.push_back(snr_db);
      curve->y.push_back(std::log10(rate));
    }
    std::cout << '\n';
    wins = wins && ours.y.back() < plain.y.back();
  }
  ag::write_svg("ofdm.svg", {{"MMSE detection", "SNR, dB", "log10 of the bit error rate", {plain, ours, ideal}}});
  return wins ? 0 : 1;
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
