// What the base class does for a user's own optimizer.
#include <argand/io/checkpoint.hpp>
#include <argand/tests/optim/custom_optimizers.hpp>
#include <argand/tests/support/testing.hpp>

namespace argand::testing {
namespace {

/// Its update is a function that the test provides.
struct Scripted : Optimizer {
  Scripted(const std::vector<Tensor>& parameters, std::function<void(const Update&)> function,
           const std::string& name = "Scripted")
      : Optimizer(name, parameters, {.lr = 1, .momentum = 0.5, .weight_decay = 0.25}), script(std::move(function)) {}
  void update(const Update& u) override { script(u); }

  std::function<void(const Update&)> script;
};

void descend(const Optimizer::Update& u) { u.parameter -= u.lr * u.grad; }

void step_once(Optimizer& optimizer, const Tensor& weight, Number gradient) {
  weight.set_grad(make({gradient}, weight.dtype()));
  optimizer.step();
}

using MakeSchedule = std::function<Schedule(Optimizer&)>;

template <class Method>
Tensor trained_with(const typename Method::Options& options, const MakeSchedule& make_schedule) {
  const Tensor complex = make_leaf({1.0 + 2i, -3}, cf64);
  const Tensor real = make_leaf({2, -1}, f64);
  Method optimizer({complex}, options);
  optimizer.add_param_group({real}, {.lr = 0.02, .weight_decay = 0});
  Schedule schedule = make_schedule(optimizer);
  for (int step = 0; step < 6; ++step) {
    optimizer.zero_grad();
    sum(abs(step == 2 ? complex : complex * real - 1)).backward();  // one parameter misses a step
    optimizer.step();
    schedule.step();
  }
  return cat({complex.detach(), real.detach()});
}

TEST(CustomOptimizer, StepsAsTheBuiltInOneUnderEverySchedule) {
  const std::vector<MakeSchedule> schedules = {
      [](Optimizer& optimizer) { return StepLR(optimizer, 2, {.gamma = 0.5}); },
      [](Optimizer& optimizer) { return CosineAnnealingLR(optimizer, 6); },
      [](Optimizer& optimizer) { return OneCycleLR(optimizer, 0.2, 8); },
      [](Optimizer& optimizer) { return Schedule(optimizer, [](int64_t step) { return 0.1 / (step + 1); }); }};
  for (const MakeSchedule& schedule : schedules) {
    const Tensor own = trained_with<PlainAdamW>({.lr = 0.1, .momentum = 0.9, .weight_decay = 0.3}, schedule);
    const Tensor built_in =
        trained_with<AdamW>({.lr = 0.1, .weight_decay = 0.3, .second_moment = SecondMoment::modulus}, schedule);
    EXPECT_LT(relative_error(own, built_in), 1e-13);
  }
}

TEST(CustomOptimizer, GivesEachGroupItsOptions) {
  const std::vector weights = {make_leaf({1}, f32), make_leaf({1}, f32), make_leaf({1}, f32)};
  std::vector<std::vector<double>> seen;
  Scripted optimizer({weights[0]}, [&](const Optimizer::Update& u) {
    seen.push_back({static_cast<double>(u.group), u.lr, u.momentum, u.weight_decay});
  });
  optimizer.set_lr(3);
  optimizer.add_param_group({weights[1]}, {.weight_decay = 0});
  const Optimizer::Options all{.lr = 2};
  optimizer.add_param_group({weights[2]}, all);
  for (const Tensor& weight : weights) weight.set_grad(ones_like(weight));
  optimizer.step();
  EXPECT_EQ(seen, (std::vector<std::vector<double>>{{0, 3, 0.5, 0.25}, {1, 1, 0.5, 0}, {2, 2, 0, 0}}));
}

TEST(CustomOptimizer, Trains16BitParametersThroughAMasterCopy) {
  for (const DType dtype : {f16, bf16, cf16, cbf16}) {
    const Tensor weight = make_leaf({1, 1}, dtype);
    const DType wide = is_complex(dtype) ? cf32 : f32;
    Scripted optimizer({weight}, [&](const Optimizer::Update& u) {
      EXPECT_FALSE(is_grad_enabled());
      EXPECT_EQ(u.grad.dtype(), wide);
      EXPECT_EQ(u.state("any").dtype(), wide);
      EXPECT_EQ(matmul(u.grad, u.grad).dtype(), wide);
      descend(u);
    });
    const Autocast autocast(f16);
    weight.set_grad(make({0x1p-13, 0x1p-13}, wide));  // each step is too small for 16 bits
    for (int step = 0; step < 32; ++step) {
      if (step == 16) weight.detach()[1].fill_(0.5);
      optimizer.step();
    }
    EXPECT_TRUE(holds(weight, {1 - 0x1p-8, 0.5 - 0x1p-9})) << dtype;
  }
}

TEST(CustomOptimizer, IsNotCalledAfterAnOverflow) {
  const Tensor weight = make_leaf({8}, f16);
  std::vector<int64_t> steps;
  Scripted optimizer({weight}, [&](const Optimizer::Update& u) {
    steps.push_back(u.step);
    descend(u);
  });
  GradScaler scaler({.init_scale = 1024});
  for (const double factor : {1, 4096, 2}) {
    optimizer.zero_grad();
    scaler.scale(sum(weight * factor)).backward();
    scaler.step(optimizer);
    scaler.update();
  }
  EXPECT_EQ(steps, (std::vector<int64_t>{1, 2}));
  EXPECT_TRUE(holds(weight, {5}));
  EXPECT_EQ(scaler.get_scale(), 512);
}

TEST(CustomOptimizer, FollowsAModuleToAnotherPrecisionAndDevice) {
  Dense layer(1, 1, {.bias = false});
  const Tensor weight = layer.weight();
  weight.detach().fill_(16);
  Scripted optimizer(layer.parameters(), [](const Optimizer::Update& u) {
    u.state("total") += u.grad;
    EXPECT_EQ(u.state("total").dtype(), u.parameter.dtype());
    u.parameter -= u.state("total");
  });
  for (const DType dtype : {f32, f64, f16, f32}) {
    weight.set_grad(ones_like(weight));
    layer.to(dtype);
    optimizer.step();
    layer.to(device());
  }
  EXPECT_TRUE(holds(weight, {16 - 1 - 2 - 3 - 4}));
}

TEST(CustomOptimizer, TakesAStatesShapeInBraces) {
  const Tensor weight = make_leaf({1}, f32);
  Scripted optimizer({weight}, [](const Optimizer::Update& u) {
    EXPECT_EQ(u.state("like", {.init = 1}).shape(), Shape{1});
    EXPECT_EQ(u.state("number", {.shape = {}}).shape(), Shape());
    EXPECT_EQ(u.state("row", {.shape = {3}}).shape(), Shape{3});
    EXPECT_EQ(u.state("matrix", {.shape = {2, u.parameter.size(0)}}).shape(), Shape({2, 1}));
    EXPECT_EQ(u.state("listed", {.shape = std::vector{4, 5}}).shape(), Shape({4, 5}));
  });
  step_once(optimizer, weight, 1);
}

TEST(CustomOptimizer, ReturnsTheSameStateThroughoutAStep) {
  const Tensor weight = make_leaf({0}, f32);
  Scripted optimizer({weight}, [](const Optimizer::Update& u) {
    const Tensor total = u.state("total", {.init = 1, .dtype = f64});
    u.state("total") += 0x1p-40;  // f32 would lose it
    total += 0x1p-40;
    u.state("count", {.shape = {}, .dtype = i64}) += 1;
    u.parameter.copy_((u.state("total") - 1) * 0x1p40 + u.state("count"));
  });
  for (int step = 0; step < 2; ++step) step_once(optimizer, weight, 1);
  EXPECT_TRUE(holds(weight, {4 + 2}));
  optimizer.script = [](const Optimizer::Update& u) {
    u.state("m");
    u.state("m", {.dtype = f16});
  };
  EXPECT_TRUE(throws([&] { optimizer.step(); }, {"'m' is f32 [1]", "f16 [1] is asked for"}));
}

/// The convolution's weight is not row-major, and the first steps overflow in f16.
template <class Method>
struct Training {
  explicit Training(DType dtype) {
    net.to(dtype);
    net.to(device());
    checkpoint.add("optimizer", optimizer).add("schedule", schedule).add("scaler", scaler);
  }

