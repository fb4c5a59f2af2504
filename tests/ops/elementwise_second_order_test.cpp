// Higher derivatives of the element-wise operations, reductions and losses, at the points where they are easily lost.
#include <argand/tests/support/testing.hpp>

#include <array>
#include <cmath>
#include <map>

namespace argand::testing {
namespace {

using Function = std::function<Tensor(const Tensor&)>;
using Functions = std::map<std::string, Function>;

Function plain(Tensor (*op)(const Tensor&)) { return op; }

Tensor random_like(const Tensor& x, std::uint64_t seed) {
  return randn(x.shape(), x.dtype(), device(), Generator(seed));
}

/// A real number that depends on every part of every element.
Tensor projected(const Tensor& y, std::uint64_t seed) { return sum((y * random_like(y, seed)).real()); }

/// The gradient of a projection of f, then that of a projection of the gradient, and so on.
Tensor derivative(const Function& f, const Tensor& x, int order, bool records_last = false) {
  const Tensor leaf = x.detach().requires_grad_();
  Tensor y = f(leaf);
  for (int i = 1; i <= order; ++i) y = grad(projected(y, i), {leaf}, {.create_graph = i < order || records_last})[0];
  return y;
}

/// Holds each of the first three derivatives to its recorded form, and each of the next to a central difference.
void check_smooth(const Functions& functions, const Tensor& x) {
  constexpr double step = 1e-6;
  const Tensor direction = random_like(x, 99);
  for (const auto& [name, f] : functions) {
    for (int order = 1; order <= 3; ++order) {
      SCOPED_TRACE(name + ", order " + std::to_string(order) + ", " + to_string(x));
      const Tensor exact = derivative(f, x, order);
      const double size = 1 + norm(exact).item<double>();
      EXPECT_LE(norm(derivative(f, x, order, true) - exact).item<double>(), 1e-13 * size);
      if (order == 1) continue;
      const Tensor rise =
          derivative(f, x + step * direction, order - 1) - derivative(f, x - step * direction, order - 1);
      EXPECT_NEAR(sum((exact * conj(direction)).real()).item<double>(),
                  projected(rise, order).item<double>() / (2 * step), 1e-7 * size);
    }
  }
}

/// The derivatives of a real function at each element, from the first to the third.
std::vector<Tensor> slopes(const Function& f, const Tensor& x) {
  const Tensor leaf = x.detach().requires_grad_();
  std::vector<Tensor> all(3);
  Tensor y = f(leaf);
  for (Tensor& slope : all) slope = y = grad(sum(y), {leaf}, {.create_graph = true})[0];
  return all;
}

TEST(ElementwiseSecondOrder, HolomorphicFunctionsAreSmoothOnTheAxesAndAtZero) {
  const Functions functions = {{"exp", plain(exp)},
                               {"sin", plain(sin)},
                               {"cos", plain(cos)},
                               {"tanh", plain(tanh)},
                               {"sigmoid", plain(sigmoid)},
                               {"log", [](const Tensor& z) { return log(z + 2); }},
                               {"sqrt", [](const Tensor& z) { return sqrt(z + 2); }},
                               {"cube by products", [](const Tensor& z) { return z * z * z; }},
                               {"div", [](const Tensor& z) { return z / (z * z + 3); }},
                               {"pow 0", [](const Tensor& z) { return pow(z, 0); }},
                               {"pow 1", [](const Tensor& z) { return pow(z, 1); }},
                               {"pow 2", [](const Tensor& z) { return pow(z, 2); }},
                               {"pow 3", [](const Tensor& z) { return pow(z, 3); }},
                               {"pow of both", [](const Tensor& z) { return pow(z + 2, z); }},
                               {"a cotangent of 0", [](const Tensor& z) { return z * exp(z) * log(z + 2); }}};
  check_smooth(functions, make({0, 0.7, -0.4}, f64));
  check_smooth(functions, make({0, 0.7, -0.4, 0.6i, -0.9i, 0.3 - 0.5i}, cf64));
}

TEST(ElementwiseSecondOrder, TanhAndSigmoidKeepTheirDigitsNearZeroAndInTheTails) {
  for (const double x : {0x1p-40, -0x1p-12, 0.25, 12.0, -30.0}) {
    const double slope = 1 / (std::cosh(x) * std::cosh(x));
    const double t = std::tanh(x);
    const std::array wanted = {slope, -2 * t * slope, (6 * t * t - 2) * slope};
    const std::vector<Tensor> of_tanh = slopes(plain(tanh), make({x}, f32));
    // This is the same function of x, up to a constant.
    const std::vector<Tensor> of_sigmoid = slopes([](const Tensor& u) { return 2 * sigmoid(2 * u); }, make({x}, f32));
    for (std::size_t i = 0; i < wanted.size(); ++i) {
      EXPECT_NEAR(of_tanh[i].item<double>() / wanted[i], 1, 1e-5) << x << ", order " << i + 1;
      EXPECT_NEAR(of_sigmoid[i].item<double>() / wanted[i], 1, 1e-5) << x << ", order " << i + 1;
    }
  }
}

TEST(ElementwiseSecondOrder, ActivationsAreSmoothOnTheAxes) {
  const Functions everywhere = {
      {"cgelu", [](const Tensor& z) { return cgelu(z); }},
      {"cgelu by tanh", [](const Tensor& z) { return cgelu(z, {GELUApproximation::tanh}); }},
      {"csilu", plain(csilu)},
      {"csoftplus", [](const Tensor& z) { return csoftplus(z, {.beta = 2, .threshold = 5}); }},
      {"polar", [](const Tensor& z) { return polar(z.real(), z.imag()); }},
      {"channels", [](const Tensor& z) { return exp(channels_to_complex(sin(complex_to_channels(z, 0)), 0)); }}};
  check_smooth(everywhere, make({0, 3, -1.5i, 0.3 - 0.5i}, cf64));
  const Functions off_zero = {{"abs", plain(abs)},
                              {"sgn", plain(sgn)},
                              {"angle", [](const Tensor& z) { return cos(angle(z)); }},
                              {"cardioid", plain(cardioid)},
                              {"modrelu", [](const Tensor& z) { return modrelu(z, z[1].real() / 2); }}};
  check_smooth(off_zero, make({1, -0.4, -2, 0.6i, -0.9i, 0.3 - 0.5i, 0.1i}, cf64));
}

TEST(ElementwiseSecondOrder, LossesAreSmoothAtAnErrorOfZero) {
  for (const DType dtype : {f64, cf64}) {
    // Each function takes the input and the target from one tensor, whose first sample has no error.
    const auto of_pair = [](auto loss) { return [=](const Tensor& x) { return loss(x[0], x[1]); }; };
    using T = const Tensor&;
    const Functions losses = {
        {"mse", of_pair([](T a, T b) { return mse_loss(a, b); })},
        {"squares", of_pair([](T a, T b) { return mse_loss(a, b, {Reduction::none}); })},
        {"huber", of_pair([](T a, T b) { return huber_loss(a, b, {Reduction::none}); })},
        {"nmse", of_pair([](T a, T b) { return nmse_loss(a, b, {Reduction::none}); })},
        {"nmse of one sample", of_pair([](T a, T b) { return nmse_loss(a[0], b[0], {.eps = 0.5}); })},
        {"nmse of a constant", [dtype](T x) { return nmse_loss(x[0], make({1, 0, 2i, 2, 2, 2}, dtype, {2, 3})); }},
        {"nmse of a zero target", [](T x) { return nmse_loss(x[0], x[0][0].expand({2, 3}) - x[1][0], {.eps = 0.5}); }},
        {"si_snr", of_pair([](T a, T b) { return si_snr_loss(a, b, {.eps = 0.1}); })}};
    check_smooth(losses, make({1, 0, 2i, 3, 0.5, 0.4i, 1, 0, 2i, -1, 0.5, 0.2}, dtype, {2, 2, 3}));
  }
}

TEST(ElementwiseSecondOrder, ReductionsAreSmoothAtConstantInputsAndAtZeros) {
  for (const DType dtype : {f64, cf64}) {
    check_smooth({{"var", [](const Tensor& x) { return var(x, 1); }},
                  {"var of all", [](const Tensor& x) { return exp(var(x, {}, {.correction = 0})); }},
                  {"mean", [](const Tensor& x) { return exp(mean(x, 0)); }},
                  {"norm 2", [](const Tensor& x) { return norm(x, {.dim = 0}); }},
                  {"norm 4", [](const Tensor& x) { return norm(x, {.p = 4, .dim = 0}); }},
                  {"norm 1.5", [](const Tensor& x) { return norm(x + 1, {.p = 1.5, .dim = 1}); }},
                  {"largest modulus", [](const Tensor& x) { return exp(norm(x, {.p = inf}) - max(x.real())); }}},
                 make({0, 0, 0, 0.5, 0.5, 0.5, 0, 1.0 + 1i, -0.3}, dtype, {3, 3}));
  }
}

TEST(ElementwiseSecondOrder, HiddenScoresCountForNothing) {
  const Tensor hidden = make({0, -inf, 0, 0, 0, 0}, f64, {2, 3});
  const Tensor labels = placed(tensor({2, 1}));
  check_smooth({{"softmax", [&](const Tensor& x) { return softmax(x + hidden, 1); }},
                {"log_softmax", [&](const Tensor& x) { return where(hidden == 0, log_softmax(x + hidden, 1), 0); }},
                {"labels", [&](const Tensor& x) { return cross_entropy(x + hidden, labels); }},
                {"entropy", [&](const Tensor& x) { return cross_entropy(x + hidden, softmax(x + hidden, 1)); }}},
               make({0, 1, 0, 0.5, -1, 2}, f64, {2, 3}));
}

TEST(ElementwiseSecondOrder, ASixteenBitSoftmaxIsDifferentiatedThroughItsUnroundedResult) {
  const Tensor x = make({0, 1, -0.5, 2}, f16);
  const Tensor weight = make({1, -2, 0.5, 3}, f32);
  for (const bool logarithm : {false, true}) {
    const Function f = [&](const Tensor& scores) {
      const Tensor y = logarithm ? log_softmax(scores, 0) : softmax(scores, 0);
      const Tensor slope = grad(sum(pow(y, 2) * weight), {scores}, {.create_graph = true})[0];
      return slope * weight;
    };
    EXPECT_LT(relative_error(slopes(f, x)[0], slopes(f, x.to(f32))[0]), 0x1p-8);
  }
}

TEST(ElementwiseSecondOrder, AMaskedSingularityStaysOutOfEveryOrder) {
  const Tensor x = make({0, 1}, f64);
  const auto root = [](const Tensor& t) { return sqrt(sqrt(t * t * t * t)); };
  for (const Function& f : {Function([&](const Tensor& t) { return where(t > 0, root(t) * t, 0); }),
                            Function([&](const Tensor& t) { return pow(root(t) * (t > 0), 2); })}) {
    const std::vector<Tensor> all = slopes(f, x);
    EXPECT_TRUE(holds(all[0], {0, 2}, 1e-14));
    EXPECT_TRUE(holds(all[1], {0, 2}, 1e-14));
    EXPECT_LT(norm(all[2]).item<double>(), 1e-13);
  }
  // The first derivative is infinite at 0, but only the other element of it is used.
  const Tensor scale = make_leaf({4}, f64);
  const Tensor t = make_leaf({0, 1}, f64);
  const Tensor slope = grad(sum(sqrt(scale * t)), {t}, {.create_graph = true})[0];
  EXPECT_TRUE(holds(grad(slope[1], {scale})[0], {0.125}));
}

TEST(ElementwiseSecondOrder, KinksGiveZeroInEveryOrder) {
  Functions functions = {{"abs", plain(abs)},
                         {"angle", plain(angle)},
                         {"sgn", plain(sgn)},
                         {"cardioid", plain(cardioid)},
                         {"zrelu", plain(zrelu)},
                         {"modrelu", [](const Tensor& z) { return modrelu(z, ones({1}, f32, device())); }},
                         {"l1_loss", [](const Tensor& z) { return l1_loss(z, zeros_like(z)); }},
                         {"relative_l2_loss", [](const Tensor& z) { return relative_l2_loss(z + 1, ones_like(z)); }},
                         {"nmse_loss", [](const Tensor& z) { return nmse_loss(z, 2 * z); }}};
  for (const double p : {0.5, 1.0, 1.5, 2.0, 3.0, 4.0, inf}) {
    functions["norm " + std::to_string(p)] = [p](const Tensor& z) { return norm(z, {.p = p}); };
  }
  for (const auto& [name, f] : functions) {
    for (const DType dtype : {f32, cf32}) {
      for (int order = 1; order <= 3; ++order) {
        EXPECT_TRUE(holds(derivative(f, zeros({2}, dtype, device()), order, true), {0, 0})) << name << ' ' << order;
      }
    }
  }
}

TEST(ElementwiseSecondOrder, GatesHaveTheirLimitsAtTheInfinities) {
  const Functions gates = {{"gelu", [](const Tensor& x) { return gelu(x); }},
                           {"gelu by tanh", [](const Tensor& x) { return gelu(x, {GELUApproximation::tanh}); }},
                           {"silu", plain(silu)},
                           {"softplus", [](const Tensor& x) { return softplus(x); }}};
  for (const auto& [name, f] : gates) {
    const std::vector<Tensor> all = slopes(f, make({-inf, -1e30, 1e30, inf}, f32));
    EXPECT_TRUE(holds(all[0], {0, 0, 1, 1})) << name;
    EXPECT_TRUE(holds(all[1], {0, 0, 0, 0})) << name;
    EXPECT_TRUE(holds(all[2], {0, 0, 0, 0})) << name;
  }
}

}  // namespace
}  // namespace argand::testing
