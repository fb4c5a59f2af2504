#include <argand/tests/support/testing.hpp>

namespace argand::testing {
namespace {

void step_with(Optimizer& optimizer, const Tensor& parameter, Number gradient, int steps = 1) {
  for (int i = 0; i < steps; ++i) {
    const Scalar value = is_complex(parameter.dtype()) ? Scalar(gradient) : gradient.real();
    parameter.set_grad(full(parameter.shape(), value, parameter.dtype(), parameter.device()));
    optimizer.step();
  }
}

// tests/cuda/ptx_test.cpp shows that the kernel holds no double-precision instruction.
TEST(HardCase, AdamStepsFloatsWithSettingsWrittenAsDoubles) {
  const Tensor weight = make_leaf({1, -2, 3}, f32);
  Adam optimizer({weight}, {.lr = 0.01, .betas = {0.9, 0.999}, .eps = 1e-8});
  weight.set_grad(make({0.5, -4, 0}, f32));
  optimizer.step();
  EXPECT_TRUE(holds(weight, {0.99, -1.99, 3}, 2e-7));
  weight.set_grad(make({-0.5, -4, 0}, f32));
  optimizer.step();
  EXPECT_TRUE(holds(weight, {0.99 + 0.01 / 19, -1.98, 3}, 2e-7));
}

TEST(HardCase, AdamMovesAnF16WeightByStepsBelowItsResolution) {
  const Tensor weight = make_leaf({1}, f16);
  Adam optimizer({weight}, {.lr = 1e-4});
  step_with(optimizer, weight, 1e-4, 100);
  EXPECT_TRUE(equal(weight, make({0.99}, f16)));
}

TEST(HardCase, AdamLeavesAnF16WeightWithZeroGradientAlone) {
  const Tensor weight = make_leaf({1}, f16);
  Adam optimizer({weight});
  step_with(optimizer, weight, 0, 3);
  EXPECT_TRUE(holds(weight, {1}));
}

TEST(HardCase, AdamsFirstComplexStep) {
  for (const auto& [kind, expected] :
       {std::pair(SecondMoment::part_by_part, -0.1 - 0.1i), {SecondMoment::modulus, -0.06 - 0.08i}}) {
    const Tensor weight = make_leaf({0}, cf32);
    Adam optimizer({weight}, {.lr = 0.1, .second_moment = kind});
    step_with(optimizer, weight, 3.0 + 4i);
    EXPECT_TRUE(holds(weight, {expected}, 1e-6));
  }
}

TEST(Optimizer, GradientsWhoseSquaresLeaveTheRangeStepAsAnyOthers) {
  for_each_simd_target([] {
    for (const SecondMoment kind : {SecondMoment::part_by_part, SecondMoment::modulus}) {
      const auto train = [&](DType dtype, int exponent) {
        const std::vector weights = {make_leaf({1}, dtype), make_leaf({1}, dtype)};
        Adam adam({weights[0]}, {.lr = 0.1, .eps = 0, .second_moment = kind});
        RMSprop rmsprop({weights[1]}, {.eps = 0, .centered = true, .second_moment = kind});
        for (const Number gradient : Numbers{0, 1.75 + 1i, 1.75, -1.75 + 0.5i}) {
          step_with(adam, weights[0], gradient * std::ldexp(1.0, exponent));
          step_with(rmsprop, weights[1], gradient * std::ldexp(1.0, exponent));
        }
        return cat(weights);
      };
      for (const auto& [dtype, exponent] :
           {std::pair(cf32, 127), {cbf16, -110}, {f32, -110}, {cf64, 1023}, {f64, -990}}) {
        const Tensor ordinary = train(dtype, 0);
        EXPECT_LT(max(ordinary.real()).item<double>(), 0.95);
        EXPECT_TRUE(equal(train(dtype, exponent), ordinary)) << dtype;
      }
    }
  });
}

TEST(Optimizer, CenteredRmspropSurvivesASteadyGradient) {
  const Tensor weight = make_leaf({0}, f32);
  RMSprop optimizer({weight}, {.alpha = 0.5, .eps = 1e-2, .centered = true});
  step_with(optimizer, weight, 0.3, 40);
  double expected = 0;
  for (int step = 1; step <= 40; ++step) {
    const double rest = std::pow(0.5, step);
    expected -= 1e-2 * 0.3 / (0.3 * std::sqrt(rest * (1 - rest)) + 1e-2);
  }
  EXPECT_TRUE(holds(weight, {expected}, 40 * 0x1p-23));
}

TEST(Optimizer, BiasCorrectionKeepsItsDigitsForABetaNearOne) {
  const Tensor weight = make_leaf({0}, f32);
  Adam optimizer({weight}, {.lr = 1, .betas = {0.9999, 1 - 1e-9}, .eps = 0});
  step_with(optimizer, weight, 3, 50);
  EXPECT_TRUE(holds(weight, {-50}, 50 * 0x1p-23));
}

TEST(Optimizer, MomentumThatStartsLateStartsUndamped) {
  const Tensor weight = make_leaf({0}, f32);
  SGD optimizer({weight}, {.lr = 1, .dampening = 0.75});
  step_with(optimizer, weight, 1);
  optimizer.set_momentum(0.5);
  step_with(optimizer, weight, 1, 2);
  EXPECT_TRUE(holds(weight, {-1 - 1 - 0.75}));
}

TEST(Optimizer, EachGroupHasItsOwnOptionsAndEachParameterItsOwnCount) {
  const std::vector weights = {make_leaf({1}, cf32), make_leaf({1}, cf32)};
  AdamW optimizer({weights[0]}, {.lr = 0.5, .weight_decay = 1});
  step_with(optimizer, weights[0], 0, 2);
  optimizer.add_param_group({weights[1]}, {.lr = 0.1, .weight_decay = 0, .second_moment = SecondMoment::modulus});
  step_with(optimizer, weights[1], 3.0 + 4i);
  EXPECT_TRUE(holds(cat(weights), {0.125, 0.94 - 0.08i}, 2e-7));
  optimizer.zero_grad();
  EXPECT_FALSE(weights[1].grad().defined());

  EXPECT_TRUE(throws([&] { optimizer.add_param_group({weights[1]}, {}); }, {"AdamW", "already in group 1"}));
  EXPECT_TRUE(throws([&] { optimizer.add_param_group({make({1}, f32)}, {.eps = -1}); }, {"eps", "-1"}));
  EXPECT_TRUE(throws([&] { optimizer.set_lr(1, 2); }, {"group 2", "2 parameter groups"}));
  EXPECT_TRUE(throws([&] { optimizer.set_lr(-1); }, {"learning rate", "-1"}));
  EXPECT_EQ(optimizer.lr(), 0.5);
  optimizer.set_lr(3);
  EXPECT_EQ(optimizer.lr(1), 3);
}

TEST(Optimizer, EditingAParameterRefreshesItsMaster) {
  const Tensor weight = make_leaf({1, 1}, bf16);
  SGD optimizer({weight}, {.lr = 0x1p-10});
  step_with(optimizer, weight, 1);
  weight.detach().fill_(4);
  step_with(optimizer, weight, 0);
  EXPECT_TRUE(holds(weight, {4, 4}));
  if (!device().is_cpu()) return;
  constexpr std::uint16_t two = 0x4000;
  *static_cast<std::uint16_t*>(weight.raw_data()) = two;
  step_with(optimizer, weight, 1, 256);
  EXPECT_TRUE(holds(weight, {1.75, 3.75}));
}

TEST(Optimizer, WritesToOtherElementsLeaveAMasterAlone) {
  const Tensor buffer = ones({2}, f16, device());
  const std::vector halves = {buffer[0].requires_grad_(), buffer[1].requires_grad_()};
  Adam optimizer(halves, {.lr = 1e-4});
  halves[1].set_grad(full({}, 1e-4, f16, device()));
  step_with(optimizer, halves[0], 1e-4, 100);
  EXPECT_TRUE(equal(buffer, make({0.99, 0.99}, f16)));
}

TEST(Optimizer, AnInfiniteWeightStaysSo) {
  const Tensor mask = make_leaf({-inf}, f32);
  SGD optimizer({mask});
  step_with(optimizer, mask, 0);
  AdamW({mask}).step();
  EXPECT_TRUE(holds(mask, {-inf}));
}

TEST(Optimizer, KeepsItsStateThroughACast) {
  Dense layer(1, 1, {.bias = false});
  layer.to(device());
  layer.weight().detach().fill_(0);
  SGD optimizer(layer.parameters(), {.lr = 1, .momentum = 0.5});
  for (const DType dtype : {f32, f16, f64}) {
    layer.to(dtype);
    step_with(optimizer, layer.weight(), 1);
  }
  EXPECT_TRUE(holds(layer.weight(), {-1 - 1.5 - 1.75}));
}

TEST(Optimizer, StepsEachParameterWithAGradientOnce) {
  const Tensor used = make_leaf({1}, f32);
  const Tensor unused = make_leaf({1}, f32);
  SGD optimizer({used, unused, used}, {.lr = 0.25, .weight_decay = 1});
  step_with(optimizer, used, 1);
  EXPECT_TRUE(holds(cat({used, unused}), {0.5, 1}));
  optimizer.zero_grad();
  EXPECT_FALSE(used.grad().defined());
}

TEST(Optimizer, RefusesBadOptions) {
  const std::vector weights = {make_leaf({1}, f32)};
  EXPECT_TRUE(throws([] { Adam(std::vector<Tensor>{}); }, {"Adam", "no parameters"}));
  EXPECT_TRUE(throws<GradientError>([&] { Adam({weights[0] * 2}); }, {"leaf"}));
  EXPECT_TRUE(throws([&] { Adam(weights, {.lr = nan}); }, {"learning rate", "nan"}));
  EXPECT_TRUE(throws([&] { Adam(weights, {.betas = {0.9, 1}}); }, {"second beta", "is 1"}));
  EXPECT_TRUE(throws([&] { SGD(weights, {.nesterov = true}); }, {"nesterov", "momentum"}));
  EXPECT_TRUE(throws([&] { RMSprop(weights, {.alpha = 2}); }, {"RMSprop", "alpha", "is 2"}));
}

}  // namespace
}  // namespace argand::testing
