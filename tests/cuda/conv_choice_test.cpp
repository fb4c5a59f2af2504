// What the cost model chooses for convolutions of full size, which the simulated device plans without running them.
#include <argand/tests/cuda/comparison.hpp>
#include <argand/tests/cuda/conv_row.hpp>
#include <argand/tests/simulator/simulator.hpp>

namespace argand::testing {
namespace {

using Names = std::set<std::string>;

const ConvRow small_kernel{{16, 64, 56, 56}, 64, 3};
const ConvRow long_kernel{{16, 8, 4096}, 16, 129};

/// For the forward pass and both gradients.
Names choice_for(const ConvRow& row, DType dtype = cf32) {
  const simulator::Planning planning(0);
  const auto leaf = [&](const Shape& shape) { return empty(shape, dtype, device()).requires_grad_(); };
  return chosen_by("conv", [&] {
    const Tensor y = row(leaf(row.input), leaf(row.weight()), empty({row.outputs}, dtype, device()));
    y.backward(y.detach());
  });
}

TEST(ConvChoice, LargeComplexConvolutionsTakeTiles) {
  for (const ConvRow& row :
       {small_kernel, long_kernel, ConvRow{{16, 256, 14, 14}, 256, 3}, ConvRow{{1, 32, 320, 320}, 32, 3},
        ConvRow{{8, 32, 128, 100}, 64, 5, 2}, ConvRow{{64, 32, 1024}, 32, 7}, ConvRow{{2, 16, 32, 32, 32}, 16, 3}}) {
    EXPECT_EQ(choice_for(row), Names{"fourier"}) << to_string(row.input);
  }
  EXPECT_EQ(choice_for(small_kernel, cf64), Names{"fourier"});
  EXPECT_EQ(choice_for({{16, 128, 28, 28}, 128, 1}), Names{"im2col"});
}

TEST(ConvChoice, SmallOnesTakeTheFewestLaunches) {
  EXPECT_EQ(choice_for({{8, 16, 256}, 16, 7}), Names{"im2col"});
  EXPECT_EQ(choice_for({{1, 8, 32, 32}, 8, 3}), Names{"small"});
  EXPECT_EQ(choice_for({{1, 8, 32, 32}, 8, 3}, cf16), Names{"small"});
  EXPECT_EQ(choice_for({{1, 8, 32, 32}, 8, 3}, cf64), Names{"im2col"});
}

TEST(ConvChoice, DepthwiseOnesTakeTilesOnlyWithLongKernels) {
  EXPECT_EQ(choice_for({{16, 64, 56, 56}, 64, 3, 1, 64}), Names{"depthwise"});
  EXPECT_TRUE(choice_for({{16, 16, 8192}, 16, 513, 1, 16}).contains("fourier"));
}

TEST(ConvChoice, TheTensorCoresLeaveOnlyLongKernelsToTiles) {
  if (!has_cudnn() || simulator::hardware().generation < 8) GTEST_SKIP() << "TF32 needs cuDNN and Ampere";
  const SwitchedOn tf32(cuda::set_tf32);
  EXPECT_EQ(choice_for(small_kernel), Names{"doubled"});
  EXPECT_EQ(choice_for(long_kernel), Names{"fourier"});
  EXPECT_EQ(choice_for(long_kernel, cf16), Names{"doubled"});
}

/// im2col would widen the weight, which moves as many bytes as doubling it.
TEST(ConvChoice, ALargeWeightIn16BitsIsDoubled) {
  if (!has_cudnn() || simulator::hardware().generation < 8) GTEST_SKIP() << "TF32 needs cuDNN and Ampere";
  const ConvRow few_positions{{1, 256, 4, 8}, 512, 3, 2};
  EXPECT_EQ(choice_for(few_positions, cf16), Names{"doubled"});
  const SwitchedOn tf32(cuda::set_tf32);
  EXPECT_EQ(choice_for(few_positions, cf16), Names{"doubled"});
}

TEST(ConvChoice, ElementwiseAccuracyNeverTakesTiles) {
  const AccuracySetting setting(Accuracy::elementwise);
  EXPECT_EQ(choice_for(long_kernel), Names{"im2col"});
  const kernels::DispatchScope forced("fourier");
  const Tensor x = ones({1, 2, 40}, cf32, device());
  conv1d(x, ones({2, 2, 5}, cf32, device()));
  EXPECT_EQ(forced.accuracy(), Accuracy::elementwise);
}

TEST(ConvChoice, AutotuningTimesTilesOnlyWhereTheAccuracyAllowsThem) {
  const SwitchedOn switched(cuda::set_autotune);
  const Tensor x = ones({1, 3, 43}, cf32, device());
  const auto launches = [&](Accuracy accuracy) {
    const int64_t before = simulator::counts().launches;
    conv1d(x, x.slice(2, 0, 5).expand({2, 3, 5}), {}, {.accuracy = accuracy});
    return simulator::counts().launches - before;
  };
  const int64_t direct = launches(Accuracy::elementwise);
  // Each candidate runs three times, and tiles launch several kernels.
  EXPECT_GT(launches(Accuracy::checked), direct + 3 * 4);
  EXPECT_LT(launches(Accuracy::checked), direct);
}

}  // namespace
}  // namespace argand::testing
