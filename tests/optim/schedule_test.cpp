// Schedules, alone and together. The rates of combined schedules are those that PyTorch 2.16 prints.
#include <argand/io/checkpoint.hpp>
#include <argand/tests/support/testing.hpp>

namespace argand::testing {
namespace {

/// The rate, with the momentum as its imaginary part, before each step.
Tensor trace(const Optimizer& optimizer, Schedule schedule, int steps) {
  Numbers values;
  for (int i = 0; i < steps; ++i, schedule.step()) values.emplace_back(optimizer.lr(), optimizer.momentum());
  return tensor(values);
}

TEST(Schedule, FollowsItsCurve) {
  SGD optimizer({make_leaf({1}, f32)}, {.lr = 1});
  EXPECT_TRUE(holds(trace(optimizer, StepLR(optimizer, 2, {.gamma = 0.5}), 5), {1, 1, 0.5, 0.5, 0.25}));
  optimizer.set_lr(5);
  EXPECT_TRUE(holds(trace(optimizer, CosineAnnealingLR(optimizer, 3, {.eta_min = 1}), 4), {5, 4, 2, 1}, 1e-15));
  EXPECT_TRUE(
      holds(trace(optimizer, Schedule(optimizer, [](int64_t step) { return 2.0 * static_cast<double>(step); }), 3),
            {0, 2, 4}));
  const OneCycleLR::Options cycle{.pct_start = 0.5, .div_factor = 5, .final_div_factor = 2};
  EXPECT_TRUE(holds(trace(optimizer, OneCycleLR(optimizer, 10, 6, cycle), 7),
                    {2.0 + 0.95i, 6.0 + 0.9i, 10.0 + 0.85i, 7.75 + 0.875i, 3.25 + 0.925i, 1.0 + 0.95i, 1.0 + 0.95i},
                    1e-15));
}

TEST(Schedule, ScalesEachGroupFromItsOwnRate) {
  using Maker = std::function<Schedule(Optimizer&)>;
  for (const Maker& make_schedule : std::vector<Maker>{
           [](Optimizer& o) { return StepLR(o, 1); }, [](Optimizer& o) { return CosineAnnealingLR(o, 5); },
           [](Optimizer& o) { return OneCycleLR(o, 8, 10); },
           [](Optimizer& o) { return Schedule(o, [rate = 3.0](int64_t /*step*/) mutable { return ++rate; }); }}) {
    SGD optimizer({make_leaf({1}, f32)}, {.lr = 2, .momentum = 0.5});
    optimizer.add_param_group({make_leaf({1}, f32)}, {.lr = 0.5, .momentum = 0.5});
    Schedule schedule = make_schedule(optimizer);
    schedule.step();
    optimizer.add_param_group({make_leaf({1}, f32)}, {.lr = 4});
    schedule.step();
    EXPECT_NE(optimizer.lr(), 2);
    EXPECT_EQ(optimizer.lr(1), optimizer.lr() / 4);
    EXPECT_EQ(optimizer.lr(2), optimizer.lr() * 2);
    EXPECT_EQ(optimizer.momentum(1), optimizer.momentum());
  }
}

TEST(Schedule, NoticesThatItsOptimizerHasMoved) {
  SGD optimizer({make_leaf({0}, f32)});
  StepLR schedule(optimizer, 1);
  const SGD moved = std::move(optimizer);
  EXPECT_TRUE(throws([&] { schedule.step(); }, {"Schedule", "moved"}));
}

TEST(Schedule, RefusesBadOptions) {
  Adam optimizer({make_leaf({1}, f32)});
  EXPECT_TRUE(throws([&] { StepLR(optimizer, 0); }, {"StepLR", "step_size"}));
  EXPECT_TRUE(throws([&] { CosineAnnealingLR(optimizer, -1); }, {"t_max", "-1"}));
  EXPECT_TRUE(throws([&] { OneCycleLR(optimizer, 1, 10, {.pct_start = 2}); }, {"pct_start", "2"}));
  optimizer.set_lr(0);
  optimizer.add_param_group({make_leaf({1}, f32)}, {.lr = 1});
  EXPECT_TRUE(throws([&] { OneCycleLR(optimizer, 1, 10); }, {"OneCycleLR", "its rate is 0"}));
}

/// Appends the rate after each of `count` steps of all the schedules.
void record(Numbers& rates, const Optimizer& optimizer, const std::vector<Schedule*>& schedules, int count) {
  for (int i = 0; i < count; ++i) {
    for (Schedule* schedule : schedules) schedule->step();
    rates.emplace_back(optimizer.lr());
  }
}

double warm_up(int64_t step) { return 0.1 + 0.3 * static_cast<double>(step); }

const Numbers& warm_up_then_cosine() {
  static const Numbers rates = {
      0.1, 0.4, 0.7, 1, 0.8608757210636, 0.525, 0.1891242789364, 0.05, 0.1891242789364, 0.525, 0.8608757210636};
  return rates;
}

TEST(HardCase, AScheduleGoesOnFromWhereAWarmUpEnds) {
  SGD optimizer({make_leaf({1}, f32)}, {.lr = 1});
  Schedule first(optimizer, warm_up);
  CosineAnnealingLR second(optimizer, 4, {.eta_min = 0.05});
  Numbers rates = {optimizer.lr()};
  record(rates, optimizer, {&first}, 3);
  record(rates, optimizer, {&second}, 7);
  EXPECT_TRUE(holds(tensor(rates), warm_up_then_cosine(), 1e-12));

  optimizer.set_lr(1);
  Schedule again(optimizer, warm_up);
  StepLR stairs(optimizer, 2, {.gamma = 0.5});
  rates = {optimizer.lr()};
  record(rates, optimizer, {&again}, 3);
  record(rates, optimizer, {&stairs}, 4);
  EXPECT_TRUE(holds(tensor(rates), {0.1, 0.4, 0.7, 1, 1, 0.5, 0.5, 0.25}, 1e-12));
}

TEST(HardCase, SchedulesThatStepTogetherCompound) {
  SGD optimizer({make_leaf({1}, f32)}, {.lr = 1});
  StepLR halves(optimizer, 2, {.gamma = 0.5});
  StepLR tenths(optimizer, 3);
  Numbers rates;
  record(rates, optimizer, {&halves, &tenths}, 6);
  EXPECT_TRUE(holds(tensor(rates), {1, 0.5, 0.05, 0.025, 0.025, 0.00125}, 1e-12));

  optimizer.set_lr(1);
  StepLR stairs(optimizer, 2, {.gamma = 0.5});
  CosineAnnealingLR quick(optimizer, 3);
  CosineAnnealingLR slow(optimizer, 10);
  rates.clear();
  record(rates, optimizer, {&stairs, &quick, &slow}, 7);
  EXPECT_TRUE(
      holds(tensor(rates),
            {0.7316461936107, 0.1130635621484, 0, 0.2061073738538, 0.4723560688809, 0.2175933441337, 0.09735606888094},
            1e-12));
}

TEST(Schedule, KeepsARateThatWasSetByHand) {
  SGD optimizer({make_leaf({1}, f32)}, {.lr = 1});
  CosineAnnealingLR schedule(optimizer, 3);
  schedule.step();
  optimizer.set_lr(6);
  schedule.step();
  EXPECT_NEAR(optimizer.lr(), 2, 1e-14);
}

TEST(Schedule, GroupsKeepTheirProportionThroughAWarmUpFromZero) {
  SGD optimizer({make_leaf({1}, f32)}, {.lr = 1});
  optimizer.add_param_group({make_leaf({1}, f32)}, {.lr = 0.25});
  const Schedule first(optimizer, [](int64_t step) { return static_cast<double>(step); });
  const Schedule second(optimizer, [](int64_t /*step*/) { return 8.0; });
  EXPECT_EQ(optimizer.lr(1), 2);
}

TEST(Schedule, CombinedOnesResumeAtEveryStep) {
  const TemporaryFolder folder;
  const Dense layer(1, 1);
  Numbers rates = {0.1};
  for (int step = 0; step < 10; ++step) {
    SGD optimizer(layer.parameters(), {.lr = 1});
    Schedule first(optimizer, warm_up);
    CosineAnnealingLR second(optimizer, 4, {.eta_min = 0.05});
    Checkpoint checkpoint(layer);
    checkpoint.add("optimizer", optimizer).add("first", first).add("second", second);
    if (step > 0) checkpoint.load(folder.path() / "run.safetensors");
    record(rates, optimizer, {step < 3 ? &first : &second}, 1);
    checkpoint.save(folder.path() / "run.safetensors");
  }
  EXPECT_TRUE(holds(tensor(rates), warm_up_then_cosine(), 1e-12));
}

TEST(Schedule, AFinishedCosineCanBeResumedAsALongerOne) {
  const TemporaryFolder folder;
  const Dense layer(1, 1);
  Numbers rates;
  for (const int t_max : {2, 6}) {
    SGD optimizer(layer.parameters(), {.lr = 1});
    CosineAnnealingLR schedule(optimizer, t_max);
    Checkpoint checkpoint(layer);
    checkpoint.add("optimizer", optimizer).add("schedule", schedule);
    if (t_max == 6) checkpoint.load(folder.path() / "run.safetensors");
    record(rates, optimizer, {&schedule}, 2);
    checkpoint.save(folder.path() / "run.safetensors");
  }
  EXPECT_TRUE(holds(tensor(rates), {0.5, 0, 0.5, 0.25}, 1e-12));
}

}  // namespace
}  // namespace argand::testing
