// A physics-informed neural network for the Helmholtz equation in one dimension:
//
//   u''(x) + k^2 u(x) = 0 on [0, 1],   u(0) = 1,   u'(1) = i k u(1).
//
// The last condition lets the wave leave without a reflection, so the solution is exp(i k x). The network never sees
// it: the loss is the residual of the equation, whose derivatives come from `grad`.
#include <argand/argand.hpp>

#include <numbers>

namespace ag = argand;

namespace {

constexpr double k = 2 * std::numbers::pi;
constexpr std::complex<double> ik(0, k);

/// du/dx at each point. Each u depends on its own x alone, so the gradient of a sum holds all the derivatives.
ag::Tensor derivative(const ag::Tensor& u, const ag::Tensor& x) {
  const auto slope = [&](const ag::Tensor& part) { return ag::grad(part.sum(), {x}, {.create_graph = true})[0]; };
  return ag::complex(slope(u.real()), slope(u.imag()));
}

ag::Tensor mean_square(const ag::Tensor& z) { return ag::mse_loss(z, ag::zeros_like(z)); }

}  // namespace

int main() try {
  ag::Sequential network(ag::Dense(1, 32, {.dtype = ag::cf32}), ag::CTanh(), ag::Dense(32, 32, {.dtype = ag::cf32}),
                         ag::CTanh(), ag::Dense(32, 1, {.dtype = ag::cf32}));
  // The network sees [-2, 2], and the condition at 0 holds by construction.
  const auto solution = [&](const ag::Tensor& x) { return 1 + x * network(4 * x - 2); };

  constexpr int steps = 4000;
  ag::Adam optimizer(network.parameters(), {.lr = 1e-2});
  ag::CosineAnnealingLR schedule(optimizer, steps);
  const ag::Tensor x = ag::linspace(0, 1, 64).unsqueeze(1).requires_grad_();
  for (int step = 1; step <= steps; ++step) {
    const ag::Tensor u = solution(x);
    const ag::Tensor du = derivative(u, x);
    const ag::Tensor residual = derivative(du, x) / (k * k) + u;
    const ag::Tensor reflection = du[-1] / ik - u[-1];
    const ag::Tensor loss = mean_square(residual) + 0.1 * mean_square(reflection);
    optimizer.zero_grad();
    loss.backward();
    optimizer.step();
    schedule.step();
    if (step % 500 == 0) std::cout << "step " << step << ": loss " << loss.item<double>() << '\n';
  }

  const ag::NoGrad no_grad;
  const ag::Tensor points = ag::linspace(0, 1, 1000).unsqueeze(1);
  const double error = (solution(points) - ag::exp(ik * points)).abs().max().item<double>();
  std::cout << "largest error on 1,000 points: " << error << '\n';
  return error < 1e-3 ? 0 : 1;
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
