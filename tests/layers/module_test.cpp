#include <argand/kernels/dispatch.hpp>
#include <argand/tests/support/machines.hpp>
#include <argand/tests/support/testing.hpp>

#include <latch>
#include <thread>

namespace argand::testing {
namespace {

struct Shortcut : Module {
  Conv1d conv = register_module("conv", Conv1d(2, 2, 3, {.padding = same, .dtype = cf32}));
  Tensor gain = register_parameter("gain", ones({1}));
  Tensor offset = register_buffer("offset", zeros({1}));

  Shortcut() : Module("Shortcut") {}
  Tensor forward(const Tensor& x) const override { return x + gain * conv(x) + offset; }

  using Module::register_parameter;
};

std::vector<std::string> names_of(const Module& module) {
  std::vector<std::string> names;
  for (const auto& named : module.named_parameters()) names.push_back(named.first);
  return names;
}

Sequential classifier() {
  return {Conv1d(1, 4, 5, {.padding = same, .dtype = cf32}), ModReLU(4), AvgPool1d(4), Abs(), Flatten(), Dense(32, 2)};
}

TEST(Module, NamesParametersAsPyTorchDoes) {
  const Sequential net{Dense(2, 3), ReLU(), Sequential{Shortcut(), Conv2d(1, 1, 1, {.bias = false})}};
  EXPECT_EQ(names_of(net), (std::vector<std::string>{"0.weight", "0.bias", "2.0.gain", "2.0.conv.weight",
                                                     "2.0.conv.bias", "2.1.weight"}));
  EXPECT_EQ(net.real_parameter_count(), 9 + 1 + 2 * 14 + 1);
}

TEST(Module, RefusesBadMembers) {
  Shortcut module;
  Sequential net{module};
  EXPECT_TRUE(throws([&] { module.register_parameter("conv", ones({1})); }, {"already", "conv"}));
  EXPECT_TRUE(throws([&] { module.register_parameter("a.b", ones({1})); }, {"dot"}));
  EXPECT_TRUE(throws([&] { net.push_back(net); }, {"itself"}));
  EXPECT_TRUE(throws([&] { net[1]; }, {"index 1", "1 modules"}));
  const Shortcut loose;
  EXPECT_TRUE(throws<TypeError>([&] { net.push_back<Module>(loose); }, {"Shortcut", "base class"}));
  EXPECT_TRUE(throws<TypeError>([&] { net.at<Dense>(0); }, {"Shortcut", "own type"}));
  EXPECT_TRUE(throws<GradientError>([&] { module.register_parameter("tied", module.gain * 2); }, {"tied", "forward"}));
  EXPECT_TRUE(throws([&] { module.conv = Conv1d(1, 1, 1); }, {"child", "replaced"}));
  static_assert(!std::is_assignable_v<Module&, Dense>);
}

TEST(Module, LayersOfOneNetworkMakeAnother) {
  Sequential net{Dense(2, 4), Dense(4, 3)};
  const Tensor weight = net.at<Dense>(0).weight();
  net = Sequential{net[0], Dense(4, 5)};
  sum(net(ones({2}))).backward();
  EXPECT_EQ(net(ones({2})).shape(), Shape{5});
  EXPECT_TRUE(weight.grad().defined());
}

TEST(Module, CopiesShareAndClonesDoNot) {
  const Shortcut original;
  Shortcut copy = original;
  Shortcut separate = clone(original);
  const Tensor x = randn({1, 2, 5}, cf32);
  const Tensor before = original(x);
  EXPECT_TRUE(equal(separate(x), before));
  const NoGrad no_grad;
  for (const Tensor& parameter : separate.parameters()) parameter.fill_(0);
  separate.offset.fill_(1);
  separate.eval();
  EXPECT_TRUE(equal(separate(x), x + 1));
  EXPECT_TRUE(equal(original(x), before));
  EXPECT_TRUE(original.conv.is_training());

  copy.gain.fill_(0);
  copy.eval();
  EXPECT_TRUE(equal(original(x), x));
  EXPECT_FALSE(original.conv.is_training());
}

TEST(Module, TiedLayersAreListedOnceAndStayTiedInAClone) {
  const Dense layer(1, 1, {.bias = false});
  const Sequential twice = Sequential{layer, layer}.clone();
  ASSERT_EQ(names_of(twice), std::vector<std::string>{"0.weight"});
  twice.parameters()[0].detach().fill_(3);
  const Tensor y = twice(ones({1}));
  y.backward();
  EXPECT_TRUE(holds(y, {9}));
  EXPECT_TRUE(holds(twice.parameters()[0].grad(), {6}));
  EXPECT_FALSE(layer.weight().grad().defined());
}

TEST(Module, CastingKeepsEachParametersDomain) {
  Shortcut module;
  const Tensor weight = module.conv.weight().clone();
  sum(abs(module(ones({1, 2, 3})))).backward();
  for (const DType dtype : {f64, cf64}) {
    module.to(dtype);
    EXPECT_TRUE(equal(module.conv.weight(), weight.to(cf64)));
    EXPECT_EQ(module.gain.dtype(), f64);
    EXPECT_EQ(module.gain.grad().dtype(), f64);
    EXPECT_EQ(module.offset.dtype(), f64);
  }
  EXPECT_TRUE(throws<TypeError>([&] { module.to(i32); }, {"i32"}));
}

TEST(Module, PrintsASummary) {
  EXPECT_EQ(to_string(classifier()),
            "Sequential\n"
            "  0: Conv1d(1, 4, 5, padding=same)  weight cf32 [4, 1, 5], bias cf32 [4]\n"
            "  1: ModReLU(4)                     bias f32 [4]\n"
            "  2: AvgPool1d(4)\n"
            "  3: Abs\n"
            "  4: Flatten\n"
            "  5: Dense(32, 2)                   weight f32 [2, 32], bias f32 [2]\n"
            "118 real parameters on cpu\n");
}

/// The threads start together and on empty caches, so they also race to make each plan and kept weight.
void expect_same_on_eight_threads(const Sequential& net, const std::vector<Tensor>& inputs) {
  std::vector<Tensor> expected;
  expected.reserve(inputs.size());
  for (const Tensor& x : inputs) expected.push_back(net(x).detach());
  empty_cache();
  std::latch start(8);
  std::vector<std::jthread> threads(8);
  for (std::size_t i = 0; i < threads.size(); ++i) {
    threads[i] = std::jthread([&, i] {
      std::optional<NoGrad> no_grad;
      if (i % 4 > 0) no_grad.emplace();  // some forget it
      start.arrive_and_wait();
      for (std::size_t turn = i; turn < i + 4; ++turn) {
        EXPECT_TRUE(equal(net(inputs[turn % inputs.size()]), expected[turn % inputs.size()]));
        if (i == 0) empty_cache();
      }
    });
  }
}

TEST(Module, EightThreadsGetTheResultsOfOne) {
  Sequential net{Spectrogram({.n_fft = 30, .hop_length = 8, .power = std::nullopt}),
                 Conv1d(16, 32, 15, {.dtype = cf32}),
                 BatchNorm1d(32, {.dtype = cf32}),
                 ModReLU(32),
                 SpectralConv1d(32, 32, 4, {.dtype = cf32}),
                 Conv1d(32, 32, 3, {.groups = 32, .dtype = cf32}),
                 Dropout(),
                 Abs(),
                 Conv1d(32, 32, 3),
                 GroupNorm(4, 32),
                 MaxPool1d(8),
                 Transpose(1, 2),
                 MultiheadAttention(32, 4, {.batch_first = true}),
                 LayerNorm(32),
                 GRU(32, 8, {.batch_first = true}),
                 Dense(8, 2)};
  net.eval();
  const std::vector<Tensor> inputs = {randn({2, 2400}), randn({3, 1152})};  // 131 steps need Bluestein's method
  for_each_machine([&] {
    kernels::DispatchScope scope;
    net(inputs.front());
    EXPECT_TRUE(scope.ran().contains("conv/fourier"));
    net.unfreeze();
    expect_same_on_eight_threads(net, inputs);
    net.freeze();
    expect_same_on_eight_threads(net, inputs);
  });
}

TEST(Module, TakesAnEmptyBatch) {
  const Sequential net = classifier();
  const Tensor y = net(zeros({0, 1, 32}, cf32));
  EXPECT_EQ(y.shape(), Shape({0, 2}));
  sum(y).backward();
  for (const Tensor& parameter : net.parameters()) EXPECT_TRUE(equal(parameter.grad(), zeros_like(parameter)));
}

TEST(Module, LearnsInEveryPrecisionWithAnOptimizerMadeBeforeTheCast) {
  for (const DType dtype : {cf16, cbf16, cf32, cf64}) {
    manual_seed(1);
    Sequential net = classifier();
    Adam optimizer(net.parameters(), {.lr = 0.02});
    net.to(dtype);
    // Tones of opposite frequency and random phase differ only in how their parts relate.
    const Tensor labels = randint(2, {64});
    const Tensor x = polar(1, (labels - 0.5).reshape({64, 1, 1}) * arange(32) + 6.28 * rand({64, 1, 1})).to(dtype);
    for (int step = 0; step < 40; ++step) {
      net.zero_grad();
      cross_entropy(net(x), labels).backward();
      optimizer.step();
    }
    EXPECT_EQ(net(x).dtype(), real_dtype(dtype));
    EXPECT_LT(cross_entropy(net(x), labels).item<double>(), 0.05) << dtype;
  }
}

}  // namespace
}  // namespace argand::testing
