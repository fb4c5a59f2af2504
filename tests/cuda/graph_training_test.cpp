// Optimizers, schedules and loss scaling in steps that are replayed from a CUDA graph.
#include <argand/io/checkpoint.hpp>
#include <argand/tests/cuda/graph_support.hpp>
#include <argand/tests/optim/custom_optimizers.hpp>

#include <memory>

namespace argand::testing {
namespace {

using Stats = cuda::Graph::Stats;

/// The programs call no vendor library, which might choose other kernels in a capture.
Stats expect_same_bits(const GraphProgram& program) { return expect_as_eager(program, Agreement::same_bits); }

/// Real and complex parameters, of 32 bits and of 16.
struct Net : Module {
  Tensor gain = register_parameter("gain", randn({300}, cf16, testing::device()));
  Tensor shift = register_parameter("shift", randn({300}, cf32, testing::device()));
  Tensor mix = register_parameter("mix", randn({300}, bf16, testing::device()));
  Tensor level = register_parameter("level", randn({1}, f32, testing::device()));

  Net() : Module("Net") {}
  Tensor forward(const Tensor& x) const override {
    return mean(abs(dropout(x * gain, 0.25, {.training = true}) + shift) * mix * level);
  }
  Tensors values() const {
    Tensors all;
    for (const Tensor& parameter : parameters()) all.push_back(parameter.detach().clone());
    return all;
  }
};

/// All that training changes. The second group has a rate of its own.
template <class Method>
struct Training {
  explicit Training(const typename Method::Options& options) : optimizer({net.gain, net.level}, options) {
    optimizer.add_param_group({net.shift, net.mix}, {.lr = options.lr / 2});
    schedule = std::make_unique<OneCycleLR>(optimizer, options.lr, 20);
  }

  Tensors descend(const Tensors& batch) {
    optimizer.zero_grad();
    const Tensor loss = net(batch[0]);
    scaler.scale(loss).backward();
    scaler.unscale_(optimizer);
    const Tensor norm = clip_grad_norm_(net.parameters(), 0.05);
    scaler.step(optimizer);
    scaler.update();
    return {loss.detach(), norm};
  }
  Checkpoint checkpoint() {
    return Checkpoint(net).add("optimizer", optimizer).add("schedule", *schedule).add("scaler", scaler);
  }

