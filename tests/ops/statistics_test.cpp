// Sums along memory, and the statistics and losses of ops/math/ on hard values.
#include <argand/core/geometry.hpp>
#include <argand/tests/support/testing.hpp>

#include <numbers>

namespace argand::testing {
namespace {

using detail::joined;
using std::numbers::ln2;

Tensor slopes_of(const Tensor& y, const Tensor& x) { return grad(sum(y).real(), {x})[0]; }

/// Small integers add up exactly in any order, so each way through the loops must give the total of a copy whose terms
/// lie far apart, and are added in tiles.
TEST(LineSums, ReachEveryTermOfLinesOfAnyLengthAndSpacing) {
  const auto check = [](const Tensor& x, const Dims& dims) {
    const Tensor apart = empty(joined(x.shape(), {2}), cf64).copy_(x.unsqueeze(-1));
    const Tensor expected = sum(apart, dims, {.keepdim = true}).select(-1, 0);
    for_each_simd_target([&] {
      const Tensor found = sum(x, dims, {.keepdim = true});
      EXPECT_TRUE(equal(found, (is_complex(x.dtype()) ? expected : expected.real()).to(x.dtype())))
          << x.dtype() << " " << x.shape() << " with strides " << x.strides();
    });
  };
  if (!device().is_cpu()) GTEST_SKIP() << "these are the CPU's loops";
  for (const DType dtype : {f16, cbf16, f32, cf32, f64, cf64}) {
    const auto draw = [dtype](const Shape& shape) {
      const Tensor parts = round(3 * placed_noise(joined(shape, {2}), f32, 1));
      return (is_complex(dtype) ? view_as_complex(parts) : parts.select(-1, 0)).to(dtype).contiguous();
    };
    for (const int64_t length : {2, 3, 4, 7, 16, 17, 38, 257, 2100}) check(draw({3, length}), 1);
    check(draw({1100, 3}), 1);
    check(draw({1, 40'001}), 1);
    check(draw({3, 5, 2200}).slice(1, 0, 4).slice(2, 1, 2200, 2), 2);
    check(draw({120, 9, 37}), {0, 2});
    check(draw({4, 1}).expand({4, 50}), 1);
  }
}

TEST(LineSums, AreAccurateAndHaveTheSameBitsOnEveryMachine) {
  if (!device().is_cpu()) GTEST_SKIP() << "these are the CPU's loops";
  EXPECT_TRUE(holds(sum(make({1e8, 1, -1e8, 3, 0.25}, f32).expand({1000, 5}).flatten()), {4250}));
  EXPECT_TRUE(holds(mean(full({2, 40}, 3e38, f32), 1), {3e38F, 3e38F}));
  EXPECT_TRUE(holds(1 / sum(full({21}, -0.0, f32)), {-inf}));
  EXPECT_TRUE(holds(mean(full({300'000}, 0.1, f32)), {0.1F}));
  EXPECT_TRUE(holds(mean(full({100, 3000}, 0.1, f64), 1), Numbers(100, 0.1), 4 * 0x1p-52));
  const Tensor x = placed_noise({3, 50'001}, f64, 2);
  const Tensor first = sum(x, 1);
  for (const int threads : {1, 3}) {
    const ThreadCount count(threads);
    for_each_simd_target([&] { EXPECT_TRUE(equal(sum(x, 1), first)); });
  }
}

TEST(LineSums, KeepSmallTermsBesideLargeOnesThatCancel) {
  if (!device().is_cpu()) GTEST_SKIP() << "these are the CPU's loops";
  const Tensor line = make({1e8, 1, -1e8, 3, 0.25}, f32).expand({16, 5}).flatten();
  for_each_simd_target([&] {
    EXPECT_TRUE(holds(sum(line), {68}));
    EXPECT_TRUE(holds(sum(complex(full({80}, 0x1p30, f32), line)), {{80 * 0x1p30, 68}}));
    // Here the lines of one sum cancel each other.
    EXPECT_TRUE(holds(sum(stack({abs(line), line, -floor(abs(line))}).slice(0, 0, 3, 2)), {4}));
  });
}

TEST(StandardDeviation, LeavesTheRangeOnlyIfItsResultDoes) {
  for (const DType dtype : {f32, f64}) {
    const double huge = dtype == f32 ? 3e38 : 1.7e308;
    const double tiny = dtype == f32 ? 1e-37 : 1e-307;
    const Tensor x = make_leaf({huge, -huge, -huge, -huge, tiny, -tiny, -tiny, -tiny}, dtype, {2, 4});
    EXPECT_TRUE(holds(argand::std(x, 1), {huge, tiny}, 3e-7));
    const double sixth = 1000 / 6.0;
    EXPECT_TRUE(holds(slopes_of(1000 * argand::std(x, 1), x),
                      {500, -sixth, -sixth, -sixth, 500, -sixth, -sixth, -sixth}, 5e-7));
  }
  EXPECT_TRUE(holds(argand::std(make({{3e38, 3e38}, {3e38, 1e38}}, cf32), {}, {.correction = 0}), {1e38}, 3e-7));
  EXPECT_TRUE(holds(argand::std(make({1e7 + 1, 1e7 + 2, 1e7 + 2, 1e7 + 2}, f32)), {0.5}));
  EXPECT_TRUE(holds(argand::std(make({1, inf, 2, nan}, f32, {2, 2}), 1), {nan, nan}));
  EXPECT_TRUE(holds(argand::std(make({1}, f32)), {nan}));
  EXPECT_TRUE(holds(argand::std(zeros({2, 0}, f32, device()), 1), {nan, nan}));
}

TEST(StandardDeviation, OfEqualValuesIsZeroAndHasNoGradient) {
  for (const DType dtype : {f16, f32, f64, cf64}) {
    const Tensor x = make_leaf({0.1, 0.1, 0.1, 0, 0, 0}, dtype, {2, 3});
    EXPECT_TRUE(holds(argand::std(x, 1), {0, 0})) << dtype;
    EXPECT_TRUE(holds(slopes_of(argand::std(x, 1), x), Numbers(6))) << dtype;
  }
}

TEST(LogSumExp, TakesTheLimitsAtInfinity) {
  for (const DType dtype : {f32, cf64}) {
    const Tensor x = make_leaf({-inf, -inf, -inf, 0, inf, 1000, inf, inf, 1e30, 1e30, -1000, -1000}, dtype, {6, 2});
    EXPECT_TRUE(holds(logsumexp(x, 1), {-inf, 0, inf, inf, 1e30, ln2 - 1000}, 1e-7)) << dtype;
    const Numbers shares = {0, 0, 0, 1, 1, 0, 0.5, 0.5, 0.5, 0.5, 0.5, 0.5};
    EXPECT_TRUE(holds(slopes_of(logsumexp(x, 1), x), shares)) << dtype;
    EXPECT_TRUE(holds(grad(sum(logsumexp(x, 1)).real(), {x}, {.create_graph = true})[0], shares)) << dtype;
    const Tensor nothing = zeros({2, 0}, dtype, device()).requires_grad_();
    EXPECT_TRUE(holds(logsumexp(nothing, 1), {-inf, -inf})) << dtype;
    EXPECT_EQ(slopes_of(logsumexp(nothing, 1), nothing).shape(), nothing.shape());
  }
  EXPECT_TRUE(holds(logsumexp(make({nan, inf}, f32)), {nan}));
  EXPECT_TRUE(holds(logsumexp(make({{1000, 1}, {1000, 1}}, cf64)), {{1000 + ln2, 1}}, 1e-15));
  EXPECT_TRUE(holds(logsumexp(placed(tensor({3, 3}))), {3 + ln2}, 1e-7));
}

TEST(Likelihood, BinaryCrossEntropyKeepsItsDigitsForHugeLogits) {
  const Tensor logits = make_leaf({0, 0, 50, -50, 3e38, -3e38, inf, -inf}, f32);
  const Tensor target = make({0, 1, 1, 0, 0, 0.5, 1, 0}, f32);
  const Tensor losses = binary_cross_entropy_with_logits(logits, target, {.reduction = Reduction::none});
  const double tail = std::exp(-50);
  EXPECT_TRUE(holds(losses, {ln2, ln2, tail, tail, 3e38, 1.5e38, 0, 0}, 5e-7));
  EXPECT_TRUE(holds(slopes_of(losses, logits), {0.5, -0.5, -tail, tail, 1, -0.5, 0, 0}, 5e-7));
}

TEST(Likelihood, WhatDoesNotCountMayBeImpossible) {
  const Tensor scores = make_leaf({-inf, -ln2, nan, -inf}, f32, {2, 2});
  const Tensor loss = nll_loss(scores, placed(tensor({1, -100})));
  EXPECT_TRUE(holds(loss, {ln2}, 1e-7));
  EXPECT_TRUE(holds(slopes_of(loss, scores), {0, -1, 0, 0}));
  for (const bool log_target : {false, true}) {
    const Tensor input = make_leaf({-inf, -ln2, -ln2}, f32, {1, 3});
    const Tensor target = make_leaf(log_target ? Numbers{-inf, -inf, 0} : Numbers{0, 0, 1}, f32, {1, 3});
    const Tensor divergence = kl_div(input, target, {.log_target = log_target, .batchmean = true});
    const std::vector<Tensor> slopes = grad(divergence, {input, target});
    EXPECT_TRUE(holds(divergence, {ln2}, 1e-7));
    EXPECT_TRUE(holds(slopes[0], {0, 0, -1}));
    EXPECT_TRUE(holds(slopes[1], {0, 0, 1 + ln2}, 2e-7));
  }
}

/// Two similar images of multiples of 1 / 128 in [0, 1).
std::pair<Tensor, Tensor> similar_images(DType dtype) {
  const Tensor i = arange(16, dtype, device()).unsqueeze(1);
  const Tensor j = arange(19, dtype, device());
  const Tensor a = remainder(7 * i + 3 * j * j, 32) / 32;
  return {a, 0.75 * a + remainder(i * i + 5 * j, 16) / 64};
}

TEST(SSIM, GivesTheValuesOfScikitImage) {
  const auto [a, b] = similar_images(f64);
  const std::vector<std::pair<SSIMOptions, double>> cases = {
      {{}, 0.9174717595289259},
      {{.win_size = 3, .K1 = 0.05, .K2 = 0.1}, 0.9212609135421365},
      {{.gaussian_weights = true, .use_sample_covariance = false}, 0.9126510930237004},
      {{.win_size = 5, .gaussian_weights = true}, 0.9201393735825039},
      {{.win_size = 9, .gaussian_weights = true, .sigma = 0.6}, 0.8923003207256305},
      {{.win_size = 3, .gaussian_weights = true, .sigma = 12}, 0.9255797047789949}};
  for (const auto& [options, expected] : cases) EXPECT_TRUE(holds(ssim(a, b, 1, options), {expected}, 1e-14));
  EXPECT_TRUE(holds(ssim(polar(a, b), b, 1), {cases[0].second}, 1e-14));
  EXPECT_TRUE(holds(ssim((128 * a).to(i32), (128 * b).to(i32), 128), {cases[0].second}, 3e-7));
  EXPECT_TRUE(holds(ssim(a, a, 1), {1}));
  EXPECT_EQ(ssim(a.expand({0, 16, 19}), b.expand({0, 16, 19}), 1, {.reduction = Reduction::none}).shape(), Shape{0});
}

TEST(SSIM, SurvivesAnOffsetAScaleAndAutocast) {
  const auto [a, b] = similar_images(f32);
  EXPECT_TRUE(holds(ssim(a + 1e5, b + 1e5, 1), {ssim(a.to(f64) + 1e5, b.to(f64) + 1e5, 1).item<double>()}, 3e-7));
  const Tensor plain = ssim(a, b, 1);
  for (const double scale : {0x1p-100, 0x1p100}) EXPECT_TRUE(equal(ssim(scale * a, scale * b, scale), plain));
  const Autocast autocast(bf16);
  EXPECT_TRUE(equal(ssim(a, b, 1), plain));
}

}  // namespace
}  // namespace argand::testing
