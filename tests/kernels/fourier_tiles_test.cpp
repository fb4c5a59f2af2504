// The conformance table runs the plan that the cost model picks. These run the others too.
#include <argand/kernels/cpu/backend.hpp>
#include <argand/kernels/cpu/conv/direct/conv_sparse.hpp>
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

/// A problem for either gradient, in which most of the output's gradient is zero.
Case sparse_case(unsigned seed) {
  Lottery lottery(seed);
  Case drawn;
  do {
    drawn = lottery.draw(seed % 2 == 0 ? ConvOperand::input : ConvOperand::weight);
  } while (drawn.problem.groups > 1 || drawn.operands[3].numel() < 30);
  drawn.operands[0].fill_(0);
  drawn.operands[3] = drawn.operands[3] * (rand(drawn.operands[3].shape()) < 0.2).to(f32);
  return drawn;
}

bool run_sparsely(ConvProblem problem) {
  problem.bias = {};
  return kernels::cpu::run_sparse_gradient(problem, inf);
}

TEST(SparseGradients, AgreeWithDirectSums) {
  for (unsigned seed = 0; seed < 60; ++seed) {
    SCOPED_TRACE(seed);
    const Case drawn = sparse_case(seed);
    const Tensor expected = drawn.solved(cf64, kernels::cpu::conv_im2col);
    for_each_simd_target([&] {
      const Tensor actual = drawn.solved(cf32, [](const ConvProblem& problem) { EXPECT_TRUE(run_sparsely(problem)); });
      expect_like_direct_sums(drawn, actual, expected, 0x1p-23);
    });
  }
}

TEST(SparseGradients, DeclineAFactorThatIsNotFinite) {
  for (unsigned seed = 0; seed < 4; ++seed) {
    Case drawn = sparse_case(seed);
    drawn.operands[seed % 2 == 0 ? 2 : 1][0][0][0][0][0].fill_(seed < 2 ? Number(0, inf) : Number(nan, 0));
    drawn.solved(cf32, [](const ConvProblem& problem) { EXPECT_FALSE(run_sparsely(problem)); });
  }
}

TEST(SparseGradients, TakeLongSumsOnSeveralThreadsAndInSixteenBits) {
  const ThreadCount threads(4);
  const Tensor cotangent = randn({6, 5, 1, 50, 50}, cf32) * (rand({6, 5, 1, 50, 50}) < 0.25).to(f32);
  for (const ConvOperand computed : {ConvOperand::input, ConvOperand::weight}) {
    const Case drawn{
        {zeros({3}, cf16), randn({6, 3, 1, 52, 52}, cf16), randn({5, 3, 1, 3, 3}, cf16), cotangent.to(cf16)},
        {.computed = computed,
         .conjugated = computed == ConvOperand::input ? ConvOperand::weight : ConvOperand::input}};
    const Tensor expected = drawn.solved(cf64, kernels::cpu::conv_im2col);
    for (const auto& [dtype, tolerance] : {std::pair(cf32, 1e-6), std::pair(cf16, 1e-3)}) {
      const Tensor actual = drawn.solved(dtype, [](const ConvProblem& problem) { EXPECT_TRUE(run_sparsely(problem)); });
      EXPECT_LT(relative_error(actual, expected), tolerance);
    }
  }
}

}  // namespace
}  // namespace argand::testing
