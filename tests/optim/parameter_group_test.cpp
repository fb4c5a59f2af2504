// What a later parameter group takes from the optimizer's constructor.
#include <argand/tests/support/testing.hpp>

namespace argand::testing {
namespace {

Tensor trained(Optimizer& optimizer, const Tensor& weight) {
  for (const Number gradient : Numbers{3.0 + 4i, -1.0 + 0.5i, 2.0 - 1i}) {
    weight.set_grad(make({gradient}, cf64));
    optimizer.step();
  }
  return weight.detach();
}

/// A group that is added with `overrides` must step as an optimizer with the `expected` options does.
template <class Method>
void check_group(const typename Method::Options& options, const typename Method::Overrides& overrides,
                 const typename Method::Options& expected) {
  const std::vector weights = {make_leaf({1}, cf64), make_leaf({1}, cf64), make_leaf({1}, cf64)};
  Method alone({weights[0]}, expected);
  const Tensor wanted = trained(alone, weights[0]);
  Method grouped({make_leaf({1}, f32)}, options);
  grouped.add_param_group({weights[1]}, overrides);
  EXPECT_TRUE(equal(trained(grouped, weights[1]), wanted));
  grouped.add_param_group({weights[2]}, expected);
  EXPECT_TRUE(equal(trained(grouped, weights[2]), wanted));
}

TEST(HardCase, AGroupInheritsTheRateThatItLeavesOut) {
  AdamW optimizer({make_leaf({1}, f32)}, {.lr = 1e-5});
  optimizer.add_param_group({make_leaf({1}, f32)}, {.weight_decay = 0});
  EXPECT_EQ(optimizer.lr(1), 1e-5);
}

TEST(ParameterGroup, InheritsOrOverridesEveryOptionOfSgd) {
  const SGD::Options damped{.lr = 0.1, .momentum = 0.5, .dampening = 0.25, .weight_decay = 0.3};
  const SGD::Options nesterov{.lr = 0.2, .momentum = 0.75, .nesterov = true};
  check_group<SGD>(damped, {}, damped);
  check_group<SGD>(nesterov, {}, nesterov);
  check_group<SGD>(damped, {.lr = 0.2, .momentum = 0.75, .dampening = 0, .weight_decay = 0, .nesterov = true},
                   nesterov);
  SGD optimizer({make_leaf({1}, f32)}, nesterov);
  EXPECT_TRUE(throws([&] { optimizer.add_param_group({make_leaf({1}, f32)}, {.momentum = 0}); }, {"nesterov"}));
}

template <class Method>
void check_adam() {
  const typename Method::Options options{
      .lr = 0.1, .betas = {0.5, 0.75}, .eps = 0.2, .weight_decay = 0.3, .second_moment = SecondMoment::modulus};
  check_group<Method>(options, {}, options);
  check_group<Method>(
      {}, {.lr = 0.1, .betas = {0.5, 0.75}, .eps = 0.2, .weight_decay = 0.3, .second_moment = SecondMoment::modulus},
      options);
}

TEST(ParameterGroup, InheritsOrOverridesEveryOptionOfAdamAndAdamW) {
  check_adam<Adam>();
  check_adam<AdamW>();
}

TEST(ParameterGroup, InheritsOrOverridesEveryOptionOfRmsprop) {
  const RMSprop::Options options{.lr = 0.1,
                                 .alpha = 0.5,
                                 .eps = 0.2,
                                 .weight_decay = 0.3,
                                 .momentum = 0.4,
                                 .centered = true,
                                 .second_moment = SecondMoment::modulus};
  check_group<RMSprop>(options, {}, options);
  check_group<RMSprop>({},
                       {.lr = 0.1,
                        .alpha = 0.5,
                        .eps = 0.2,
                        .weight_decay = 0.3,
                        .momentum = 0.4,
                        .centered = true,
                        .second_moment = SecondMoment::modulus},
                       options);
}

TEST(ParameterGroup, IsScheduledOnceThoughItIsAddedLate) {
  SGD optimizer({make_leaf({1}, f32)}, {.lr = 1});
  StepLR schedule(optimizer, 1, {.gamma = 0.5});
  schedule.step();
  optimizer.add_param_group({make_leaf({1}, f32)}, {});
  schedule.step();
  EXPECT_EQ(optimizer.lr(1), 0.25);
}

template <class Method>
concept TakesTemporaryOptions =
    requires(Method optimizer) { optimizer.add_param_group({}, typename Method::Options()); };
static_assert(!TakesTemporaryOptions<SGD> && !TakesTemporaryOptions<Adam> && !TakesTemporaryOptions<AdamW> &&
              !TakesTemporaryOptions<RMSprop>);

}  // namespace
}  // namespace argand::testing
