#include <argand/tests/support/testing.hpp>

namespace argand::testing {
namespace {

void step_with(Optimizer& optimizer, const Tensor& parameter, Number gradient, int steps = 1) {
  for (int i = 0; i < steps; ++i) {
    parameter.set_grad(
        full(parameter.shape(), is_complex(parameter.dtype()) ? Scalar(gradient) : gradient.real(), parameter.dtype()));
    optimizer.step();
  }
}

/// Updates one weight by the textbook formula, given the gradient and the step's number from 1.
using Rule = std::function<Number(Number, Number, int)>;

/// Follows 37 weights for 20 steps in every dtype. A 16-bit weight must be its master, rounded once.
template <class Method>
void check_against(const typename Method::Options& options, const Rule& rule) {
  for_each_simd_target([&] {
    for (const DType dtype : floating_dtypes) {
      const Generator generator(1);
      const Tensor weights = (4 + rand({37}, dtype, {}, generator)).requires_grad_();
      Numbers expected = weights.to_vector<Number>();
      std::vector<Rule> rules(expected.size(), rule);
      Method optimizer({weights}, options);
      for (int step = 1; step <= 20; ++step) {
        weights.set_grad(randn({37}, dtype, {}, generator));
        optimizer.step();
        const Numbers gradients = weights.grad().to_vector<Number>();
        for (std::size_t i = 0; i < expected.size(); ++i) expected[i] = rules[i](expected[i], gradients[i], step);
      }
      const double tolerance = std::array{0x1p-11, 0x1p-8, 0.0, 0.0}[static_cast<int>(real_dtype(dtype))];
      EXPECT_TRUE(holds(weights, expected, tolerance + 20 * (real_dtype(dtype) == f64 ? 0x1p-52 : 0x1p-23))) << dtype;
    }
  });
}

TEST(Optimizer, SgdFollowsItsFormula) {
  for (const SGD::Options& o :
       {SGD::Options{.lr = 0.01, .weight_decay = 0.1}, {0.01, 0.9, 0.25, 0.1}, {0.01, 0.9, 0, 0, true}}) {
    check_against<SGD>(o, [o, velocity = Number()](Number weight, Number g, int step) mutable {
      g += o.weight_decay * weight;
      velocity = step == 1 ? g : o.momentum * velocity + (1 - o.dampening) * g;
      return weight - o.lr * (o.nesterov ? g + o.momentum * velocity : velocity);
    });
  }
}

TEST(Optimizer, AdamFollowsItsFormula) {
  for (const SecondMoment kind : {SecondMoment::part_by_part, SecondMoment::modulus}) {
    const Adam::Options o{0.05, {0.8, 0.99}, 1e-3, 0.1, kind};
    check_against<Adam>(o, [o, first = Number(), second = Number()](Number weight, Number g, int step) mutable {
      g += o.weight_decay * weight;
      const Number squares = o.second_moment == SecondMoment::modulus
                                 ? Number(std::norm(g), std::norm(g))
                                 : Number(g.real() * g.real(), g.imag() * g.imag());
      first = o.betas[0] * first + (1 - o.betas[0]) * g;
      second = o.betas[1] * second + (1 - o.betas[1]) * squares;
      const Number m = first / (1 - std::pow(o.betas[0], step));
      const Number v = second / (1 - std::pow(o.betas[1], step));
      return weight - o.lr * Number(m.real() / (std::sqrt(v.real()) + o.eps), m.imag() / (std::sqrt(v.imag()) + o.eps));
    });
  }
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

TEST(Optimizer, EditingAParameterRefreshesItsMaster) {
  const Tensor weight = make_leaf({1, 1}, bf16);
  SGD optimizer({weight}, {.lr = 0x1p-10});
  step_with(optimizer, weight, 1);
  weight.detach().fill_(4);
  step_with(optimizer, weight, 0);
  EXPECT_TRUE(holds(weight, {4, 4}));
  constexpr std::uint16_t two = 0x4000;
  *static_cast<std::uint16_t*>(weight.raw_data()) = two;
  step_with(optimizer, weight, 1, 256);
  EXPECT_TRUE(holds(weight, {1.75, 3.75}));
}

TEST(Optimizer, WritesToOtherElementsLeaveAMasterAlone) {
  const Tensor buffer = ones({2}, f16);
  const std::vector halves = {buffer[0].requires_grad_(), buffer[1].requires_grad_()};
  Adam optimizer(halves, {.lr = 1e-4});
  halves[1].set_grad(full({}, 1e-4, f16));
  step_with(optimizer, halves[0], 1e-4, 100);
  EXPECT_TRUE(equal(buffer, make({0.99, 0.99}, f16)));
}

TEST(Optimizer, AnInfiniteWeightStaysSo) {
  const Tensor mask = make_leaf({-inf}, f32);
  SGD optimizer({mask});
  step_with(optimizer, mask, 0);
  EXPECT_TRUE(holds(mask, {-inf}));
}

TEST(Optimizer, KeepsItsStateThroughACast) {
  Dense layer(1, 1, {.bias = false});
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
}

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

TEST(Schedule, RefusesBadOptions) {
  Adam optimizer({make_leaf({1}, f32)});
  EXPECT_TRUE(throws([&] { StepLR(optimizer, 0); }, {"StepLR", "step_size"}));
  EXPECT_TRUE(throws([&] { CosineAnnealingLR(optimizer, -1); }, {"t_max", "-1"}));
  EXPECT_TRUE(throws([&] { OneCycleLR(optimizer, 1, 10, {.pct_start = 2}); }, {"pct_start", "2"}));
}

}  // namespace
}  // namespace argand::testing
