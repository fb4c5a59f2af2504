// Higher derivatives of spectrograms, pooling and scattering, at the zeros and ties where they are easily lost.
#include <argand/tests/support/testing.hpp>

namespace argand::testing {
namespace {

using UnaryFunction = std::function<Tensor(const Tensor&)>;

/// The gradient of a random projection of f, then that of a projection of the gradient, and so on.
Tensor derivative(const UnaryFunction& f, const Tensor& x, int order, bool records_last = false) {
  const Tensor leaf = x.detach().requires_grad_();
  Tensor y = f(leaf);
  for (int i = 1; i <= order; ++i) {
    const Tensor projection = sum((y * placed_noise(y.shape(), y.dtype(), i)).real());
    y = grad(projection, {leaf}, {.create_graph = i < order || records_last})[0];
  }
  return y;
}

/// Holds the derivatives of f to those of the same function written with arithmetic alone.
void check_same_derivatives(const UnaryFunction& f, const UnaryFunction& plain, const Tensor& x, int orders) {
  for (int order = 1; order <= orders; ++order) {
    const Tensor expected = derivative(plain, x, order);
    EXPECT_LE(norm(derivative(f, x, order) - expected).item<double>(), 1e-11 * (1 + norm(expected).item<double>()))
        << "order " << order << " at " << x;
  }
}

Tensor squared(const Tensor& z) { return (z * conj(z)).real(); }

TEST(SecondOrder, APowerSpectrogramIsSmoothWhereBinsAreZero) {
  const Tensor window = ones({4}, f64, device());
  const auto powers = [&](const Tensor& x) { return squared(stft(x, 4, {.hop_length = 2, .center = false})); };
  // A constant has nothing but bin 0, and silence has not even that.
  for (const Tensor& x : {ones({8}, f64, device()), zeros({8}, f64, device()), ones({8}, cf64, device())}) {
    for (const double power : {2, 4}) {
      check_same_derivatives(
          [&](const Tensor& s) {
            return spectrogram(s, {.n_fft = 4, .window = window, .power = power, .center = false});
          },
          [&](const Tensor& s) { return power == 2 ? powers(s) : powers(s) * powers(s); }, x, 4);
    }
  }
}

TEST(SecondOrder, ALogMelBandIsSmoothWhereSomeOfItsBinsAreZero) {
  const Tensor filters = melscale_fbanks(5, 0, 8000, 2, 16000, {.dtype = f64, .device = device()}).transpose(0, 1);
  // The period of 4 samples leaves the odd bins empty.
  const Tensor x = make({3, 1, 0, -2, 3, 1, 0, -2}, f64);
  for (const double power : {2, 4}) {
    const MelSpectrogramOptions options{.n_fft = 8,
                                        .n_mels = 2,
                                        .window = ones({8}, f64, device()),
                                        .power = power,
                                        .center = false,
                                        .log = Logarithm::natural};
    const auto plain = [&](const Tensor& s) {
      const Tensor powers = squared(stft(s, 8, {.center = false}));
      return log(clamp(matmul(filters, power == 2 ? powers : powers * powers), options.amin));
    };
    check_same_derivatives([&](const Tensor& s) { return mel_spectrogram(s, options); }, plain, x, 3);
  }
}

TEST(SecondOrder, ARecordedSpectrogramGradientHasTheRangeOfThePlainOne) {
  const Tensor tone = cos(arange(128, f32, device()) * 0.3) + 0.01 * placed_noise({128}, f32, 1);
  for (const double power : {0.5, 2.0, 40.0}) {
    for (const double scale : {1e3, 1e37}) {
      const auto log_mel = [&](const Tensor& x) {
        return mel_spectrogram(x, {.n_fft = 64, .n_mels = 6, .power = power, .log = Logarithm::natural});
      };
      const auto slope = [&](bool recorded) { return derivative(log_mel, tone * scale, 1, recorded).to(f64) * scale; };
      EXPECT_LT(relative_error(slope(true), slope(false)), 1e-3) << power << ", " << scale;
    }
  }
}

TEST(SecondOrder, LpPoolingIsSmoothWhereSomeTapsAreZero) {
  for (const DType dtype : {f64, cf64}) {
    for (const double p : {2, 4}) {
      const auto plain = [&](const Tensor& x) {
        return pow(3 * avg_pool1d(p == 2 ? squared(x) : squared(x) * squared(x), 3, {.stride = 2}), 1 / p);
      };
      check_same_derivatives([&](const Tensor& x) { return lp_pool1d(x, p, 3, {.stride = 2}); }, plain,
                             make({0, 1.0 + 2i, 0, 0, -3, 0, 1.0 - 1i, 5}, dtype, {1, 8}), 4);
    }
  }
}

TEST(SecondOrder, AScatteredProductIsAPolynomialHoweverManyFactorsAreZero) {
  const Tensor index = placed(tensor({0, 1, 0, 0, 1, 0}));
  // The first two elements are the table.
  const auto scattered = [&](const Tensor& x) {
    return scatter_reduce(x.slice(0, 0, 2), 0, index, x.slice(0, 2), ScatterReduction::prod);
  };
  const auto plain = [](const Tensor& x) { return stack({x[0] * x[2] * x[4] * x[5] * x[7], x[1] * x[3] * x[6]}); };
  for (const DType dtype : {f64, cf64}) {
    check_same_derivatives(scattered, plain, make({2, 0, 0, 3.0 + 1i, 0, -1.0 + 2i, 0, 0}, dtype), 4);
    check_same_derivatives(scattered, plain, make({0, 1, 0, 0, 4, 2.0 - 1i, 5, 3}, dtype), 4);
  }
}

/// The second derivative of the sum of |f|^2 / 2, along a direction.
Tensor curvature(const UnaryFunction& f, const Tensor& x, const Numbers& direction) {
  const Tensor slope = grad(sum(squared(f(x))) / 2, {x}, {.create_graph = true})[0];
  return grad(slope, {x}, {.grad_outputs = make(direction, x.dtype(), x.shape())})[0];
}

TEST(SecondOrder, TiesAreBrokenAsInTheFirstOrder) {
  const UnaryFunction pooled = [](const Tensor& x) { return max_pool1d(x.unsqueeze(0), 3); };
  EXPECT_TRUE(holds(curvature(pooled, make_leaf({1, 2, 2}, f64), {1, 2, 4}), {0, 2, 0}));
  EXPECT_TRUE(holds(curvature(pooled, make_leaf({1, 2i, -2}, cf64), {1, 2, 4}), {0, 2, 0}));

  const UnaryFunction largest = [](const Tensor& x) {
    return scatter_reduce(zeros({1}, x.dtype(), device()), 0, zeros({3}, i64, device()), x, ScatterReduction::max);
  };
  EXPECT_TRUE(holds(curvature(largest, make_leaf({1, 2, 2}, f64), {1, 2, 4}), {0, 1.5, 1.5}));
  EXPECT_TRUE(holds(curvature(largest, make_leaf({1, 2i, 2i}, cf64), {1, 2, 4}), {0, 2, 0}));
}

TEST(SecondOrder, ThePaddingRowOfAnEmbeddingIsAConstant) {
  const UnaryFunction embedded = [](const Tensor& weight) {
    return embedding(placed(tensor({0, 2, 1, 2})), weight, {.padding_idx = -2});
  };
  EXPECT_TRUE(holds(curvature(embedded, make_leaf({1, 2, 3}, f64, {3, 1}), {1, 2, 4}), {1, 0, 8}));
}

}  // namespace
}  // namespace argand::testing
