// Means, variances and normalisations of values at both ends of a dtype's range.
#include <argand/tests/support/testing.hpp>

namespace argand::testing {
namespace {

Tensor spike(Number value, DType dtype) {
  Numbers values(1000);
  values[7] = value;
  return make(values, dtype);
}

TEST(StatisticsRange, AMeanOfSquaresOverflowsOnlyIfItsResultDoes) {
  EXPECT_TRUE(holds(var(spike(2e19, f32)), {4e35}, 1e-6));
  EXPECT_TRUE(holds(var(spike({2e19, -2e19}, cf32)), {8e35}, 1e-6));
  EXPECT_TRUE(holds(var(spike(2e19, bf16)), {4e35}, 1e-2));
  EXPECT_TRUE(holds(var(spike(2e155, f64)), {4e307}, 1e-14));
  EXPECT_TRUE(holds(var(spike(1e21, f32)), {inf}));
  EXPECT_TRUE(holds(mse_loss(spike(2e19, f32), spike(0, f32)), {4e35}, 1e-6));
  EXPECT_TRUE(holds(mse_loss(spike(0, f64), spike(2e155i, cf64)), {4e307}, 1e-14));

  const Tensor x = stack({spike(2e19, f32), spike(2e-17, f32), spike(nan, f32)}).requires_grad_();
  const Tensor variances = var(x, 1);
  sum(variances).backward();
  EXPECT_TRUE(holds(variances, {4e35, 4e-37, nan}, 1e-6));
  EXPECT_TRUE(holds(x.grad().select(1, 7), {4e16, 4e-20, nan}, 1e-6));
}

TEST(StatisticsRange, EqualHugeValuesHaveTheirMeanAndNoVariance) {
  for (const int64_t count : {3, 7, 11, 1000}) {
    for (const double value : {1e30, 1.7e33}) EXPECT_TRUE(holds(var(full({count}, value, f32, device())), {0}));
    for (const double value : {1e300, 1.7e303}) EXPECT_TRUE(holds(var(full({count}, value, f64, device())), {0}));
  }
  EXPECT_TRUE(holds(mean(make({1e308, 1.5e308, 1e-320, 3e-320}, f64, {2, 2}), 1), {1.25e308, 2e-320}, 1e-15));
  EXPECT_TRUE(holds(var(full({4}, Number(1e308, -1e308), cf64, device())), {0}));
}

using Norm = std::function<Tensor(const Tensor& x, double eps)>;

const std::vector<Norm> norms = {
    [](const Tensor& x, double eps) { return layer_norm(x, x.size(-1), {.eps = eps}); },
    [](const Tensor& x, double eps) { return rms_norm(x, x.size(-1), {.eps = eps}); },
    [](const Tensor& x, double eps) { return group_norm(x, 2, {.eps = eps}); },
    [](const Tensor& x, double eps) { return instance_norm(x, {.eps = eps}); },
    [](const Tensor& x, double eps) { return batch_norm(x, {}, {}, {.training = true, .eps = eps}); }};

/// Without eps, a norm ignores the scale of its input, and its gradient has the inverse scale.
void check_scale(const Norm& normalize, const Tensor& x, int exponent, double eps) {
  SCOPED_TRACE(::testing::Message() << x.dtype() << " times 2^" << exponent << " with eps " << eps);
  const double scale = std::ldexp(1.0, exponent);
  const Tensor cotangent = placed(randn(x.shape(), x.dtype(), {}, Generator(2))) * std::ldexp(1.0, exponent / 4);
  const Tensor ordinary = x.detach().requires_grad_();
  const Tensor scaled = (x * scale).requires_grad_();
  const Tensor expected = normalize(ordinary, 0);
  const Tensor actual = normalize(scaled, eps);
  expected.backward(cotangent);
  actual.backward(cotangent);
  const double tolerance = real_dtype(x.dtype()) == f64 ? 1e-15 : 1e-6;
  EXPECT_LT(relative_error(actual, expected), tolerance);
  const double unit = std::ldexp(1.0, -exponent / 4);
  EXPECT_LT(relative_error(scaled.grad() * scale * unit, ordinary.grad() * unit), tolerance);
}

TEST(StatisticsRange, NormsTakeAnyScale) {
  for (const DType dtype : {f32, cf32, f64, cf64}) {
    const Tensor x = placed(randn({2, 4, 19}, dtype, {}, Generator(1)) + 1);
    const bool wide = real_dtype(dtype) == f64;
    for (const Tensor& input : {x, x.transpose(1, 2).contiguous().transpose(1, 2)}) {
      for (const Norm& normalize : norms) {
        for_each_simd_target([&] {
          check_scale(normalize, input, wide ? 1020 : 124, 1e-5);
          check_scale(normalize, input, wide ? 520 : 64, 0);
          check_scale(normalize, input, wide ? -1000 : -100, 0);
        });
      }
    }
  }
}

TEST(StatisticsRange, EachSetHasAScaleOfItsOwn) {
  constexpr double most = std::numeric_limits<float>::max();
  constexpr double least = std::numeric_limits<float>::denorm_min();
  const Tensor x = make({1e30, -1e30, most, -most, 1, -1, least, -least}, f32, {4, 2});
  const Numbers signs = {1, -1, 1, -1, 1, -1, 1, -1};
  for_each_simd_target([&] {
    EXPECT_TRUE(holds(layer_norm(x, 2, {.eps = 0}), signs, 1e-6));
    EXPECT_TRUE(holds(rms_norm(x, 2, {.eps = 0}), signs, 1e-6));
    EXPECT_TRUE(holds(layer_norm(x.slice(0, 0, 1), 2), {1, -1}, 1e-6));
    EXPECT_TRUE(holds(layer_norm(x.slice(0, 0, 1).to(bf16), 2), {1, -1}));
    EXPECT_TRUE(holds(rms_norm(x.slice(0, 0, 3), 2), {1, -1, 1, -1, 1, -1}, 1e-6));
    EXPECT_TRUE(holds(rms_norm(make({{1.5e19, -1.5e19}}, cf32), 1), {(1.0 - 1i) / std::sqrt(2.0)}, 1e-6));
    EXPECT_TRUE(holds(layer_norm(make({1e-30, -1e-30}, f32), 2, {.eps = 1e-4}), {1e-28, -1e-28}, 1e-6));
    EXPECT_TRUE(holds(layer_norm(full({3}, most, f32, device()), 3), {0, 0, 0}));
  });
}

TEST(StatisticsRange, EpsStillCountsInAConstantHugeSet) {
  const Tensor x = full({4}, 1e30, f32, device()).requires_grad_();
  const Tensor y = layer_norm(x, 4, {.eps = 1e-4});
  y.backward(make({1, -1, 2, -2}, f32));
  EXPECT_TRUE(holds(y, Numbers(4)));
  EXPECT_TRUE(holds(x.grad(), {100, -100, 200, -200}, 1e-6));
}

TEST(StatisticsRange, RunningStatisticsOverflowOnlyIfTheyMust) {
  const Tensor mean = zeros({2}, f32, device());
  const Tensor variance = zeros({2}, f32, device());
  const Tensor x = make({5e19, 3e38, 1e19, 1e38}, f32, {2, 2});
  EXPECT_TRUE(holds(batch_norm(x, mean, variance, {.training = true}), {1, 1, -1, -1}, 1e-6));
  EXPECT_TRUE(holds(mean, {3e18, 2e37}, 1e-6));
  EXPECT_TRUE(holds(variance, {8e37, inf}, 1e-6));
  EXPECT_TRUE(holds(batch_norm(x, mean, variance)[0], {4.7e19 / std::sqrt(8e37), nan}, 1e-6));
}

}  // namespace
}  // namespace argand::testing
