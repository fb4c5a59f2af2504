// Batches beyond the 65,535 blocks that a grid has along y and z, which some of the vendors' kernels cannot take.
#include <argand/tests/cuda/comparison.hpp>

namespace argand::testing {
namespace {

constexpr int64_t many = 65'536;

/// Whole numbers, so that long sums are exact in any order.
Tensor signs(const Shape& shape, DType dtype) { return sgn(randn(shape)).to(dtype); }

/// The result and the gradients, for a cotangent of ones.
void expect_sums_as_on_cpu(const Operation& operation, const Tensors& inputs) {
  const AccuracySetting without_transforms(Accuracy::elementwise);
  const auto run = [&](Device where) {
    Tensors leaves;
    for (const Tensor& input : inputs) leaves.push_back(input.to(where).detach().requires_grad_());
    Tensors results = {operation(leaves)};
    results[0].backward(ones(results[0].shape(), results[0].dtype()).to(where));
    for (const Tensor& leaf : leaves) results.push_back(leaf.grad());
    return results;
  };
  const Tensors expected = run(Device::cpu());
  const Tensors results = run(device());
  for (std::size_t i = 0; i < results.size(); ++i) EXPECT_TRUE(equal(results[i], expected[i])) << "result " << i;
}

TEST(LargeBatches, OfProductsAreSplit) {
  const kernels::DispatchScope forced("cublas");
  expect_sums_as_on_cpu(multiply, {signs({many, 2, 1}, f32), signs({many, 1, 3}, f32)});
  expect_sums_as_on_cpu(multiply, {signs({2 * many + 1, 1, 2}, cf64), signs({2 * many + 1, 2, 1}, cf64)});
}

TEST(LargeBatches, OfConvolutionsAreSplit) {
  if (!has_cudnn()) GTEST_SKIP() << "there is no cuDNN";
  const auto filter = [](const Tensors& in) { return conv1d(in[0], in[1]); };
  // The planes of a complex input count as two samples.
  for (const Tensor& x : {signs({many, 2, 1}, f32), signs({many / 2, 2, 1}, cf32)}) {
    const Tensor weight = signs({1, 2, 1}, f32);
    expect_sums_as_on_cpu(filter, {x, weight});
    EXPECT_EQ(chosen_by("conv", [&] { filter({placed(x), placed(weight)}); }), std::set<std::string>{"cudnn"});
  }
}

TEST(LargeBatches, OfGroupsAndOfAveragesRunOnOurKernels) {
  const Tensor x = signs({1, many, 2}, f32);
  const Tensor weight = signs({many, 1, 2}, f32);
  const auto filter = [&] {
    EXPECT_TRUE(
        equal(conv1d(placed(x), placed(weight), {}, {.groups = many}).flatten(), sum(x[0] * weight.flatten(1), 1)));
  };
  EXPECT_FALSE(chosen_by("conv", filter).contains("cudnn"));
  const Tensor rows = x.reshape({many, 1, 2});
  const auto average = [&] { EXPECT_TRUE(equal(avg_pool1d(placed(rows), 2).flatten(), mean(x[0], 1))); };
  EXPECT_FALSE(chosen_by("pool", average).contains("cudnn"));
}

TEST(LargeBatches, OfTransformsNeedNoSplit) {
  const Tensor x = signs({many + 1, 2}, cf32);
  EXPECT_LT(relative_error(fft(placed(x)), fft(x)), tolerance_for(cf32));
}

}  // namespace
}  // namespace argand::testing
