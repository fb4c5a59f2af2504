// The conformance table runs the plan that the cost model picks. These run the others too.
#include <argand/kernels/cpu/backend.hpp>
#include <argand/kernels/cpu/conv/fourier/tile_plan.hpp>
#include <argand/kernels/dispatch.hpp>
#include <argand/tests/kernels/tile_cases.hpp>
#include <argand/tests/ops/periodic_draw.hpp>
#include <argand/tests/support/machines.hpp>
#include <argand/tests/support/testing.hpp>

#include <set>

namespace argand::testing {
namespace {

using kernels::cpu::TilePlan;

TEST(FourierTiles, EveryKindOfPlanAgreesWithDirectSums) {
  std::set<int64_t> lengths;
  std::set<std::tuple<ConvOperand, bool, bool>> kinds;
  int runs = 0;
  int refusals = 0;
  for (unsigned seed = 0; seed < 90; ++seed) {
    Lottery lottery(seed);
    const Case drawn = lottery.draw(std::array{ConvOperand::output, ConvOperand::input, ConvOperand::weight}[seed % 3]);
    const Tensor expected = drawn.solved(cf64, kernels::cpu::conv_im2col);
    for_each_machine([&] {
      const DType dtype = lottery.below(3) == 0 ? cf64 : cf32;
      bool sound = false;
      const Tensor actual = drawn.solved(dtype, [&](const ConvProblem& problem) {
        const std::vector<TilePlan> plans = kernels::cpu::tile_plans(problem);
        ASSERT_FALSE(plans.empty());
        // The plans differ between machines, so random draws alone might miss a rare kind.
        const auto untried = std::ranges::find_if(plans, [&](const TilePlan& plan) {
          return !kinds.contains({problem.computed, plan.shared, plan.slab_rows > 0}) ||
                 !std::ranges::all_of(plan.lengths, [&](int64_t length) { return lengths.contains(length); });
        });
        TilePlan plan = untried != plans.end() ? *untried : plans[lottery.below(std::ssize(plans))];
        plan.threads = static_cast<int>(1 + lottery.below(3));
        lengths.insert(plan.lengths.begin(), plan.lengths.end());
        kinds.emplace(problem.computed, plan.shared, plan.slab_rows > 0);
        sound = kernels::cpu::run_tile_plan(problem, plan);
      });
      SCOPED_TRACE(seed);
      // Tiles decline a weight whose few taps are too uneven for the check, and a signal that is mostly repairs.
      EXPECT_TRUE(sound || drawn.problem.computed != ConvOperand::weight);
      refusals += sound ? 0 : 1;
      runs += 1;
      if (sound) expect_like_direct_sums(drawn, actual, expected, dtype == cf64 ? 0x1p-52 : 0x1p-23);
    });
  }
  for (const int64_t length : kernels::cpu::butterfly_lengths) EXPECT_TRUE(lengths.contains(length)) << length;
  EXPECT_GT(*lengths.rbegin(), 32);
  EXPECT_EQ(kinds.size(), 12);
  EXPECT_LT(refusals, runs / 20);
}

TEST(FourierTiles, TapsThatMeetOnlyPaddingGetNoGradient) {
  const Tensor x = randn({8, 16, 64}, cf32);
  for_each_implementation("conv", [&] {
    const Tensor weight = randn({16, 16, 7}, cf32).requires_grad_();
    conv1d(x, weight, {}, {.padding = causal, .dilation = 16}).backward(x);
    EXPECT_TRUE(equal(weight.grad().slice(2, 0, 3), zeros({16, 16, 3}, cf32)));
    EXPECT_GT(mean(abs(weight.grad().slice(2, 3, 4))).item<float>(), 1);
  });
}

TEST(FourierTiles, EqualTilesKeepThePromiseInTheWeightGradient) {
  for (const auto& [channels, outputs, taps] : {std::array{16, 4000, 9}, {16, 20'000, 3}, {64, 20'000, 3}}) {
    const PeriodicDraw drawn(channels, outputs, taps, 0.1);
    const Expected expected(drawn.layer, drawn.operands, {});
    const kernels::DispatchScope scope("fourier");
    EXPECT_TRUE(expected.admits(1, results(drawn.layer, drawn.operands, {}, {})[1], Accuracy::checked)) << channels;
  }
}

void convolve_in_every_way() {
  for_each_implementation("conv", [] { conv1d(ones({1, 16, 600}, cf32), ones({16, 16, 31}, cf32)); });
}

TEST(FourierTiles, RunWhileTheProgramExits) {
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  // Registered first, so it runs after all that the first convolutions leave to be destroyed.
  EXPECT_EXIT((std::atexit([] { conv1d(ones({1, 16, 600}, cf32), ones({16, 16, 31}, cf32)); }), convolve_in_every_way(),
               std::exit(0)),
              ::testing::ExitedWithCode(0), "");
}

TEST(FourierTiles, DeclineAWeightThatIsNotFinite) {
  for (unsigned seed = 0; seed < 6; ++seed) {
    Case drawn = Lottery(seed).draw(seed % 2 == 0 ? ConvOperand::output : ConvOperand::input);
    drawn.operands[2][0][0][0][0][0].fill_(seed < 3 ? Number(0, inf) : Number(nan, 0));
    for_each_simd_target([&] {
      drawn.solved(cf32, [&](const ConvProblem& problem) {
        EXPECT_FALSE(kernels::cpu::run_tile_plan(problem, kernels::cpu::tile_plans(problem).at(0)));
      });
    });
  }
}

}  // namespace
}  // namespace argand::testing
