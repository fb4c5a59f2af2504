// Activation, dropout and adapter layers, and the containers that branch.
#include <argand/tests/support/testing.hpp>

namespace argand::testing {
namespace {

Tensor drawn(const Shape& shape, DType dtype) { return randn(shape, dtype, device(), Generator(3)); }

/// The same values, stored with the channels innermost.
Tensor channels_last(const Tensor& x) { return x.permute({0, 2, 1}).contiguous().permute({0, 2, 1}); }

TEST(ActivationLayers, AreTheirFunctions) {
  const Tensor z = drawn({2, 3, 5}, cf32);
  const Tensor x = z.real();
  const Tensor slopes = full({3}, 0.5, f32, device());
  const PReLUOptions half{.init = 0.5, .device = device()};
  const GELUOptions rough{GELUApproximation::tanh};
  const std::vector<std::pair<Tensor, Tensor>> pairs = {
      {LeakyReLU({.negative_slope = 0.2})(x), leaky_relu(x, {.negative_slope = 0.2})},
      {CLeakyReLU({.negative_slope = 0.2})(z), cleaky_relu(z, {.negative_slope = 0.2})},
      {PReLU(3, half)(x), prelu(x, slopes)},
      {CPReLU(3, half)(z), cprelu(z, slopes)},
      {GELU(rough)(x), gelu(x, rough)},
      {CGELU(rough)(z), cgelu(z, rough)},
      {SiLU()(x), silu(x)},
      {CSiLU()(z), csilu(z)},
      {Softplus({.beta = 2, .threshold = 1})(x), softplus(x, {.beta = 2, .threshold = 1})},
      {CSoftplus({.beta = 2, .threshold = 1})(z), csoftplus(z, {.beta = 2, .threshold = 1})},
      {Softmax(1)(x), softmax(x, 1)},
      {LogSoftmax(-1)(x), log_softmax(x, -1)},
      {Sigmoid()(z), sigmoid(z)},
      {CSigmoid()(z), csigmoid(z)},
      {Tanh()(z), tanh(z)},
      {CTanh()(z), ctanh(z)},
      {Sin()(z), sin(z)},
      {Cos()(z), cos(z)},
      {ZReLU()(z), zrelu(z)},
      {Cardioid()(z), cardioid(z)},
      {Identity()(z), z},
      {Real()(z), x},
      {Imag()(z), z.imag()},
      {Angle()(z), angle(z)},
      {ComplexToChannels()(z), cat({x, z.imag()}, 1)},
      {ChannelsToComplex(-1)(ComplexToChannels(-1)(z)), z}};
  for (std::size_t i = 0; i < pairs.size(); ++i) EXPECT_TRUE(equal(pairs[i].first, pairs[i].second)) << "pair " << i;
}

TEST(ActivationLayers, PReluLearnsARealWeightOfItsOwn) {
  const CPReLU layer(2, {.device = device(), .dtype = cf64});
  const CPReLU copy = layer.clone();
  sum(copy(make({{-1, -2}, {3, -4}}, cf64, {1, 2}))).backward(make({{1, 1}}, cf64, {}));
  EXPECT_EQ(copy.named_parameters().at(0).first, "weight");
  EXPECT_TRUE(equal(copy.weight(), full({2}, 0.25, f64, device())));
  EXPECT_TRUE(holds(copy.weight().grad(), {-3, -4}));
  EXPECT_FALSE(layer.weight().grad().defined());
  EXPECT_TRUE(throws([] { PReLU(0); }, {"PReLU: ", "num_parameters", "0"}));
}

TEST(ActivationLayers, ShowTheOptionsThatDifferFromTheirDefaults) {
  const Sequential net{LeakyReLU(),
                       CLeakyReLU({.negative_slope = 0.2}),
                       CGELU({GELUApproximation::tanh}),
                       Softplus({.beta = 2.5}),
                       Dropout2d(0.1),
                       Parallel({.cat_dim = 1}, Residual(Softmax(-1)))};
  EXPECT_TRUE(mentions(
      to_string(net), {"LeakyReLU()", "CLeakyReLU(negative_slope=0.2)", "CGELU(approximate=tanh)", "Softplus(beta=2.5)",
                       "Dropout2d(0.1)", "5: Parallel(cat_dim=1)", "5.0: Residual", "5.0.0: Softmax(-1)"}));
}

TEST(ActivationLayers, KeepTheMemoryOrder) {
  const Tensor z = channels_last(drawn({2, 3, 5}, cf32));
  const Sequential layers{CGELU(),
                          CPReLU(3, {.device = device()}),
                          Tanh(),
                          Dropout(),
                          Dropout1d(),
                          Residual(CSiLU()),
                          Sequential{ComplexToChannels(), ChannelsToComplex()}};
  for (const Module& layer : layers) EXPECT_EQ(layer(z).strides(), z.strides()) << layer;
}

TEST(HardCase, DropoutHasOneMaskForBothParts) {
  for (const DType dtype : {cf16, cbf16, cf32, cf64}) {
    const Tensor z = full({4000}, Number(1, 1), dtype, device()).requires_grad_();
    const Tensor y = dropout(z, 0.5, {.generator = Generator(1)});
    const Numbers values = y.to_vector<Number>();
    const int64_t kept = std::ranges::count(values, Number(2, 2));
    EXPECT_EQ(kept + std::ranges::count(values, Number()), 4000);
    EXPECT_NEAR(kept, 2000, 4 * std::sqrt(1000));
    y.backward(z.detach());
    EXPECT_TRUE(equal(z.grad(), y.detach()));
  }
}

TEST(DropoutLayers, DrawAfreshFromTheSeedAndOnlyInTraining) {
  const Tensor z = drawn({6, 7, 5}, cf32);
  Sequential net{Dropout(0.25), Dropout1d(0.25)};
  manual_seed(11);
  const Tensor first = net(z);
  EXPECT_FALSE(equal(net(z), first));
  const DropoutOptions seeded{.generator = Generator(11)};
  EXPECT_TRUE(equal(placed(dropout1d(dropout(z.to(Device::cpu()), 0.25, seeded), 0.25, seeded)), first));

  net.eval();
  manual_seed(11);
  EXPECT_TRUE(equal(net(z), z));
  net.train();
  EXPECT_TRUE(equal(net(channels_last(z)), first)) << "evaluation draws nothing";
  EXPECT_TRUE(throws([] { Dropout3d(-0.1); }, {"Dropout3d: ", "[0, 1]", "-0.1"}));
}

TEST(Branches, ResidualAddsTheInputToWhatItsModulesMakeOfIt) {
  const Residual block{Dense(3, 4, {.device = device(), .dtype = cf32}), CTanh(),
                       Dense(4, 3, {.device = device(), .dtype = cf32})};
  const Tensor z = drawn({2, 3}, cf32);
  EXPECT_TRUE(equal(block(z), z + block[2](ctanh(block[0](z)))));
  EXPECT_EQ(block.named_parameters().at(2).first, "2.weight");

  const Residual copy = block.clone();
  sum(abs(copy(z))).backward();
  EXPECT_TRUE(copy.at<Dense>(0).weight().grad().defined());
  EXPECT_FALSE(block.at<Dense>(0).weight().grad().defined());
  EXPECT_TRUE(throws([&] { Residual(Dense(3, 1, {.device = device()}))(z); }, {"Residual: ", "[2, 3]", "[2, 1]"}));
}

TEST(Branches, ParallelAddsOrConcatenates) {
  const Tensor z = make_leaf({{3, 4}}, cf32, {1, 1});
  const Parallel joined({.cat_dim = 1}, Real(), Imag(), Abs());
  EXPECT_TRUE(equal(joined.clone()(z), make({3, 4, 5}, f32, {1, 3})));
  const Tensor total = Parallel{Real(), Imag(), Abs()}(z);
  sum(total).backward();
  EXPECT_TRUE(holds(total, {12}));
  EXPECT_TRUE(holds(z.grad(), {{1.6, 1.8}}, 1e-6));
  EXPECT_TRUE(throws([&] { Parallel(Real(), ComplexToChannels())(z); }, {"Parallel: ", "[1, 1]", "[1, 2]"}));
  EXPECT_TRUE(throws([&] { Parallel()(z); }, {"Parallel: ", "at least one"}));
}

TEST(Branches, ParallelRoundsItsSumOnce) {
  EXPECT_TRUE(equal(Parallel(Real(), Imag(), Imag())(make({{256, 1}}, cbf16)), make({258}, bf16)));
}

}  // namespace
}  // namespace argand::testing
