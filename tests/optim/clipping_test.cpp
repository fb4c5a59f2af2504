#include <argand/tests/support/testing.hpp>

namespace argand::testing {
namespace {

Tensor with_gradient(const Numbers& gradient, DType dtype) {
  const Tensor parameter = make(Numbers(gradient.size()), dtype);
  parameter.set_grad(make(gradient, dtype));
  return parameter;
}

TEST(Clipping, ANormThatFitsNeitherOverflowsNorUnderflows) {
  for_each_simd_target([] {
    for (const auto& [dtype, range] : {std::pair(cf32, 124), {cbf16, 124}, {cf16, 12}, {cf64, 1020}}) {
      // The two gradients also fall on either side of each range that is summed by itself.
      for (const int exponent : {range, -range, 37, -53, 477, -453}) {
        if (std::abs(exponent) > range) continue;
        const double unit = std::ldexp(1.0, exponent);
        const std::vector parameters = {with_gradient({unit * (3.0 + 4i)}, dtype), with_gradient({12 * unit}, dtype)};
        EXPECT_TRUE(holds(clip_grad_norm_(parameters, inf, {.norm_type = inf}), {12 * unit}));
        EXPECT_TRUE(holds(clip_grad_norm_(parameters, 13e-6), {13 * unit}, 1e-7)) << dtype;
        const double factor = std::min(1.0, 13e-6 / (13 * unit + 13e-12));
        EXPECT_TRUE(holds(parameters[1].grad(), {12 * unit * factor}, 3e-7)) << dtype;
      }
    }
  });
}

TEST(Clipping, PassesOnWhatIsNotFinite) {
  for (const double p : {2.0, inf}) {
    for (const double bad : {inf, nan}) {
      EXPECT_TRUE(holds(clip_grad_norm_({with_gradient({1, Number(1, bad), 2}, cf32)}, 1, {.norm_type = p}), {bad}));
    }
  }
  const std::vector parameters = {with_gradient({Number(5, -inf), 3e38 - 3e38i, 0}, cf32),
                                  with_gradient({-inf, nan, 1}, f32)};
  clip_grad_value_(parameters, 2);
  EXPECT_TRUE(holds(parameters[0].grad(), {-2i, std::sqrt(2) * (1.0 - 1i), 0}, 2e-7));
  EXPECT_TRUE(holds(parameters[1].grad(), {-2, nan, 1}));
}

TEST(Clipping, TakesEachGradientOnceAndSparesWhatItWasSetFrom) {
  const Tensor shared = make({3, 4}, f32);
  const std::vector parameters = {make({0, 0}, f32), make({0, 0}, f32), make({0}, f32)};
  EXPECT_TRUE(holds(clip_grad_norm_(parameters, 1), {0}));
  parameters[0].set_grad(shared);
  parameters[1].set_grad(shared);
  clip_grad_norm_({parameters[0], parameters[1], parameters[2], parameters[0]}, std::sqrt(2));
  EXPECT_TRUE(holds(cat({parameters[0].grad(), parameters[1].grad(), shared}), {0.6, 0.8, 0.6, 0.8, 3, 4}, 1e-6));
}

TEST(Clipping, AWidenedGradientStaysSoAsItAccumulates) {
  const Tensor weight = make_leaf({1}, f16);
  weight.set_grad(make({1}, f16));
  clip_grad_value_({weight}, 0x1p-20);
  sum(weight).backward();
  EXPECT_TRUE(holds(weight.grad(), {1 + 0x1p-20}));
}

TEST(Clipping, RefusesBadArguments) {
  const Tensor weight = make_leaf({1}, f32);
  EXPECT_TRUE(throws([&] { clip_grad_norm_({weight}, -1); }, {"clip_grad_norm_", "max_norm", "-1"}));
  EXPECT_TRUE(throws([&] { clip_grad_norm_({weight}, 1, {.norm_type = 0}); }, {"norm_type", "is 0"}));
  EXPECT_TRUE(throws([&] { clip_grad_value_({weight}, nan); }, {"clip_grad_value_", "nan"}));
  EXPECT_TRUE(throws([&] { clip_grad_value_({Tensor()}, 1); }, {"clip_grad_value_", "undefined"}));
  EXPECT_TRUE(throws<GradientError>([&] { clip_grad_norm_({weight * 2}, 1); }, {"clip_grad_norm_", "leaves"}));
}

TEST(HardCase, GradientsWhoseNormOverflowsAreClipped) {
  for_each_simd_target([] {
    for (const auto& [dtype, unit] : {std::pair(cf32, 0x1p125), {cbf16, 0x1p125}, {cf64, 0x1p1021}}) {
      for (const double p : {0.5, 1.0, 2.0, 3.0, inf}) {
        for (const double limit : {1e30, 1.0, 1e-30}) {
          // Even the modulus of one element overflows.
          const Number large = 7.0 + 7i;
          const std::vector parameters = {with_gradient(Numbers(99, large * unit), dtype),
                                          with_gradient({-4 * unit}, real_dtype(dtype))};
          EXPECT_TRUE(holds(clip_grad_norm_(parameters, limit, {.norm_type = p}), {inf}));
          const double norm =
              std::isinf(p) ? std::abs(large) : std::pow(99 * std::pow(std::abs(large), p) + std::pow(4, p), 1 / p);
          EXPECT_TRUE(holds(parameters[0].grad(), Numbers(99, large / norm * limit), 1e-6)) << dtype << p << limit;
          EXPECT_TRUE(holds(parameters[1].grad(), {-4 / norm * limit}, 1e-6)) << dtype << p << limit;
        }
      }
    }
  });
}

TEST(Clipping, ANormMayOverflowOnlyWhenItsSharesAreCombined) {
  const Tensor parameter = zeros({90'000}, f32, device());
  parameter.set_grad(full({90'000}, 2e36, f32, device()));
  clip_grad_norm_({parameter}, 3);
  EXPECT_TRUE(holds(parameter.grad(), Numbers(90'000, 0.01), 1e-6));
}

TEST(Clipping, TinyGradientsAreClippedOnlyBeyondTheirLimit) {
  for (const double p : {1.0, 2.0, inf}) {
    for (const double unit : {0x1p-30, 0x1p-120}) {
      const std::vector parameters = {with_gradient({(3.0 + 4i) * unit}, cf32)};
      EXPECT_TRUE(holds(clip_grad_norm_(parameters, 6 * unit, {.norm_type = p}), {5 * unit}, 3e-7));
      EXPECT_TRUE(holds(parameters[0].grad(), {(3.0 + 4i) * unit}));
      clip_grad_norm_(parameters, unit, {.norm_type = p});
      EXPECT_TRUE(holds(parameters[0].grad(), {(0.6 + 0.8i) * unit}, 1e-6));
      clip_grad_norm_(parameters, 0, {.norm_type = p});
      EXPECT_TRUE(holds(parameters[0].grad(), {0}));
    }
  }
}

}  // namespace
}  // namespace argand::testing
