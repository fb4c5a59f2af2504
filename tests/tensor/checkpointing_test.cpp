// Activation checkpointing.
#include <argand/io/batches.hpp>
#include <argand/tests/support/testing.hpp>

namespace argand::testing {
namespace {

using Forward = std::function<Tensor(const Sequential&, const Tensor&)>;

/// The gradients, the buffers and the next random number after two passes through one block.
std::vector<Tensor> outcome(const Forward& forward, DType dtype, bool autocasts) {
  manual_seed(3);
  Sequential block(Conv1d(3, 3, 3, {.padding = same, .dtype = dtype}), BatchNorm1d(3, {.dtype = dtype}), Dropout(0.4),
                   CTanh());
  block.to(device());
  const Tensor x = randn({4, 3, 6}, dtype, device()).requires_grad_();
  Tensor y;
  {
    const Autocast autocast(bf16, {.enabled = autocasts});
    y = forward(block, forward(block, x));
  }
  y.backward(randn(y.shape(), y.dtype(), device()));
  std::vector<Tensor> results = {y.detach(), x.grad(), rand({4})};
  for (const Tensor& parameter : block.parameters()) results.push_back(parameter.grad());
  for (const auto& [name, value] : block.state_dict()) results.push_back(value);
  return results;
}

TEST(Checkpointing, ChangesNoBitOfGradientsMasksOrRunningStatistics) {
  const Forward plain = [](const Sequential& block, const Tensor& x) { return block(x); };
  const Forward once = [](const Sequential& block, const Tensor& x) { return checkpoint(block, x); };
  const Forward nested = [once](const Sequential& block, const Tensor& x) { return checkpoint(once, block, x); };
  set_deterministic(true);  // Otherwise cuDNN does not even repeat its own bits.
  for (const auto& [dtype, autocasts] : {std::pair(f32, false), {cf32, false}, {cf32, true}}) {
    const std::vector<Tensor> expected = outcome(plain, dtype, autocasts);
    for (const Forward& forward : {once, nested}) {
      const std::vector<Tensor> found = outcome(forward, dtype, autocasts);
      for (std::size_t i = 0; i < found.size(); ++i) EXPECT_TRUE(equal(found[i], expected[i])) << dtype << " " << i;
    }
  }
  set_deterministic(false);
}

TEST(Checkpointing, KeepsOnlyTheResultAndRunsTheFunctionTwice) {
  const Tensor x = placed(randn({4096})).requires_grad_();
  int calls = 0;
  const auto chain = [&calls](Tensor h) {
    ++calls;
    for (int i = 0; i < 10; ++i) h = dropout(sin(h), 0.1);
    return h;
  };
  const int64_t before = memory_stats(device()).bytes_in_use;
  {
    const Tensor y = checkpoint(chain, x);
    EXPECT_LT(memory_stats(device()).bytes_in_use - before, 2 * 4096 * 4);
    y.sum().backward();
    x.set_grad({});
    EXPECT_LT(memory_stats(device()).bytes_in_use - before, 2 * 4096 * 4);
  }
  EXPECT_EQ(calls, 2);
  EXPECT_EQ(memory_stats(device()).bytes_in_use, before);
}

TEST(Checkpointing, ReplaysAGeneratorOfYourOwnWithoutAdvancingIt) {
  const Generator generator(7);
  const Tensor x = ones({64}, f32, device()).requires_grad_();
  const Tensor y = checkpoint([generator](const Tensor& h) { return dropout(h, 0.5, {.generator = generator}); }, x);
  y.sum().backward();
  EXPECT_TRUE(equal(x.grad(), y.detach()));
  const Generator twin(7);
  rand({1}, f32, {}, twin);
  EXPECT_TRUE(equal(rand({4}, f32, {}, generator), rand({4}, f32, {}, twin)));
}

TEST(Checkpointing, TakesAnyArgumentsResultsAndCapturedParameters) {
  const Tensor w = make_leaf({3}, f32);
  const auto both = [w](const Tensor& a, double b) { return std::pair(w * w * a, w * w * b); };
  const auto [first, second] = checkpoint(both, make({2}, f32), 5.0);
  (first + second).backward();
  EXPECT_TRUE(holds(w.grad(), {42}));
}

struct Product : Module {
  Tensor forward(const Tensor& a, const Tensor& b) const { return a * b; }
};

TEST(Checkpointing, TakesChildrenAsTheirOwnTypesAndMemberFunctions) {
  const Tensor x = make_leaf({-2}, f32);
  Tensor y = checkpoint(&Product::forward, Product(), x, x * x);
  for (const Module& block : ModuleList(Abs(), ReLU())) {
    y = checkpoint(block, y);
    y = checkpoint([](const Module& module, const Tensor& h) { return module(h); }, block, y);
  }
  y.backward();
  EXPECT_TRUE(holds(x.grad(), {-12}));
  EXPECT_TRUE(throws<TypeError>([&] { checkpoint(static_cast<const Module&>(ReLU()), x); }, {"checkpoint: ", "type"}));
}

namespace program {
bool checkpoint(const Module& /*net*/, const std::string& path) { return !path.empty(); }

TEST(Checkpointing, LeavesAProgramsOwnFunctionOfThatNameCallable) { EXPECT_TRUE(checkpoint(ReLU(), "path")); }
}  // namespace program

TEST(Checkpointing, AllowsGradientsOfGradientsInsideAndOutside) {
  const Tensor x = make_leaf({2}, f32);
  const auto slope_of_fourth_power = [](const Tensor& h) { return grad(h * h * h * h, h, {.create_graph = true})[0]; };
  const Tensor y = checkpoint(slope_of_fourth_power, x);
  const Tensor dy = grad(y, x, {.create_graph = true})[0];
  EXPECT_TRUE(holds(y, {32}));
  EXPECT_TRUE(holds(dy, {48}));
  EXPECT_TRUE(holds(grad(dy, x)[0], {48}));
}

TEST(Checkpointing, AUsersBufferIsAsItWasForTheSecondCall) {
  const Tensor gain = make({1}, f32);
  const auto doubling = [gain](const Tensor& h) { return h * (gain *= 2).clone(); };
  const Tensor x = make_leaf({1}, f32);
  checkpoint(doubling, checkpoint(doubling, x)).backward();
  EXPECT_TRUE(holds(x.grad(), {8}));
  EXPECT_TRUE(holds(gain, {4}));
}

TEST(Checkpointing, RestoresThePartsOfABufferThatOtherCallsWrite) {
  const Tensor ring = make({1, 2}, f32);
  const auto step = [ring](const Tensor& h, int t) {
    ring[t % 2] += 10;
    return h * ring[(t + 1) % 2].clone();
  };
  const Tensor x = make_leaf({1}, f32);
  checkpoint(step, checkpoint(step, x, 0), 1).backward();
  EXPECT_TRUE(holds(x.grad(), {2 * 11}));
  EXPECT_TRUE(holds(ring, {11, 12}));
}

TEST(Checkpointing, SeedingInsideTheFunctionHappensOnce) {
  const auto seeded = [](const Tensor& h) {
    manual_seed(5);
    return dropout(h, 0.5);
  };
  const Tensor x = ones({64}, f32, device()).requires_grad_();
  seeded(x);
  const Tensor expected = rand({4});
  checkpoint(seeded, x).sum().backward();
  EXPECT_TRUE(equal(rand({4}), expected));
}

TEST(Checkpointing, TheFirstCallMayFillACache) {
  Tensor cache;
  const auto scaled = [&cache](const Tensor& h) {
    if (!cache.defined()) cache = 3 * (rand({4}, f32, device()) < 2);
    return h * (cache[1] + 1);
  };
  const Tensor x = make_leaf({1}, f32);
  checkpoint(scaled, checkpoint(scaled, x)).backward();
  EXPECT_TRUE(holds(x.grad(), {16}));
}

TEST(Checkpointing, TheFunctionMayBorrowMemoryButItMustHoldTheSameValues) {
  float gain = 3;
  const auto scaled = [&gain](const Tensor& h) {
    std::vector<float> local(64, gain);
    return h * placed(from_blob(local.data(), {64}).mean());
  };
  const Tensor x = make_leaf({1}, f32);
  EXPECT_TRUE(holds(grad(checkpoint(scaled, x), x)[0], {3}));
  const Tensor y = checkpoint(scaled, x);
  gain = 4;
  EXPECT_TRUE(throws<GradientError>([&] { y.backward(); }, {"checkpoint: ", "other tensors"}));
}

TEST(Checkpointing, ThrowsIfTheSecondCallWouldUseOtherConstants) {
  const Tensor x = make_leaf({1}, f32);
  const auto refuses = [&](const std::function<Tensor()>& constant, const std::function<void()>& change) {
    const Tensor y = checkpoint([&](const Tensor& h) { return h * constant(); }, x);
    change();
    return throws<GradientError>([&] { y.backward(); }, {"checkpoint: "});
  };
  Tensor data = make({2, 3}, f32);
  int t = 0;
  const auto advance = [&] { t = 1 - t; };
  EXPECT_TRUE(refuses([&] { return data[t]; }, advance));
  EXPECT_TRUE(refuses([&] { return sin(data + t).sum(); }, advance));
  EXPECT_TRUE(refuses([&] { return data[0]; }, [&] { data = make({4, 5}, f32); }));
  EXPECT_TRUE(refuses([&] { return zeros_like(data).copy_(data)[0]; }, [&] { data.fill_(1); }));

  // These make their state in the first call.
  Tensor count;
  const auto counted = [&] { return (count = count.defined() ? count : zeros_like(x)) += 1; };
  EXPECT_TRUE(refuses(counted, [] {}));
  Tensor noise;
  const auto drawn = [&] {
    return (noise = noise.defined() ? noise : rand({1}, f32, device())) + rand({1}, f32, device());
  };
  EXPECT_TRUE(refuses(drawn, [] {}));
  EXPECT_FALSE(x.grad().defined());
}

TEST(Checkpointing, RefusesToMoveOnThroughData) {
  Batches batches({make({1, 2}, f32)}, 1);
  const auto scaled = [&batches](const Tensor& h) { return h * batches.next()[0]; };
  EXPECT_TRUE(
      throws<GradientError>([&] { checkpoint(scaled, make_leaf({1}, f32)); }, {"Batches::next: ", "checkpoint"}));
}

TEST(Checkpointing, ThrowsIfTheSecondCallWouldDiffer) {
  const Tensor x = make_leaf({1, 2}, f32);
  const Tensor offset = make({1, 1}, f32);
  const Tensor shifted = checkpoint([offset](const Tensor& h) { return sin(h + offset); }, x).sum();
  offset.fill_(0);
  EXPECT_TRUE(throws<GradientError>([&] { shifted.backward(); }, {"checkpoint: ", "[2]", "overwritten"}));

  double gain = 2;
  const Tensor scaled = checkpoint([&gain](const Tensor& h) { return sin(h * gain); }, x).sum();
  gain = 3;
  EXPECT_TRUE(throws<GradientError>([&] { scaled.backward(); }, {"checkpoint: ", "by value"}));

  const std::vector<Tensor> weights = {make_leaf({1}, f32), make_leaf({2}, f32)};
  std::size_t layer = 0;
  const Tensor weighted = checkpoint([&](const Tensor& h) { return sin(h * weights[layer]); }, x).sum();
  layer = 1;
  EXPECT_TRUE(throws<GradientError>([&] { weighted.backward(); }, {"checkpoint: ", "by value"}));

  Dropout layer_with_mode(0.5);
  const Tensor dropped = checkpoint(layer_with_mode, x).sum();
  layer_with_mode.eval();
  EXPECT_TRUE(throws<GradientError>([&] { dropped.backward(); }, {"checkpoint: ", "mode"}));
  EXPECT_FALSE(x.grad().defined());

  const auto with_backward = [](const Tensor& h) {
    h.sum().backward();
    return h;
  };
  EXPECT_TRUE(throws<GradientError>([&] { checkpoint(with_backward, x); }, {"backward: ", "checkpoint", "grad()"}));
}

}  // namespace
}  // namespace argand::testing