  Net net;
  Method optimizer;
  std::unique_ptr<OneCycleLR> schedule;
  GradScaler scaler{{.init_scale = 256, .growth_interval = 4}};
};

Tensor batch() { return randn({300}, cf16, device()); }
void append(Tensors& all, const Tensors& more) { all.insert(all.end(), more.begin(), more.end()); }

template <class Method>
void check_twenty_steps(const typename Method::Options& options, const std::string& obstacle = "") {
  for (const bool is_schedule_inside : {false, true}) {
    const TemporaryFolder folder;
    std::vector<std::string> files;
    const Stats stats = expect_same_bits([&](const cuda::Graph::Options& how, Stats& seen) {
      Training<Method> run(options);
      const auto step = [&](const Tensors& in) {
        Tensors results = run.descend(in);
        if (is_schedule_inside) run.schedule->step();
        return results;
      };
      cuda::Graph graph(device(), step, how);
      Tensors all;
      std::vector<double> scales;
      for (int i = 0; i < 20; ++i) {
        const bool overflows = i == 9;
        const Tensors before = run.net.values();
        const Tensor x = batch();
        if (overflows) x.slice(0, 0, 100).fill_(inf);
        const Tensors results = graph({x});
        if (!is_schedule_inside) run.schedule->step();
        if (!overflows) append(all, results);
        append(all, run.net.values());
        all.push_back(tensor({run.optimizer.lr(0), run.optimizer.lr(1), run.optimizer.momentum()}));
        scales.push_back(run.scaler.get_scale());
        if (i < 19) {  // the last rate is too small to move a weight for certain
          EXPECT_EQ(bool{equal(run.net.shift, before[1])}, overflows) << i;
        }
      }
      EXPECT_EQ(std::vector(scales.begin() + 6, scales.begin() + 14),
                (std::vector<double>{512, 1024, 1024, 512, 512, 512, 512, 1024}));
      run.checkpoint().save(folder.path() / "state");
      files.push_back(read_file(folder.path() / "state"));
      seen = graph.stats();
      return all;
    });
    EXPECT_EQ(stats.replays, obstacle.empty() ? 17 : 0) << stats.obstacle;
    EXPECT_TRUE(mentions(stats.obstacle, {obstacle}));
    EXPECT_TRUE(files[0] == files[1]) << "the checkpoints differ";
  }
}

TEST(GraphTraining, ReplaysEqualEagerStepsWithSgd) { check_twenty_steps<SGD>({.lr = 5, .weight_decay = 1e-3}); }
TEST(GraphTraining, ReplaysEqualEagerStepsWithAdam) { check_twenty_steps<Adam>({.lr = 0.05}); }
TEST(GraphTraining, ReplaysEqualEagerStepsWithAdamW) {
  check_twenty_steps<AdamW>({.lr = 0.05, .second_moment = SecondMoment::modulus});
}
TEST(GraphTraining, ReplaysEqualEagerStepsWithRmsprop) { check_twenty_steps<RMSprop>({.lr = 0.05, .centered = true}); }
TEST(GraphTraining, AUsersOptimizerKeepsTheStepEager) {
  check_twenty_steps<PlainAdamW>({.lr = 0.05}, "the step calls the update() of AdamW");
}

TEST(GraphTraining, AUsersOptimizerThatFirstStepsInACaptureEndsIt) {
  const Stats stats = expect_same_bits([&](const cuda::Graph::Options& how, Stats& seen) {
    Training<PlainAdamW> run({.lr = 0.05});
    int calls = 0;
    const auto accumulate = [&](const Tensors& in) {
      const Tensor loss = run.net(in[0]);
      run.scaler.scale(loss).backward();
      if (++calls % 3 == 0) {
        run.scaler.step(run.optimizer);
        run.scaler.update();
        run.schedule->step();
        run.optimizer.zero_grad();
      }
      return Tensors{loss.detach(), run.net(in[0]).detach()};
    };
    cuda::Graph graph(device(), accumulate, how);
    Tensors all;
    for (int i = 0; i < 7; ++i) append(all, graph({batch()}));
    append(all, run.net.values());
    seen = graph.stats();
    return all;
  });
  EXPECT_EQ(stats.captures, 1);
  EXPECT_EQ(stats.replays, 0);
}

/// Some steps of a graph. `between` is called before each, with its number.
template <class Method>
Stats check_interference(const typename Method::Options& options,
                         const std::function<void(Training<Method>&, int)>& between, int steps = 10) {
  return expect_same_bits([&](const cuda::Graph::Options& how, Stats& seen) {
    Training<Method> run(options);
    cuda::Graph graph(device(), [&](const Tensors& in) { return run.descend(in); }, how);
    Tensors all;
    for (int i = 0; i < steps; ++i) {
      between(run, i);
      append(all, graph({batch()}));
      append(all, run.net.values());
    }
    seen = graph.stats();
    return all;
  });
}

TEST(GraphTraining, OptionsAndEditsBetweenReplaysTakeEffect) {
  const Stats stats = check_interference<SGD>({.lr = 50}, [](Training<SGD>& run, int i) {
    if (i == 4) run.optimizer.set_lr(3, 1);
    if (i == 5) run.net.gain.detach().slice(0, 10, 20).fill_(2);
    if (i == 6) run.optimizer.set_momentum(0);
    if (i == 7) run.descend({batch()});
    if (i == 8) run.optimizer.set_momentum(0.5);
  });
  EXPECT_EQ(stats.replays, 7) << stats.obstacle;
}

TEST(GraphTraining, NewMomentumAndNewGroupsAreCapturedAnew) {
  const auto start_momentum = [](Training<SGD>& run, int i) { run.optimizer.set_momentum(i < 5 ? 0 : 0.5); };
  EXPECT_EQ(check_interference<SGD>({.lr = 50}, start_momentum, 12).captures, 2);
  const Stats stats = expect_same_bits([](const cuda::Graph::Options& how, Stats& seen) {
    const Net net;
    Adam optimizer({net.gain}, {.lr = 0.1});
    const auto step = [&](const Tensors& in) {
      for (const Tensor& parameter : net.parameters()) parameter.set_grad({});
      net(in[0]).backward();
      optimizer.step();
      return Tensors();
    };
    cuda::Graph graph(device(), step, how);
    for (int i = 0; i < 12; ++i) {
      if (i == 5) optimizer.add_param_group({net.shift}, {});
      graph({batch()});
    }
    seen = graph.stats();
    return net.values();
  });
  EXPECT_EQ(stats.captures, 2);
}

TEST(GraphTraining, ACheckpointThatIsLoadedBetweenReplaysTakesEffect) {
  const TemporaryFolder folder;
  for (const int saved_at : {0, 4}) {
    const auto go_back = [&](Training<Adam>& run, int i) {
      if (i == saved_at) run.checkpoint().save(folder.path() / "state");
      if (i == 6) run.checkpoint().load(folder.path() / "state");
    };
    const Stats stats = check_interference<Adam>({.lr = 0.5}, go_back, 14);
    EXPECT_GT(stats.replays, 3) << "none came after the load: " << stats.obstacle;
  }
}

TEST(GraphTraining, AGraphOutlivesItsOptimizerScheduleAndScaler) {
  expect_same_bits([](const cuda::Graph::Options& how, Stats& seen) {
    const Net net;
    auto optimizer = std::make_unique<Adam>(net.parameters(), Adam::Options{.lr = 0.1});
    auto schedule = std::make_unique<StepLR>(*optimizer, 1, StepLR::Options{.gamma = 0.9});
    auto scaler = std::make_unique<GradScaler>(GradScaler::Options{.init_scale = 4, .growth_interval = 8});
    const auto step = [&](const Tensors& in) {
      optimizer->zero_grad();
      scaler->scale(net(in[0])).backward();
      scaler->step(*optimizer);
      scaler->update();
      schedule->step();
      return Tensors();
    };
    Tensors all;
    const std::array<std::function<void()>, 4> changes = {
        [&] { schedule = std::make_unique<StepLR>(std::move(*schedule)); },
        [&] { scaler = std::make_unique<GradScaler>(std::move(*scaler)); },
        [&] { *optimizer = Adam(net.parameters(), {.lr = 0.3}); },
        [&] {
          optimizer = std::make_unique<Adam>(std::move(*optimizer));
          schedule = std::make_unique<StepLR>(*optimizer, 2);
        }};
    for (const auto& change : changes) {
      cuda::Graph graph(device(), step, how);
      for (int i = 0; i < 6; ++i) {
        if (i == 4) change();
        graph({batch()});
      }
      seen = graph.stats();
      EXPECT_EQ(seen.replays, how.max_graphs > 0 ? 1 : 0);
      append(all, net.values());
      all.push_back(tensor({optimizer->lr(), scaler->get_scale()}));
    }
    return all;
  });
}

TEST(GraphTraining, WhatAReplayCannotRepeatRunsEagerly) {
  for (const bool sets_rate : {false, true}) {
    const Stats stats = expect_same_bits([&](const cuda::Graph::Options& how, Stats& seen) {
      Training<Adam> run({.lr = 0.5});
      const auto step = [&](const Tensors& in) {
        run.optimizer.zero_grad();
        run.scaler.scale(run.net(in[0])).backward();
        run.scaler.step(run.optimizer);
        if (sets_rate) run.scaler.update();
        if (sets_rate) run.optimizer.set_lr(2 * run.optimizer.lr());
        return Tensors();
      };
      cuda::Graph graph(device(), step, how);
      for (int i = 0; i < 6; ++i) {
        graph({batch()});
        if (!sets_rate) run.scaler.update();
      }
      seen = graph.stats();
      return run.net.values();
    });
    EXPECT_EQ(stats.replays, 0);
    EXPECT_EQ(stats.obstacle.find("set_lr") != std::string::npos, sets_rate) << stats.obstacle;
  }
}

TEST(GraphTraining, AReplayAfterAnIndexOutOfRangeChangesNothing) {
  const Tensor table = ones({3, 2}, f32, device()).requires_grad_();
  SGD optimizer({table}, {.lr = 1, .momentum = 0.5});
  cuda::Graph graph(device(), [&](const Tensors& in) {
    optimizer.zero_grad();
    sum(embedding(in[0], table)).backward();
    optimizer.step();
    return Tensors();
  });
  for (const int row : {0, 0, 0, 0, 7, 0}) graph({placed(tensor({row}))});
  EXPECT_TRUE(throws([] { synchronize(device()); }, {"index 7", "changed nothing"}));
  EXPECT_EQ(graph.stats().replays, 3);
  EXPECT_TRUE(holds(table, {-5.125, -5.125, 1, 1, 1, 1}));
}

TEST(GraphTraining, StateMayBeMadeInsideACapture) {
  for (const bool scales : {false, true}) {
    const Tensor weight = ones({2}, f32, device()).requires_grad_();
    Adam optimizer({weight}, {.lr = 0.25});
    GradScaler scaler({.enabled = scales});
    bool trains = false;
    cuda::Graph graph(device(), [&](const Tensors& /*in*/) {
      if (!trains) return Tensors();
      optimizer.zero_grad();
      scaler.scale(sum(weight)).backward();
      scaler.step(optimizer);
      scaler.update();
      return Tensors();
    });
    graph();
    graph();
    trains = true;
    for (int i = 0; i < 8; ++i) graph();
    EXPECT_TRUE(holds(weight, {-1, -1}, 1e-5));
    EXPECT_TRUE(mentions(graph.stats().obstacle, {"new state", scales ? "GradScaler" : "Adam"}));
    EXPECT_EQ(graph.stats().replays, 2);
  }
}

TEST(GraphTraining, ActivationCheckpointingAndAGradientPenaltyAreReplayed) {
  const Stats stats = expect_same_bits([](const cuda::Graph::Options& how, Stats& seen) {
    Sequential net{BatchNorm1d(3), Dropout(0.25), Tanh()};
    net.to(device());
    SGD optimizer(net.parameters(), {.lr = 0.1});
    const auto descend = [&](const Tensors& inputs) {
      optimizer.zero_grad();
      const Tensor x = inputs[0].detach().requires_grad_();
      const Tensor slope = grad(checkpoint(net, x).sum(), x, {.create_graph = true})[0];
      (slope * slope).mean().backward();
      optimizer.step();
      return Tensors{slope.detach()};
    };
    cuda::Graph graph(device(), descend, how);
    Tensors results;
    for (int i = 0; i < 6; ++i) append(results, graph({randn({4, 3}, f32, device())}));
    for (const auto& [name, value] : net.state_dict()) results.push_back(value);
    seen = graph.stats();
    return results;
  });
  EXPECT_GT(stats.replays, 0) << stats.obstacle;
}

}  // namespace
}  // namespace argand::testing
