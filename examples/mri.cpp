// Reconstructs undersampled multi-coil MRI with an unrolled network (MoDL; Aggarwal and others, 2019), in which a
// denoiser alternates with conjugate gradients. It trains on random phantoms, competes with CG-SENSE on new ones, and
// draws both in mri.svg. `mri FILE.npy` also reconstructs a centred k-space [coils, H, W] that is zero where
// unmeasured.
#include <argand/argand.hpp>
#include <argand/io/npy.hpp>
#include <argand/io/plot.hpp>

namespace ag = argand;
using ag::Tensor;
using namespace std::complex_literals;

namespace {

Tensor inner(const Tensor& a, const Tensor& b) { return (a.conj() * b).real().sum({1, 2, 3}, {.keepdim = true}); }
Tensor root_sum_of_squares(const Tensor& coils) { return coils.norm({.dim = 1, .keepdim = true}); }

/// Images are [N, 1, H, W], and the coils' sensitivity maps [N, coils, H, W]. With A for `measure`, `data` is A^H y.
struct Scan {
  Tensor maps, mask, data{}, truth{};

  Tensor measure(const Tensor& x) const { return mask * ag::fft2(maps * x); }
  Tensor combine(const Tensor& k) const { return (maps.conj() * ag::ifft2(k)).sum(1, {.keepdim = true}); }

  /// Conjugate gradients on (A^H A + weight) x = A^H y + weight prior, starting from the prior.
  Tensor solve(const Tensor& prior, const Tensor& weight, int iterations) const {
    Tensor x = prior, residual = data - combine(measure(x)), direction = residual, energy = inner(residual, residual);
    for (int i = 0; i < iterations; ++i) {
      const Tensor product = combine(measure(direction)) + weight * direction;
      const Tensor step = energy / inner(direction, product), last_energy = energy;
      x = x + step * direction;
      residual = residual - step * product;
      energy = inner(residual, residual);
      direction = residual + energy / last_energy * direction;
    }
    return x;
  }
  double nmse_db(const Tensor& x) const { return 10 * ag::nmse_loss(x, truth).log10().item<double>(); }
};

/// Overlapping ellipses with a smooth phase, seen by a ring of 8 coils. About a fifth of the noisy k-space is sampled.
Scan phantoms(int64_t count, int64_t size, const ag::Generator& generator) {
  const auto noise = [&](const ag::Shape& shape) { return ag::randn(shape, ag::cf32, {}, generator); };
  const Tensor axis = ag::linspace(-1, 1, size), place = axis + 1i * axis.unsqueeze(1);
  const auto each = [&](int64_t number) { return noise({count, number, 1, 1}); };
  const Tensor turned = (place - 0.4 * each(12)) * each(12).sgn();
  const Tensor ellipses = (turned + 0.3 * each(12) * turned.conj()).abs() < 0.3 * each(12).abs();
  const Tensor tissue = (0.5 + (0.3 * each(12).real() * ellipses).sum(1, {.keepdim = true})).abs();
  const Tensor truth = (place.abs() < 0.9) * tissue * ag::exp(1i * (each(1) * place + 3 * each(1)).real());
  const Tensor coils = 1 / (place - 1.6 * ag::exp(0.785i * ag::arange(8).reshape({8, 1, 1})) - 0.05 * each(8)).square();
  const Tensor frequency = (ag::fftfreq(size) + 1i * ag::fftfreq(size).unsqueeze(1)).abs();
  const Tensor mask = ag::rand({count, 1, size, size}, ag::f32, {}, generator) < 0.06 / frequency;
  Scan scan{.maps = coils / root_sum_of_squares(coils), .mask = mask.to(ag::f32), .truth = truth};
  scan.data = scan.combine(scan.measure(truth + 0.04 * noise(scan.maps.shape())));
  return scan;
}

/// The maps come from the fully sampled centre of k-space, and the scale from the brightest pixel.
Scan measured(const Tensor& centred) {
  const Tensor k = ag::ifftshift(centred.to(ag::cf32), {1, 2}).unsqueeze(0);
  const auto bins = [&](int dim) { return ag::fftfreq(k.size(dim)) * k.size(dim); };
  const auto images = [](const Tensor& spectra) { return ag::fftshift(ag::ifft2(spectra), {2, 3}); };
  const Tensor blurred = images(k * ag::exp((bins(2).square().unsqueeze(1) + bins(3).square()) / -60));
  Scan scan{.maps = blurred / root_sum_of_squares(blurred), .mask = (root_sum_of_squares(k) > 0).to(ag::f32)};
  scan.data = scan.combine(ag::fft2(images(k))) / root_sum_of_squares(images(k)).max();
  return scan;
}

ag::HeatMap picture(const std::string& title, const Tensor& x) {
  return {title, x.size(3), x[0].abs().to_vector<double>()};
}

}  // namespace

int main(int argc, char** argv) try {
  const std::optional<Scan> patient = argc > 1 ? std::optional(measured(ag::read_npy(argv[1]))) : std::nullopt;
  const ag::ConvLayerOptions options{.padding = ag::same, .bias = false, .dtype = ag::cf32};
  ag::Sequential artifacts(ag::Conv2d(1, 12, 3, options), ag::CReLU(), ag::Conv2d(12, 12, 3, options), ag::CReLU(),
                           ag::Conv2d(12, 1, 3, options));
  const auto unrolled = [&](const Scan& scan) {
    Tensor x = scan.solve(scan.data, ag::tensor(0.05F), 4);
    for (int round = 0; round < 4; ++round) x = scan.solve(x - artifacts(x), ag::tensor(0.05F), 3);
    return x;
  };
  constexpr int steps = 300;
  ag::Adam optimizer(artifacts.parameters());
  ag::OneCycleLR schedule(optimizer, 1e-2, steps, {.pct_start = 0.1});
  const ag::Generator training(1);
  for (int step = 0; step < steps; ++step) {
    const Scan scan = phantoms(2, 32, training);
    optimizer.zero_grad();
    ag::l1_loss(unrolled(scan), scan.truth).backward();
    optimizer.step();
    schedule.step();
  }

  // CG-SENSE is regularized by stopping early. It gets the number of iterations that is best on validation phantoms.
  const ag::NoGrad no_grad;
  const auto sense = [](const Scan& scan, int count) { return scan.solve(0 * scan.data, ag::tensor(0.0F), count); };
  const Scan validation = phantoms(8, 64, ag::Generator(2)), test = phantoms(16, 64, ag::Generator(3));
  const auto score = [&](int count) { return validation.nmse_db(sense(validation, count)); };
  const int best = std::ranges::min({2, 3, 4, 6, 8, 10, 12, 16, 24, 32}, {}, score);
  std::cout << "validation NMSE, dB: CG-SENSE " << score(best) << " in " << best << " iterations, unrolled "
            << validation.nmse_db(unrolled(validation)) << '\n';
  const Tensor plain = sense(test, best), learned = unrolled(test);
  std::cout << "test NMSE, dB: CG-SENSE " << test.nmse_db(plain) << ", unrolled " << test.nmse_db(learned) << '\n';
  std::vector maps = {picture("Phantom", test.truth), picture("CG-SENSE", plain), picture("Unrolled", learned)};
  if (patient) maps.push_back(picture("Measured: CG-SENSE", sense(*patient, best)));
  if (patient) maps.push_back(picture("Measured: unrolled", unrolled(*patient)));
  ag::write_svg("mri.svg", {}, maps);
  return test.nmse_db(learned) < test.nmse_db(plain) - 1 ? 0 : 1;
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
