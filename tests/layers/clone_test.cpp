// A clone must never go on using the original's weights.
#include <argand/distributed/data_parallel.hpp>
#include <argand/tests/support/testing.hpp>

namespace argand::testing {
namespace {

struct ByPointer : Module {
  std::shared_ptr<Dense> layer = std::make_shared<Dense>(register_module("layer", Dense(1, 1)));
};

struct ByReference : Module {
  explicit ByReference(const Dense& outside) : layer(outside) { register_module("layer", outside); }
  const Dense& layer;
};

struct TensorByPointer : Module {
  std::shared_ptr<Tensor> gain = std::make_shared<Tensor>(register_parameter("gain", ones({1})));
};

struct SequentialWithPointer : Sequential {
  std::shared_ptr<Dense> head = std::make_shared<Dense>(register_module("head", Dense(1, 1)));
};

struct ByValue : Module {
  explicit ByValue(const Dense& outside) : layers{register_module("layer", outside)} {
    register_buffer("never_read", zeros({1}));
  }
  Tensor forward(const Tensor& x) const override { return layers.front()(x); }
  std::vector<Dense> layers;
};

TEST(HardCase, ACloneRefusesAMemberBehindAPointer) {
  const Dense outside(1, 1);
  EXPECT_TRUE(throws([] { clone(ByPointer()); }, {"clone: ", "'layer'", "pointer", "plain member"}));
  EXPECT_TRUE(throws([&] { clone(ByReference(outside)); }, {"clone: ", "'layer'", "reference"}));
  EXPECT_TRUE(throws([] { clone(TensorByPointer()); }, {"clone: ", "'gain'"}));
  EXPECT_TRUE(throws([] { clone(SequentialWithPointer()); }, {"clone: ", "'head'"}));
  EXPECT_TRUE(throws([] { Sequential{ReLU(), Residual(ByPointer())}.clone(); }, {"clone: ", "'layer'"}));
}

TEST(Clone, TakesChildrenThatOthersHoldToo) {
  const Dense outside(1, 1);
  const Adam optimizer(outside.parameters());
  const auto check = [&](const Module& copy) {
    for (const Tensor& parameter : copy.parameters()) parameter.detach().fill_(2);
    EXPECT_TRUE(holds(copy(ones({1, 1})), {4}));
    EXPECT_LT(outside(ones({1, 1})).item<float>(), 2);
  };
  check(clone(ByValue(outside)));
  check(clone(Sequential{outside}));
  check(clone(DistributedDataParallel(outside, {.communicator = {}})));
}

}  // namespace
}  // namespace argand::testing
