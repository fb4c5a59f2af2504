// Modules whose forward is not the override, and the search for the tensors in their results.
#pragma GCC diagnostic error "-Woverloaded-virtual"

#include <argand/distributed/data_parallel.hpp>
#include <argand/tests/support/testing.hpp>

namespace argand::testing {
namespace {

struct Mixer : Module {
  Tensor gain = register_parameter("gain", full({1}, 2));

  std::pair<Tensor, Tensor> forward(const Tensor& a, const Tensor& b) const { return {gain * a + b, a - gain * b}; }
  auto operator()(const auto&... inputs) const { return forward(inputs...); }
};

struct Splitter : Module {
  struct Result {
    Tensor sum;
    std::optional<Tensor> difference;
    int64_t size;
  };

  Mixer mixer = register_module("mixer", Mixer());

  Result forward(Tensor x) const {  // NOLINT(performance-unnecessary-value-param): a reference would be the override
    const auto [sum, difference] = mixer(x, x);
    return {sum, difference, x.numel()};
  }
  auto operator()(const auto&... inputs) const { return forward(inputs...); }
};

struct WithDefault : Module {
  Tensor forward(const Tensor& x, double factor = 3) const { return x * factor; }
};

struct TakesByValue : Module {
  Tensor forward(Tensor x) const { return x = x + 1; }
};

struct WithBoth : Module {
  using Module::forward;
  Tensor forward(const Tensor& a, const Tensor& b) const { return a * b; }
};

TEST(Signatures, AModuleTakesAndReturnsSeveralTensors) {
  const Splitter net;
  Splitter copy = clone(net);
  copy.load_state_dict({{"mixer.gain", full({1}, 5)}});
  const auto [total, difference, size] = net(full({1}, 3));
  EXPECT_TRUE(holds(total, {9}));
  (total + 10 * difference.value_or(Tensor())).backward();
  EXPECT_TRUE(holds(net.mixer.gain.grad(), {3 - 30}));
  EXPECT_TRUE(holds(copy(full({1}, 3)).sum, {18}));
  EXPECT_FALSE(copy.mixer.gain.grad().defined());
}

TEST(Signatures, ContainersCallAnyForwardFromOneTensorToOne) {
  const Sequential net{WithDefault(), Residual(TakesByValue())};
  EXPECT_TRUE(holds(net(ones({1})), {7}));
  EXPECT_TRUE(holds(net.clone()(ones({1})), {7}));
  EXPECT_TRUE(holds(Sequential{net[0], net[0]}(ones({1})), {9}));
  EXPECT_TRUE(holds(net[0].forward(ones({1})), {3}));
  for (const Module& module : ModuleList{Mixer(), Splitter(), WithBoth()}) {
    EXPECT_TRUE(throws<TypeError>([&] { module(ones({1})); }, {"does not override", "operator()"}));
  }
  EXPECT_TRUE(holds(WithBoth().forward(full({1}, 2), full({1}, 3)), {6}));
}

TEST(Signatures, ACloneIsCalledAsItsOriginalIs) {
  const Sequential net{WithDefault()};
  const WithDefault copy = clone(net.at<WithDefault>(0));
  EXPECT_TRUE(holds(static_cast<const Module&>(copy)(ones({1})), {3}));
}

TEST(Signatures, ACopyIntoAPlainModuleIsExplainedAndHarmsNoOther) {
  const Sequential net{WithDefault(), ReLU()};
  for (const Module& layer : net) {
    const auto copy = layer;  // NOLINT(performance-unnecessary-copy-initialization): this is the mistake
    EXPECT_TRUE(throws<TypeError>([&] { copy(ones({1})); }, {"plain Module", "auto&"}));
    EXPECT_TRUE(throws<TypeError>([&] { Sequential{copy}(ones({1})); }, {"plain Module"}));
  }
  EXPECT_TRUE(holds(net(ones({1})), {3}));
  EXPECT_TRUE(holds(Sequential{net[1], net[0]}(ones({1})), {3}));
}

TEST(Signatures, AListServesModulesOfSeveralInputsAsTheirOwnType) {
  const ModuleList mixers{Mixer(), Mixer()};
  const auto [sum, difference] = mixers.at<Mixer>(1)(full({1}, 1), full({1}, 3));
  EXPECT_TRUE(holds(cat({sum, difference}), {5, -5}));
}

TEST(Signatures, EveryTensorOfAResultIsFound) {
  const auto number = [](int value) { return full({1}, value); };
  std::tuple result{number(0),
                    std::pair{std::string("text"), std::vector{number(1), number(2)}},
                    Splitter::Result{number(3), number(4), 0},
                    Splitter::Result{number(5), std::nullopt, 0},
                    std::map<std::string, Tensor>{{"a", number(6)}},
                    RecurrentResult<LSTMState>{number(7), {number(8), number(9)}},
                    std::array{number(10)},
                    Shape{1},
                    f32};
  std::vector<Tensor*> found;
  detail::find_tensors(result, found);
  ASSERT_EQ(found.size(), 11);
  for (int i = 0; i < 11; ++i) EXPECT_TRUE(holds(*found[i], {Number(i)}));

  const Mixer mixer;
  const auto [first, second] = DistributedDataParallel(mixer, {.communicator = Communicator()}).run(1, [&] {
    return mixer(number(1), number(3));
  });
  EXPECT_TRUE(holds(cat({first, second}), {5, -5}));
}

}  // namespace
}  // namespace argand::testing
