// The conformance table runs the plan that the cost model picks. These run the others too.
#include <argand/kernels/cpu/backend.hpp>
#include <argand/kernels/cpu/tile_plan.hpp>
#include <argand/tensor/impl.hpp>
#include <argand/tests/support/machines.hpp>
#include <argand/tests/support/testing.hpp>

#include <random>
#include <set>

namespace argand::testing {
namespace {

using kernels::ConvOperand;
using kernels::ConvProblem;
using kernels::cpu::TilePlan;

/// Operands in the order of ConvOperand, after the bias.
struct Case {
  std::array<Tensor, 4> operands;
  ConvProblem problem;

  /// A result that starts as NaN, and the problem that computes it from operands of `dtype`.
  template <class Run>
  Tensor solved(DType dtype, const Run& run) const {
    std::array<Tensor, 4> copies;
    for (std::size_t i = 0; i < 4; ++i) copies[i] = operands[i].to(dtype).clone();
    Tensor result = copies[static_cast<std::size_t>(problem.computed)];
    result.fill_(nan);
    ConvProblem filled = problem;
    if (problem.computed != ConvOperand::weight) filled.bias = detail::view_of(copies[0]);
    filled.input = detail::view_of(copies[1]);
    filled.weight = detail::view_of(copies[2]);
    filled.output = detail::view_of(copies[3]);
    run(filled);
    return result;
  }
};

class Lottery {
 public:
  explicit Lottery(unsigned seed) : engine_(seed) { manual_seed(seed); }

  int64_t below(int64_t count) { return static_cast<int64_t>(engine_() % count); }
  int64_t among(const std::vector<int64_t>& choices) { return choices[below(std::ssize(choices))]; }

  Case draw(ConvOperand computed) {
    Case drawn{{}, {.groups = among({1, 1, 2}), .computed = computed}};
    const int64_t axes = among({1, 1, 2, 2, 3});
    const int64_t inputs = among({1, 3, 16, axes == 1 ? 112 : 8});
    const int64_t outputs = among({2, 16, axes == 1 ? 37 : 5});
    Shape input = {among({1, 2, 3}), 1, 1, 1, inputs * drawn.problem.groups};
    Shape output = {input[0], 1, 1, 1, outputs * drawn.problem.groups};
    Shape weight = {output[4], inputs, 1, 1, 1};
    for (int axis = 3 - static_cast<int>(axes); axis < 3; ++axis) {
      const int64_t taps = axis == 2 ? among({3, 4, axes == 1 ? 13 : 3}) : among({1, 2, 3});
      const kernels::ConvAxis step = {among({1, 1, 2, axis == 2 ? 1 : 3}), among({1, 1, 2, 3}), below(taps + 2)};
      output[1 + axis] = 1 + below(axes == 1 ? 50 : 30 / axes - 4);
      const int64_t span = (output[1 + axis] - 1) * step.stride + (taps - 1) * step.dilation + 1;
      input[1 + axis] = std::max<int64_t>(1, span - step.padding + below(5) - 3);
      weight[2 + axis] = taps;
      drawn.problem.axes[axis] = step;
    }
    const bool of_weight = computed == ConvOperand::weight;
    const ConvOperand conjugated = of_weight ? ConvOperand::input : ConvOperand::weight;
    drawn.problem.conjugated = below(2) == 0 ? conjugated : (of_weight ? ConvOperand::output : ConvOperand::none);
    drawn.operands = {randn({computed == ConvOperand::input ? input[4] : output[4]}, cf32), activation(input),
                      randn(weight, cf32), activation(output)};
    return drawn;
  }

 private:
  /// Sometimes with most positions zero.
  Tensor activation(Shape channels_last) {
    Tensor values = randn(channels_last, cf32);
    channels_last[4] = 1;
    if (below(3) == 0) values = values * (rand(channels_last) < 0.1).to(f32);
    values = values.permute({0, 4, 1, 2, 3});
    return below(4) == 0 ? values.contiguous() : values;
  }

  std::mt19937 engine_;
};

/// Within the norm-wise allowance, and exactly the bias where the direct sum has only zeros.
void expect_like_direct_sums(const Case& drawn, const Tensor& actual, const Tensor& expected, double epsilon) {
  const Numbers got = actual.to(cf64).to_vector<Number>();
  const Numbers wanted = expected.to_vector<Number>();
  const Numbers biases = drawn.operands[0].to(cf64).to_vector<Number>();
  const auto positions = static_cast<std::size_t>(expected.numel() / expected.size(0) / expected.size(1));
  double largest = 0;
  for (const Number& value : wanted) largest = std::max(largest, std::abs(value));
  for (std::size_t i = 0; i < got.size(); ++i) {
    const bool silent =
        drawn.problem.computed != ConvOperand::weight && wanted[i] == biases[i / positions % biases.size()];
    ASSERT_LE(std::abs(got[i] - wanted[i]), silent ? 0 : 16 * epsilon * std::max(largest, 1.0)) << "element " << i;
  }
}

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
        // The plans differ between machines, so lots alone might miss a rare kind.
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
