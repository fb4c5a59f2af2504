// The copies around vendor calls, against the CPU's element-wise operations.
#include <argand/core/precision.hpp>
#include <argand/kernels/conv/doubled_weight.hpp>
#include <argand/kernels/cuda/elementwise/copy_batch.hpp>
#include <argand/kernels/cuda/runtime/launch.hpp>
#include <argand/tensor/impl.hpp>
#include <argand/tests/cuda/comparison.hpp>

namespace argand::testing {
namespace {

using detail::view_of;
using kernels::BlockCopy;
using kernels::Blocks;
using kernels::ConvOperand;
using kernels::cuda::CopyBatch;

/// Random numbers that lie in memory in some order, and are the same on every device.
Tensor laid_out(const Shape& shape, DType dtype, const Shape& order, Device where) {
  return detail::allocate("test", shape, dtype, where, order).copy_(randn(shape, dtype, {}, Generator(1)));
}

using MakeCopy = std::function<BlockCopy(const detail::View& from, const detail::View& to)>;
using MakeTensor = std::function<Tensor(Device)>;

void expect_as_by_entries(const MakeCopy& make, const MakeTensor& source, const MakeTensor& target) {
  const Tensor expected = target(Device::cpu());
  const Tensor on_cpu = source(Device::cpu());
  kernels::copy_by_entries(make(view_of(on_cpu), view_of(expected)));
  const Tensor from = source(device());
  const Tensor result = target(device());
  kernels::cuda::copy_blocks(make(view_of(from), view_of(result)));
  EXPECT_TRUE(equal(result.to(Device::cpu()), expected)) << from.dtype() << from.shape() << " to " << result.dtype();
}

TEST(CopyBatch, DoublesWeightsAndFoldsGradients) {
  const Shape row_major = {0, 1, 2};
  for (const auto& [stored, doubled] : {std::pair{cf16, f32}, {cbf16, bf16}, {cf32, f32}, {cf64, f64}}) {
    for (const Shape& shape : {Shape{1, 1, 1}, {3, 70, 9}, {2, 5, 131}}) {
      for (const auto& [input, output] : {std::pair{cf32, cf32}, {f32, cf32}, {cf32, f32}}) {
        for (const Shape& order : {row_major, Shape{0, 2, 1}}) {
          const auto problem = [&](const detail::View& weight, ConvOperand computed) {
            const ConvOperand conjugated = computed == ConvOperand::weight ? ConvOperand::input : ConvOperand::weight;
            return kernels::ConvProblem{{.dtype = input}, weight, {.dtype = output}, {}, {}, 1, computed, conjugated};
          };
          const auto weight = [&](Device where) { return laid_out(shape, stored, row_major, where); };
          const auto blocks = [&](Device where) {
            return laid_out({shape[0] * detail::parts(output), shape[1] * detail::parts(input), shape[2]}, doubled,
                            order, where);
          };
          expect_as_by_entries(
              [&](const auto& from, const auto& to) { return weight_doubling(problem(from, ConvOperand::output), to); },
              weight, blocks);
          expect_as_by_entries([&](const auto& from,
                                   const auto& to) { return gradient_folding(problem(to, ConvOperand::weight), from); },
                               blocks, weight);
        }
      }
    }
  }
}

TEST(CopyBatch, TakesMoreAxesThanItsKernel) {
  const Shape shape = {2, 3, 2, 4, 3, 2, 5};
  expect_as_by_entries(
      [](const auto& from, const auto& to) {
        return BlockCopy{Blocks::of(from), Blocks::of(to), BlockCopy::conjugated};
      },
      [&](Device where) { return laid_out(shape, cf16, {6, 5, 4, 3, 2, 1, 0}, where); },
      [&](Device where) { return laid_out(shape, cf32, {0, 1, 2, 3, 4, 5, 6}, where); });
}

TEST(CopyBatch, PadsCastsAndBroadcastsTogetherOnAnyGrid) {
  for (const int64_t blocks : {int64_t{2}, kernels::cuda::most_blocks.load()}) {
    const Tensor signal = laid_out({3, 5, 90}, cf16, {0, 1, 2}, device());
    const Tensor padded = laid_out({3, 5, 97}, cf32, {0, 2, 1}, device());
    const Tensor bias = laid_out({7}, f64, {0}, device());
    const Tensors rows = {laid_out({300, 7}, cf16, {0, 1}, device()), laid_out({4, 7}, f32, {1, 0}, device()),
                          laid_out({7}, cf64, {0}, device())};
    CopyBatch batch;
    batch.add_padded({Blocks::of(view_of(signal)), Blocks::of(view_of(padded))}, {0, 0, 5});
    for (const Tensor& target : rows) batch.add(view_of(bias), view_of(target));
    const int64_t usual = kernels::cuda::most_blocks.exchange(blocks);
    batch.run();
    kernels::cuda::most_blocks = usual;
    EXPECT_TRUE(equal(padded, pad(signal.to(cf32), {5, 2})));
    for (const Tensor& target : rows) EXPECT_TRUE(equal(target, bias.to(target.dtype()).expand(target.shape())));
  }
}

}  // namespace
}  // namespace argand::testing
