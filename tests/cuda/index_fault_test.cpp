// What optimizers do between an index that is out of range and the read that reports it.
#include <argand/tests/optim/custom_optimizers.hpp>
#include <argand/tests/support/testing.hpp>

#include <thread>

namespace argand::testing {
namespace {

Tensor label(int value) { return placed(tensor({value})); }

template <class Method>
void check_step_is_skipped(const typename Method::Options& options, DType dtype, bool scaled) {
  const auto train = [&](bool with_faults) {
    const Tensor table = make_leaf({1, 2, 3, 4}, dtype, {2, 2});
    Method optimizer({table}, options);
    GradScaler scaler({.init_scale = 4, .enabled = scaled});
    const auto step = [&](int row, int target) {
      optimizer.zero_grad();
      scaler.scale(cross_entropy(abs(embedding(label(row), table)), label(target))).backward();
      scaler.step(optimizer);
      scaler.update();
    };
    step(0, 0);
    if (with_faults) {
      step(1, 7);
      step(1, 1);
      EXPECT_TRUE(throws([] { synchronize(device()); }, {"cross_entropy: ", "label 7", "changed nothing"}));
      step(-1, 0);
      EXPECT_TRUE(throws([&] { table.to_vector<Number>(); }, {"embedding: ", "index -1"}));
    }
    step(1, 0);
    return table.detach();
  };
  const Tensor clean = train(false);
  EXPECT_GT(clean[1][0].real().item<double>(), 3);
  EXPECT_TRUE(equal(train(true), clean)) << dtype;
}

TEST(HardCase, AUsersOptimizerReportsAnIndexOutOfRangeInsteadOfStepping) {
  const Tensor table = make_leaf({1, 2, 3, 4}, f32, {2, 2});
  PlainAdamW optimizer({table}, {.lr = 0.1});
  sum(embedding(placed(tensor({0, 5})), table)).backward();
  EXPECT_TRUE(throws([&] { optimizer.step(); }, {"embedding: ", "index 5"}));
  EXPECT_TRUE(holds(table, {1, 2, 3, 4}));
}

TEST(HardCase, AStepAfterAnIndexOutOfRangeChangesNothing) {
  check_step_is_skipped<SGD>({.lr = 0.1, .momentum = 0.9}, f32, false);
  check_step_is_skipped<AdamW>({.lr = 0.1}, cf16, true);
  check_step_is_skipped<RMSprop>({.lr = 0.1}, f64, false);
}

TEST(IndexFault, StopsAStepThoughAnotherThreadHasReadIt) {
  const Tensor logits = make_leaf({1, 2}, f32, {1, 2});
  cross_entropy(logits, label(7)).backward();
  std::jthread([] { EXPECT_TRUE(throws([] { synchronize(device()); }, {"label 7"})); }).join();
  SGD({logits}, {.lr = 1, .weight_decay = 1}).step();
  EXPECT_TRUE(throws([] { synchronize(device()); }, {"label 7"}));
  EXPECT_TRUE(holds(logits, {1, 2}));
}

TEST(IndexFault, IsReportedToAThreadWhoseStepItStopped) {
  const Tensor weight = make_leaf({1}, f32);
  sum(weight).backward();
  std::jthread([] { cross_entropy(zeros({1, 2}, f32, device()), label(7)); }).join();
  SGD({weight}, {.lr = 1}).step();
  std::jthread([] { EXPECT_TRUE(throws([] { synchronize(device()); }, {"label 7"})); }).join();
  EXPECT_TRUE(throws([] { synchronize(device()); }, {"label 7"}));
  EXPECT_TRUE(holds(weight, {1}));
}

TEST(IndexFault, StopsAStepOnAGpuThatGotTheGradient) {
  if (Device::available().size() < 3) GTEST_SKIP() << "there is one GPU";
  const Tensor logits = ones({1, 2}, f32, Device::cuda(1)).requires_grad_();
  SGD optimizer({logits}, {.lr = 1, .weight_decay = 1});
  for (const int target : {7, 0}) {
    optimizer.zero_grad();
    cross_entropy(placed(logits), label(target)).backward();
    optimizer.step();
    if (target == 7) {
      EXPECT_TRUE(throws([] { synchronize(device()); }, {"label 7"}));
    }
  }
  EXPECT_TRUE(holds(logits, {0.5, -0.5}, 1e-6));
}

}  // namespace
}  // namespace argand::testing