  void run(int steps) {
    const Tensor x = placed(randn({2, 4, 6}, cf32, {}, Generator(1))).to(net.parameters()[0].dtype());
    for (int step = 0; step < steps; ++step) {
      optimizer.zero_grad();
      scaler.scale(sum(abs(net(x) - 1))).backward();
      scaler.step(optimizer);
      scaler.update();
      schedule.step();
    }
  }

  Sequential net{Conv1d(4, 5, 3, {.dtype = cf32}), ModReLU(5)};
  Method optimizer{net.parameters(), {.lr = 0.1}};
  OneCycleLR schedule{optimizer, 0.05, 10};
  GradScaler scaler{{.init_scale = 0x1p16, .backoff_factor = 0x1p-10}};
  Checkpoint checkpoint{net};
};

TEST(CustomOptimizer, ResumesBitForBit) {
  const TemporaryFolder folder;
  const auto bytes_of = [&](const Checkpoint& checkpoint) {
    checkpoint.save(folder.path() / "bytes");
    return read_file(folder.path() / "bytes");
  };
  for (const auto& [dtype, stop] : {std::pair(f16, 3), {f32, 2}, {bf16, 0}}) {
    Training<NormalisedSgd> whole(dtype);
    whole.run(stop);
    whole.checkpoint.save(folder.path() / "middle");
    const Tensor weight_then = whole.net.parameters()[0].clone();
    whole.run(2);
    EXPECT_FALSE(equal(whole.net.parameters()[0], weight_then));
    const std::string expected = bytes_of(whole.checkpoint);

    Training<NormalisedSgd> resumed(dtype);
    for (Training<NormalisedSgd>* run : {&resumed, &whole}) {  // the second goes back
      run->checkpoint.load(folder.path() / "middle");
      run->run(2);
      EXPECT_TRUE(bytes_of(run->checkpoint) == expected) << dtype;
    }
  }
}

TEST(CustomOptimizer, RefusesTheCheckpointOfAnother) {
  const TemporaryFolder folder;
  const std::filesystem::path path = folder.path() / "a";
  Training<AdamW> built_in(f32);
  Training<PlainAdamW> namesake(f32);
  Training<NormalisedSgd> other(f32);
  built_in.checkpoint.save(path);
  EXPECT_TRUE(throws<FileError>([&] { namesake.checkpoint.load(path); },
                                {"'@optimizer' is the optimizer AdamW in the file, but custom:AdamW here"}));
  namesake.checkpoint.save(path);
  EXPECT_TRUE(throws<FileError>([&] { built_in.checkpoint.load(path); }, {"custom:AdamW in the file, but AdamW here"}));
  EXPECT_TRUE(throws<FileError>([&] { other.checkpoint.load(path); }, {"but custom:NormalisedSgd here"}));
}

TEST(CustomOptimizer, LoadsAStateThatIsNamedLikeAGroupsOption) {
  struct Numbered : Module {
    Tensor first = register_parameter("0", make({0}, f32));
  };
  const Numbered net;
  Scripted optimizer(net.parameters(), [](const Optimizer::Update& u) { u.parameter.copy_(u.state("lr") += 1); });
  const Checkpoint checkpoint = Checkpoint(net).add("optimizer", optimizer);
  const TemporaryFolder folder;
  step_once(optimizer, net.first, 1);
  checkpoint.save(folder.path() / "a");
  optimizer.step();
  checkpoint.load(folder.path() / "a");
  optimizer.step();
  EXPECT_TRUE(holds(net.first, {2}));
}

TEST(CustomOptimizer, NoticesALoadedStateThatDoesNotFit) {
  const Dense net(1, 1, {.bias = false});
  Scripted optimizer(net.parameters(), [](const Optimizer::Update& u) { u.state("m") += 1; });
  const Checkpoint checkpoint = Checkpoint(net).add("optimizer", optimizer);
  const TemporaryFolder folder;
  const Tensor weight = net.parameters()[0];
  weight.set_grad(ones_like(weight));
  optimizer.step();
  checkpoint.save(folder.path() / "a");

  checkpoint.load(folder.path() / "a");
  optimizer.script = [](const Optimizer::Update& u) { u.state("average") += 1; };
  EXPECT_TRUE(throws([&] { optimizer.step(); }, {"state 'm' was not used"}));

  checkpoint.load(folder.path() / "a");
  optimizer.script = [](const Optimizer::Update& u) { u.parameter.copy_(u.state("m") + u.state("late", {.init = 2})); };
  optimizer.step();
  EXPECT_TRUE(holds(weight.flatten(), {3}));

  Scripted other(net.parameters(), [](const Optimizer::Update& u) { u.state("m", {.shape = {7}}); });
  other.step();
  EXPECT_TRUE(throws<FileError>([&] { Checkpoint(net).add("optimizer", other).load(folder.path() / "a"); }, {"[7]"}));
}

TEST(CustomOptimizer, RefusesMistakes) {
  const Tensor weight = make_leaf({1}, cf32);
  EXPECT_TRUE(throws([&] { Scripted({weight}, descend, "a.b"); }, {"dot", "'a.b'"}));
  EXPECT_TRUE(throws([&] { PlainAdamW({weight}, {.momentum = 1}); }, {"AdamW: ", "momentum", "is 1"}));

  Scripted optimizer({weight}, [](const Optimizer::Update& u) { u.state("steps"); });
  const auto step = [&] { step_once(optimizer, weight, 1); };
  EXPECT_TRUE(throws(step, {"Scripted: ", "'steps'"}));
  optimizer.script = [](const Optimizer::Update& u) { u.state("m", {.dtype = u.step == 1 ? cf32 : f32}); };
  step();
  EXPECT_TRUE(throws(step, {"'m' is cf32 [1]", "f32 [1] is asked for"}));
  optimizer.script = [](const Optimizer::Update& u) { u.state("m", {.shape = Shape{2}}); };
  EXPECT_TRUE(throws(step, {"'m' is cf32 [1]", "cf32 [2] is asked for"}));
  weight.freeze();
  EXPECT_TRUE(throws(step, {"Scripted: ", "frozen"}));
  weight.unfreeze();

  Optimizer sliced = std::move(optimizer);
  EXPECT_TRUE(throws<TypeError>([&] { sliced.step(); }, {"Scripted: ", "update()"}));
}

/// Steps once on the sum of the cubes, with a clipped gradient.
template <class Method>
Tensor stepped_once(bool create_graph, double norm_type) {
  const Tensor weight = make_leaf({1, 2}, f32);
  Method optimizer({weight}, {.lr = 0.5});
  GradScaler scaler({.init_scale = 4, .enabled = norm_type == 2});
  const Tensor gradient =
      grad(scaler.scale(sum(weight * weight * weight)), {weight}, {.create_graph = create_graph})[0];
  EXPECT_EQ(gradient.requires_grad(), create_graph);
  weight.set_grad(gradient);
  scaler.unscale_(optimizer);
  if (norm_type > 0) {
    EXPECT_FALSE(clip_grad_norm_({weight}, 1, {.norm_type = norm_type}).requires_grad());
  }
  scaler.step(optimizer);
  scaler.update();
  optimizer.zero_grad();
  return weight.detach();
}

TEST(GradientWithHistory, IsUnscaledClippedAndAppliedLikeAnyOther) {
  for (const double norm_type : {0, 2, 3}) {
    EXPECT_TRUE(equal(stepped_once<SGD>(true, norm_type), stepped_once<SGD>(false, norm_type)));
    EXPECT_TRUE(equal(stepped_once<NormalisedSgd>(true, norm_type), stepped_once<NormalisedSgd>(false, norm_type)));
  }
}

}  // namespace
}  // namespace argand::testing
