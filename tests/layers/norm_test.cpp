#include <argand/layers/norm.hpp>
#include <argand/tests/support/testing.hpp>

namespace argand::testing {
namespace {

TEST(NormLayers, BatchNormTracksUnbiasedStatisticsAndThenUsesThem) {
  BatchNorm1d layer(2, {.device = device()});
  const Tensor x = make({1, 10, 3, 30}, f32, {2, 2});
  EXPECT_TRUE(holds(layer(x), {-1, -1, 1, 1}, 1e-5));
  EXPECT_TRUE(holds(layer.running_mean(), {0.2, 2}, 1e-6));
  EXPECT_TRUE(holds(layer.running_var(), {1.1, 20.9}, 1e-6));

  layer.eval();
  EXPECT_TRUE(holds(layer(x.slice(0, 1)), {2.8 / std::sqrt(1.1), 28 / std::sqrt(20.9)}, 1e-5));
  EXPECT_TRUE(holds(layer.running_mean(), {0.2, 2}, 1e-6));
  EXPECT_EQ(layer.num_batches_tracked().item<int64_t>(), 1);

  layer.reset_running_stats();
  EXPECT_TRUE(holds(layer(x), {1, 10, 3, 30}, 1e-5));
  EXPECT_EQ(layer.num_batches_tracked().item<int64_t>(), 0);
}

TEST(NormLayers, ComplexBatchNormTracksTheCovarianceOrTheVariance) {
  const Tensor z = make({2.0 + 1i, 4.0 + 5i}, cf32, {2, 1});
  const BatchNorm1d whitening(1, {.momentum = 0.5, .device = device(), .dtype = cf32});
  EXPECT_TRUE(holds(whitening.weight(), {std::sqrt(0.5), 0, 0, std::sqrt(0.5)}, 1e-7));
  EXPECT_EQ(whitening.real_parameter_count(), 6);
  whitening(z);
  EXPECT_TRUE(holds(whitening.running_mean(), {1.5 + 1.5i}));
  EXPECT_TRUE(holds(whitening.running_var(), {1.5, 2, 2, 4.5}));

  const BatchNorm1d scalar(1, {.momentum = 0.5, .device = device(), .dtype = cf32, .whiten = false});
  EXPECT_TRUE(holds(scalar(z), {-(1.0 + 2i) / std::sqrt(5.0), (1.0 + 2i) / std::sqrt(5.0)}, 1e-5));
  EXPECT_TRUE(holds(scalar.running_var(), {5.5}));
  EXPECT_EQ(scalar.weight().dtype(), cf32);
}

TEST(NormLayers, WhiteningStartsWithUnitPowerAndEvaluatesAsItTrained) {
  BatchNorm2d layer(3, {.momentum = 1, .device = device(), .dtype = cf32});
  const Tensor noise = randn({4, 3, 10, 10}, cf32, device(), Generator(1));
  const Tensor z = 3 * noise + conj(noise) * 2i + 4;
  const Tensor trained = layer(z);
  EXPECT_TRUE(holds(var(trained, {0, 2, 3}, {.correction = 0}), {1, 1, 1}, 1e-4));
  layer.eval();
  EXPECT_LT(relative_error(layer(z) * std::sqrt(400.0 / 399), trained), 1e-5);
}

TEST(NormLayers, WithoutAMomentumEveryBatchCountsTheSame) {
  const BatchNorm1d layer(1, {.momentum = std::nullopt, .device = device()});
  for (const double x : {2, 4, 12}) layer(make({0, x}, f32, {2, 1}));
  EXPECT_TRUE(holds(layer.running_mean(), {3}, 1e-6));
  EXPECT_TRUE(holds(layer.running_var(), {82.0 / 3}, 1e-6));
}

TEST(NormLayers, WithoutBuffersEvaluationUsesTheBatch) {
  BatchNorm3d layer(1, {.affine = false, .track_running_stats = false});
  layer.eval();
  EXPECT_TRUE(holds(layer(make({1, 3}, f32, {1, 1, 1, 2, 1})), {-1, 1}, 1e-5));
  EXPECT_TRUE(layer.parameters().empty());
  EXPECT_FALSE(layer.running_mean().defined());
}

TEST(NormLayers, ARealLayerDoesNotWhitenComplexInput) {
  const BatchNorm1d layer(1, {.eps = 0, .track_running_stats = false, .device = device()});
  EXPECT_TRUE(holds(layer(make({2i, -2i}, cf32, {2, 1})), {1i, -1i}));
}

TEST(NormLayers, AnEmptyBatchLeavesTheStatistics) {
  const BatchNorm1d layer(2, {.device = device()});
  EXPECT_EQ(layer(zeros({0, 2}, f32, device())).shape(), Shape({0, 2}));
  EXPECT_TRUE(holds(layer.running_var(), {1, 1}));
}

TEST(NormLayers, LaterUpdatesDoNotDisturbAGradient) {
  BatchNorm1d layer(1, {.eps = 0, .device = device()});
  const Tensor x = make_leaf({1, 5}, f32, {2, 1});
  layer.eval();
  const Tensor y = layer(x);
  layer.train();
  layer(x);
  sum(y).backward();
  EXPECT_TRUE(holds(x.grad(), {1, 1}));
  EXPECT_TRUE(holds(layer.weight().grad(), {6}));
}

TEST(NormLayers, InstanceNormTracksTheAverageOverSamples) {
  InstanceNorm1d layer(1, {.momentum = 1, .track_running_stats = true, .device = device()});
  const Tensor x = make({1, 3, 10, 14}, f32, {2, 1, 2});
  EXPECT_TRUE(holds(layer(x), {-1, 1, -1, 1}, 1e-5));
  EXPECT_TRUE(holds(layer.running_mean(), {7}));
  EXPECT_TRUE(holds(layer.running_var(), {5}));
  layer.eval();
  EXPECT_TRUE(holds(layer(x[1]), {3 / std::sqrt(5.0), 7 / std::sqrt(5.0)}, 1e-5));
  EXPECT_EQ(layer(x[1]).shape(), Shape({1, 2}));
}

TEST(NormLayers, PassTheirOptionsOn) {
  const Tensor x = randn({2, 4, 3, 5}, cf32, device());
  const InstanceNorm2d instance(4, {.eps = 0.5, .affine = true, .device = device(), .dtype = cf32});
  const GroupNorm group(2, 4, {.eps = 0.5, .device = device()});
  const LayerNorm layer({3, 5}, {.eps = 0.5, .device = device(), .dtype = cf32});
  const RMSNorm rms(5, {.eps = 0.5, .device = device()});
  for (const Module* module : std::array<const Module*, 4>{&instance, &group, &layer, &rms}) {
    const NoGrad no_grad;
    for (const auto& [name, parameter] : module->named_parameters()) {
      EXPECT_TRUE(equal(parameter, name == "weight" ? ones_like(parameter) : zeros_like(parameter))) << name;
      parameter.copy_(randn(parameter.shape(), parameter.dtype()));
    }
  }
  EXPECT_TRUE(equal(instance(x), instance_norm(x, {.weight = instance.weight(), .bias = instance.bias(), .eps = 0.5})));
  EXPECT_TRUE(equal(group(x), group_norm(x, 2, {group.weight(), group.bias(), 0.5})));
  EXPECT_TRUE(equal(layer(x), layer_norm(x, {3, 5}, {layer.weight(), layer.bias(), 0.5})));
  EXPECT_TRUE(equal(rms(x), rms_norm(x, 5, {rms.weight(), 0.5})));
  EXPECT_TRUE(InstanceNorm3d(4).parameters().empty());
  EXPECT_TRUE(GroupNorm(2, 4, {.affine = false}).parameters().empty());
  EXPECT_TRUE(RMSNorm(4, {.elementwise_affine = false}).parameters().empty());
  EXPECT_EQ(LayerNorm(4, {.bias = false}).parameters().size(), 1);
}

TEST(NormLayers, AreSummarizedUnderPyTorchsNames) {
  EXPECT_TRUE(mentions(to_string(BatchNorm2d(3, {.eps = 0.001})),
                       {"BatchNorm2d(3, eps=0.001)  weight f32 [3], bias f32 [3], running_mean f32 [3], "
                        "running_var f32 [3], num_batches_tracked i64 []"}));
  EXPECT_TRUE(mentions(to_string(Sequential{GroupNorm(2, 4), LayerNorm({2, 3}), RMSNorm(3), InstanceNorm1d(4)}),
                       {"GroupNorm(2, 4)", "LayerNorm([2, 3])", "RMSNorm(3)", "InstanceNorm1d(4)"}));
}

TEST(NormLayers, ACloneHasStatisticsOfItsOwn) {
  const BatchNorm1d original(1, {.momentum = 0.5, .device = device()});
  const Tensor x = make({3, 5}, f32, {2, 1});
  original(x);
  const BatchNorm1d copy = original.clone();
  copy(x);
  EXPECT_TRUE(holds(original.running_mean(), {2}));
  EXPECT_TRUE(holds(copy.running_mean(), {3}));
  EXPECT_EQ(original.num_batches_tracked().item<int64_t>(), 1);
  EXPECT_EQ(copy.num_batches_tracked().item<int64_t>(), 2);
}

TEST(NormLayers, StatisticsKeep32BitsThroughACast) {
  BatchNorm1d layer(1, {.momentum = 1, .dtype = cf32});
  layer.to(device());
  layer.to(f16);
  EXPECT_EQ(layer(make({1001.0 + 1i, -1000.0 + 1i}, cf16, {2, 1})).dtype(), cf16);
  EXPECT_EQ(layer.weight().dtype(), f16);
  EXPECT_EQ(layer.bias().dtype(), cf16);
  EXPECT_EQ(layer.running_mean().dtype(), cf32);
  layer.to(f64);
  EXPECT_EQ(layer.running_var().dtype(), f64);
  EXPECT_TRUE(holds(layer.running_var(), {2001.0 * 2001 / 2, 0, 0, 0}));
  EXPECT_EQ(BatchNorm1d(1, {.dtype = bf16}).running_var().dtype(), f32);
  EXPECT_EQ(BatchNorm1d(1, {.dtype = cf64}).running_mean().dtype(), cf64);
}

TEST(NormLayers, RefuseBadArguments) {
  EXPECT_TRUE(throws([] { BatchNorm2d(0); }, {"BatchNorm2d: ", "positive", "0"}));
  EXPECT_TRUE(throws([] { BatchNorm1d(1, {.momentum = -1}); }, {"BatchNorm1d: ", "momentum", "-1"}));
  EXPECT_TRUE(throws<TypeError>([] { InstanceNorm1d(1, {.dtype = i32}); }, {"InstanceNorm1d: ", "i32"}));
  EXPECT_TRUE(throws([] { GroupNorm(3, 4); }, {"GroupNorm: ", "4 channels", "3"}));
  EXPECT_TRUE(throws([] { LayerNorm({2, -1}); }, {"LayerNorm: ", "[2, -1]"}));
  EXPECT_TRUE(throws([] { RMSNorm(2, {.eps = -1}); }, {"RMSNorm: ", "eps"}));
  EXPECT_TRUE(throws([] { InstanceNorm2d(3)(ones({3, 4})); }, {"InstanceNorm2d: ", "[C, H, W]", "[3, 4]"}));
  EXPECT_TRUE(throws([] { GroupNorm(2, 4, {.affine = false})(ones({1, 6})); }, {"GroupNorm: ", "4 channels"}));

  const BatchNorm2d layer(3);
  EXPECT_TRUE(throws([&] { layer(ones({2, 3, 4})); }, {"BatchNorm2d: ", "[N, C, H, W]", "[2, 3, 4]"}));
  EXPECT_TRUE(throws([&] { layer(ones({2, 4, 1, 1})); }, {"3 channels", "[2, 4, 1, 1]"}));
  EXPECT_TRUE(throws<TypeError>([&] { layer(ones({2, 3, 1, 1}, cf32)); }, {"cf32", "complex dtype"}));
  EXPECT_EQ(layer.num_batches_tracked().item<int64_t>(), 0);
}

}  // namespace
}  // namespace argand::testing
