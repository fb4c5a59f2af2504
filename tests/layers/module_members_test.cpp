// Listing a module's children and buffers, and loading its state.
#include <argand/tests/support/testing.hpp>

namespace argand::testing {
namespace {

using Names = std::vector<std::string>;

template <class Named>
Names names_in(const Named& named) {
  Names names;
  names.reserve(named.size());
  for (const auto& entry : named) names.push_back(entry.first);
  return names;
}

struct Stack : Module {
  ModuleList blocks = register_module("blocks", ModuleList());
  BatchNorm1d norm = register_module("norm", BatchNorm1d(2, {.dtype = cf32}));
  Tensor offset = register_buffer("offset", randn({2}));

  Stack() : Module("Stack") {
    for (int i = 0; i < 2; ++i) blocks.push_back(Dense(2, 2, {.dtype = cf32}));
    to(testing::device());
  }
  Tensor forward(const Tensor& x) const override {
    Tensor y = norm(x);
    for (const Module& block : blocks) y = y + block(y);
    return y + offset;
  }
};

Tensor input() { return placed(randn({3, 2}, cf32)); }

TEST(ModuleList, IsNamedIteratedAndClonedAsInPyTorch) {
  const Stack net;
  EXPECT_EQ(names_in(net.named_parameters()), (Names{"blocks.0.weight", "blocks.0.bias", "blocks.1.weight",
                                                     "blocks.1.bias", "norm.weight", "norm.bias"}));
  const Tensor x = input();
  const Stack copy = clone(net);
  EXPECT_TRUE(equal(copy(x), net(x)));
  for (const Tensor& parameter : copy.blocks.parameters()) parameter.detach().fill_(0);
  EXPECT_TRUE(equal(copy(x), net.norm(x) + net.offset));
  EXPECT_FALSE(equal(copy(x), net(x)));

  EXPECT_EQ(ModuleList(std::vector{Dense(1, 2), Dense(2, 3)}).at<Dense>(-1).weight().shape(), Shape({3, 2}));
  EXPECT_EQ((ModuleList{ReLU(), Sequential{Tanh(), Abs()}}).size(), 2);
  EXPECT_TRUE(throws<TypeError>([&] { net.blocks(x); }, {"ModuleList: ", "Sequential"}));
  static_assert(std::ranges::forward_range<ModuleList> && std::ranges::forward_range<Sequential>);
}

TEST(ModuleMembers, ListsEachChildAndBufferOnce) {
  const Stack net;
  EXPECT_EQ(names_in(net.named_children()), (Names{"blocks", "norm"}));
  EXPECT_EQ(names_in(net.named_buffers()),
            (Names{"offset", "norm.running_mean", "norm.running_var", "norm.num_batches_tracked"}));
  net.buffers()[0].fill_(7);
  EXPECT_TRUE(holds(net.offset, {7, 7}));
  for (auto& child : net.children()) child.eval();
  EXPECT_TRUE(net.is_training());
  EXPECT_FALSE(net.norm.is_training());

  const Sequential twice{net.norm, ReLU(), net.norm};
  EXPECT_EQ(names_in(twice.named_children()), (Names{"0", "1"}));
  EXPECT_EQ(twice.children().size(), 2);
  EXPECT_EQ(twice.buffers().size(), 3);
  EXPECT_TRUE(ReLU().children().empty());
  EXPECT_TRUE(throws([&] { twice.children()[2]; }, {"index 2", "2 modules"}));
}

TEST(ModuleMembers, RequiresGradReachesParametersAlone) {
  Stack net;
  net.requires_grad_(false);
  EXPECT_FALSE(net(input()).requires_grad());
  net.blocks[1].requires_grad_();
  sum(abs(net(input()))).backward();
  for (const auto& [name, parameter] : net.named_parameters()) {
    EXPECT_EQ(parameter.grad().defined(), name.starts_with("blocks.1.")) << name;
  }
  net.requires_grad_();
  for (const Tensor& buffer : net.buffers()) EXPECT_FALSE(buffer.requires_grad());
}

TEST(LoadStateDict, CopiesValuesAndKeepsPrecisionAndDevice) {
  Stack source;
  source(input());
  source.to(Device::cpu());
  Stack target;
  target.to(f64);
  target.load_state_dict(source.state_dict());
  const Tensor weight = source.parameters()[0].detach();
  const Tensor before = weight.clone();
  for (const auto& [name, value] : target.state_dict()) {
    EXPECT_TRUE(equal(value, placed(source.state_dict().at(name)).to(value.dtype()))) << name;
  }
  weight.fill_(0);
  EXPECT_TRUE(equal(target.parameters()[0], placed(before).to(cf64)));
  EXPECT_TRUE(target.parameters()[0].requires_grad());
}

TEST(LoadStateDict, ReadsAllValuesBeforeItWritesAny) {
  Stack net;
  const Tensor first = net.parameters()[0];
  const Tensor second = net.parameters()[2];
  const Tensor expected = stack({second, first.transpose(0, 1)});
  const IncompatibleKeys keys = net.blocks.load_state_dict(
      {{"0.weight", second}, {"1.weight", first.transpose(0, 1)}, {"2.weight", first}}, {.strict = false});
  EXPECT_TRUE(equal(stack({first, second}), expected));
  EXPECT_EQ(keys.missing_keys, (Names{"0.bias", "1.bias"}));
  EXPECT_EQ(keys.unexpected_keys, Names{"2.weight"});
}

TEST(LoadStateDict, ListsEveryFaultAndChangesNothing) {
  Stack net;
  const Stack original = clone(net);
  std::map<std::string, Tensor> values = Stack().state_dict();
  values.erase("blocks.0.bias");
  values.erase("norm.running_mean");
  values["extra"] = ones({1});
  values["blocks.1.weight"] = ones({2, 3}, cf32);
  values["offset"] = ones({2}, cf32);
  values["norm.bias"] = Tensor();
  EXPECT_TRUE(throws([&] { net.load_state_dict(values); },
                     {"load_state_dict: nothing was loaded", "'blocks.0.bias' is missing",
                      "'norm.running_mean' is missing", "'extra' is unexpected", "'norm.bias' is undefined",
                      "'blocks.1.weight' is cf32 [2, 3] in the dictionary, but cf32 [2, 2] here",
                      "'offset' is cf32 [2] in the dictionary, but f32 [2] here"}));
  EXPECT_TRUE(throws([&] { net.load_state_dict(values, {.strict = false}); }, {"'offset' is cf32"}));

  values = Stack().state_dict();
  values["offset"] = placed(full({2}, 1e300, f64));
  EXPECT_TRUE(throws([&] { net.load_state_dict(values); }, {"'offset' holds 1e+300", "too large for f32"}));
  for (const auto& [name, value] : original.state_dict()) EXPECT_TRUE(equal(net.state_dict().at(name), value)) << name;
}

TEST(LoadStateDict, ATiedParameterNeedsOneValue) {
  const Dense layer(1, 1, {.bias = false, .device = device()});
  Sequential twice{layer, layer};
  const Tensor three = make({3}, f32, {1, 1});
  EXPECT_TRUE(throws([&] { twice.load_state_dict({{"0.weight", three}, {"1.weight", -three}}); }, {"is tied to"}));
  twice.load_state_dict({{"1.weight", three}});
  EXPECT_TRUE(holds(layer.weight(), {3}));
}

}  // namespace
}  // namespace argand::testing
