// What the copies around cuDNN and cuBLAS cost, as the simulated device counts it.
#include <argand/core/precision.hpp>
#include <argand/kernels/conv/doubled_weight.hpp>
#include <argand/kernels/cuda/elementwise/copy_batch.hpp>
#include <argand/tensor/impl.hpp>
#include <argand/tests/cuda/comparison.hpp>
#include <argand/tests/simulator/simulator.hpp>

namespace argand::testing {
namespace {

using detail::view_of;

/// Of our kernels, for the result and then for the gradients of the first two operands.
std::array<int64_t, 2> launches_of(const Operation& operation, Tensors operands) {
  for (Tensor& operand : operands) operand = operand.to(device());
  operands[0].requires_grad_();
  operands[1].requires_grad_();
  const int64_t before = simulator::counts().launches;
  const Tensor result = operation(operands);
  const int64_t forward = simulator::counts().launches - before;
  const Tensor cotangent = result.detach().clone();
  const int64_t between = simulator::counts().launches;
  result.backward(cotangent);
  return {forward, simulator::counts().launches - between};
}

TEST(StagingTraffic, AConvolutionTakesOneLaunchOnEitherSideOfCudnn) {
  if (!has_cudnn()) GTEST_SKIP() << "there is no cuDNN";
  const kernels::DispatchScope scope("doubled");
  const Tensors operands = {randn({2, 20, 6}, cf16).transpose(1, 2), randn({8, 6, 3}, cf16), randn({8}, cf16)};
  const auto with = [](const Padding& padding) {
    return [padding](const Tensors& in) { return conv1d(in[0], in[1], in[2], {.padding = padding}); };
  };
  // The input's gradient doubles the weight. The weight's gradient widens both activations, and is folded.
  EXPECT_EQ(launches_of(with(same), operands), (std::array<int64_t, 2>{1, 3}));
  // The input's gradient is also cut out of its margins.
  EXPECT_EQ(launches_of(with(causal), operands), (std::array<int64_t, 2>{1, 4}));
}

TEST(StagingTraffic, AProductTakesOneLaunchOnEitherSideOfCublas) {
  const auto affine = [](const Tensors& in) { return dense(in[0], in[1], in[2]); };
  EXPECT_EQ(launches_of(affine, {randn({20, 6}, cf16), randn({8, 6}, cf16), randn({8}, cf16)}),
            (std::array<int64_t, 2>{1, 2}));
  EXPECT_EQ(launches_of(affine, {randn({20, 6}, cf32), randn({8, 6}, f32), randn({8}, cf32)})[0], 2);
}

/// The share of the bytes in the sectors that are read, and in those that are written, that is used.
std::array<double, 2> sector_use(const kernels::BlockCopy& copy) {
  const simulator::Work work = simulator::work_of([&] { kernels::cuda::copy_blocks(copy); });
  const auto share = [](int64_t bytes, int64_t sectors) {
    return static_cast<double>(bytes) / (32.0 * static_cast<double>(sectors));
  };
  return {share(work.bytes_read, work.sectors_read), share(work.bytes_written, work.sectors_written)};
}

TEST(StagingTraffic, DoublingAndFoldingUseMostOfEachSector) {
  for (const DType dtype : {cf16, cf32}) {
    for (const Shape& shape : {Shape{8, 64, 9},
                               {2, 256, 9},
                               {8, 32, 25},
                               {16, 128, 1},
                               {4, 16, 27},
                               {4, 64, 49},
                               {4, 8, 129},
                               {12, 12, 3},
                               {12, 1, 15}}) {
      const Tensor weight = zeros(shape, dtype, device());
      kernels::ConvProblem problem{{.dtype = dtype}, view_of(weight), {.dtype = dtype}};
      const auto doubled = [&](DType numbers) {
        return zeros({2 * shape[0], shape[2], 2 * shape[1]}, numbers, device()).transpose(1, 2);
      };
      const Tensor narrow = doubled(real_dtype(dtype));
      for (const double share : sector_use(weight_doubling(problem, view_of(narrow))))
        EXPECT_GE(share, 0.8) << dtype << shape;
      const Tensor wide = doubled(f32);
      problem.computed = kernels::ConvOperand::weight;
      for (const double share : sector_use(gradient_folding(problem, view_of(wide))))
        EXPECT_GE(share, 0.8) << dtype << shape;
    }
  }
}

}  // namespace
}  // namespace argand::testing
