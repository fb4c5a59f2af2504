// Which implementation runs, and what the switches change.
#include <argand/kernels/cuda/runtime/context.hpp>
#include <argand/tests/cuda/comparison.hpp>

namespace argand::testing {
namespace {

using Names = std::set<std::string>;

Names conv_choice(DType input, DType weight, int64_t group_channels = 8) {
  return chosen_by("conv", [&] {
    run_on(device(), convolve, {randn({2, 8, 6, 6}, input), randn({8, group_channels, 3, 3}, weight)});
  });
}

TEST(GpuChoice, ConvolutionFollowsTheStatedRule) {
  if (!has_cudnn()) GTEST_SKIP() << "there is no cuDNN";
  for (const DType real : {f16, bf16, f32, f64}) {
    const DType complex = complex_dtype(real);
    EXPECT_EQ(conv_choice(real, real), Names{"cudnn"}) << real;
    EXPECT_EQ(conv_choice(complex, real), Names{"cudnn"}) << real;
    EXPECT_EQ(conv_choice(real, complex), Names{"doubled"}) << real;
    EXPECT_EQ(conv_choice(complex, complex), Names{real == f64 ? "im2col" : "small"}) << real;
    EXPECT_EQ(conv_choice(real, real, 1), Names{"cudnn"}) << real;
    EXPECT_EQ(conv_choice(complex, complex, 1), Names{"depthwise"}) << real;
  }
  const SwitchedOn tf32(cuda::set_tf32);
  EXPECT_EQ(conv_choice(cf32, cf32), Names{kernels::cuda::generation_of(device()) >= 8 ? "doubled" : "small"});
}

TEST(GpuChoice, UnevenPaddingStaysOnCudnn) {
  if (!has_cudnn()) GTEST_SKIP() << "there is no cuDNN";
  for (const Padding& padding : {Padding(causal), Padding(same)}) {
    const auto padded = [&](const Tensors& in) { return conv1d(in[0], in[1], {}, {.padding = padding}); };
    EXPECT_EQ(chosen_by("conv", [&] { run_on(device(), padded, {randn({2, 3, 9}), randn({4, 3, 4})}); }),
              Names{"cudnn"});
  }
}

TEST(GpuChoice, ProductsAndPoolsFollowTheStatedRule) {
  for (const DType dtype : floating_dtypes) {
    const Names products =
        chosen_by("gemm", [&] { run_on(device(), multiply, {randn({5, 6}, dtype), randn({6, 7}, dtype)}); });
    EXPECT_EQ(products, Names{dtype == cf16 || dtype == cbf16 ? "doubled" : "cublas"}) << dtype;
    const Tensor x = randn({2, 3, 8, 8}, dtype, device());
    const std::string vendor = has_cudnn() ? "cudnn" : "direct";
    EXPECT_EQ(chosen_by("pool", [&] { avg_pool2d(x, 2); }), Names{is_complex(dtype) ? "direct" : vendor}) << dtype;
    EXPECT_EQ(chosen_by("pool", [&] { adaptive_avg_pool2d(x.permute({0, 3, 1, 2}), {3, 2}); }), Names{vendor}) << dtype;
    EXPECT_EQ(chosen_by("pool", [&] { max_pool2d(x, 2); }), Names{"direct"}) << dtype;
    EXPECT_EQ(chosen_by("copy", [&] { adaptive_avg_pool2d(avg_pool2d(x, 2), 3); }), Names{}) << dtype;
  }
}

TEST(GpuSwitches, Tf32IsOffUntilItIsAllowed) {
  EXPECT_FALSE(cuda::tf32());
  for (const DType dtype : {f32, cf32}) {
    for (const Operation& operation : {Operation(convolve), Operation(multiply)}) {
      const Tensors inputs = {randn({8, 32, 16, 16}, dtype), randn({32, 32, 16, 16}, dtype).slice(0, 0, 8)};
      const Tensors wide = {inputs[0].to(cf64), inputs[1].to(cf64)};
      const Tensor exact = operation(wide);
      EXPECT_LT(relative_error(operation({placed(inputs[0]), placed(inputs[1])}), exact), 1e-5);
      const SwitchedOn tf32(cuda::set_tf32);
      EXPECT_LT(relative_error(operation({placed(inputs[0]), placed(inputs[1])}), exact), 2e-3);
    }
  }
}

TEST(GpuSwitches, DeterministicResultsRepeatBitForBit) {
  EXPECT_FALSE(deterministic());
  const SwitchedOn switched(set_deterministic);
  const auto network = [](const Tensors& in) {
    const Tensor pooled = avg_pool2d(max_pool2d(convolve(in), 5, {.stride = 1}), 3, {.stride = 1});
    return index_select(pooled, 1, placed(tensor({0, 3, 3, 0, 3, 3})));
  };
  for (const DType dtype : {f32, cf32, f16, cbf16}) {
    const Tensors inputs = {randn({4, 4, 12, 12}, dtype), randn({8, 4, 3, 3}, dtype)};
    Tensors first;
    EXPECT_EQ(chosen_by("scatter", [&] { first = run_on(device(), network, inputs); }), Names{"ordered"});
    for (int run = 0; run < 3; ++run) {
      const Tensors again = run_on(device(), network, inputs);
      for (std::size_t i = 0; i < first.size(); ++i) EXPECT_TRUE(equal(again[i], first[i])) << dtype << " " << i;
    }
  }
}

TEST(GpuSwitches, AutotuningKeepsTheResultAndItsChoice) {
  EXPECT_FALSE(cuda::autotune());
  const SwitchedOn switched(cuda::set_autotune);
  for (const DType dtype : {f32, cf32, cf16}) {
    const auto with_bias = [](const Tensors& in) { return conv1d(in[0], in[1], in[2], {.groups = 4}); };
    expect_as_on_cpu(with_bias, {randn({2, 4, 30}, dtype), randn({4, 1, 3}, dtype), randn({4}, dtype)});
    EXPECT_EQ(conv_choice(dtype, dtype), conv_choice(dtype, dtype));
  }
}

}  // namespace
}  // namespace argand::testing
