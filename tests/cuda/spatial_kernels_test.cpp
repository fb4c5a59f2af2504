// The paths of the depthwise, column and pooling kernels that the conformance table's small samples do not reach.
#include <argand/kernels/cuda/runtime/workspace.hpp>
#include <argand/tests/cuda/comparison.hpp>
#include <argand/tests/support/guarded_memory.hpp>

namespace argand::testing {
namespace {

/// While it lives, operands of more elements count as too large for 32-bit indices.
class IndexLimit {
 public:
  explicit IndexLimit(int64_t most) { kernels::cuda::most_index = most; }
  IndexLimit(const IndexLimit&) = delete;
  IndexLimit& operator=(const IndexLimit&) = delete;
  ~IndexLimit() { kernels::cuda::most_index = kernels::cuda::index_limit; }
};

/// Small integers, whose sums are exact in any order.
Tensor integers(const Shape& shape, DType dtype, const Generator& generator) {
  const auto part = [&] { return (rand(shape, f32, Device::cpu(), generator) * 7).to(i64).to(f32) - 3; };
  const Tensor re = part();
  return (is_complex(dtype) ? complex(re, part()) : re).to(dtype);
}

/// The value and all gradients must be the CPU's to the bit.
void expect_exactly_as_on_cpu(const Operation& operation, const Tensors& inputs) {
  const auto run = [&](Device where) {
    Tensors leaves;
    for (const Tensor& input : inputs) leaves.push_back(input.to(where).detach().requires_grad_());
    Tensors results = {operation(leaves)};
    results[0].backward(integers(results[0].shape(), results[0].dtype(), Generator(1)).to(where));
    for (const Tensor& leaf : leaves) results.push_back(leaf.grad());
    return results;
  };
  const Tensors expected = run(Device::cpu());
  const Tensors results = run(device());
  for (std::size_t i = 0; i < results.size(); ++i) EXPECT_TRUE(equal(results[i], expected[i])) << "result " << i;
}

struct Geometry {
  Shape input, weight;
  Dims stride = 1, padding = 0, dilation = 1;
  bool transposed = false;

  void check(DType input_dtype, DType weight_dtype) const {
    SCOPED_TRACE(::testing::Message() << input_dtype << to_string(input) << " with " << weight_dtype
                                      << to_string(weight));
    const int64_t groups = transposed ? std::min(input[1], int64_t{8}) : input[1] / weight[1];
    const Generator generator(2);
    const Operation convolution = [&](const Tensors& in) {
      const ConvOptions options{.stride = stride, .padding = padding, .dilation = dilation, .groups = groups};
      if (!transposed) return std::array{conv1d, conv2d, conv3d}.at(input.size() - 3)(in[0], in[1], in[2], options);
      return std::array{conv_transpose1d, conv_transpose2d}.at(input.size() - 3)(
          in[0], in[1], in[2], {.stride = stride, .padding = padding, .groups = groups, .dilation = dilation});
    };
    const AccuracySetting direct_sums(Accuracy::elementwise);
    expect_exactly_as_on_cpu(convolution,
                             {integers(input, input_dtype, generator), integers(weight, weight_dtype, generator),
                              integers({transposed ? weight[1] * groups : weight[0]}, weight_dtype, generator)});
  }
};

const std::vector<Geometry>& depthwise_geometries() {
  static const std::vector<Geometry> all = {{{2, 8, 4, 27}, {8, 1, 3, 3}, 1, 1},
                                            {{2, 3, 150}, {6, 1, 11}, 2, 7},
                                            {{1, 2, 170}, {2, 1, 10}, 4, 9, 6},
                                            {{2, 2, 70}, {6, 1, 5}, 3, 0, 2},
                                            {{1, 2, 90}, {2, 1, 2}, 7, 3},
                                            {{1, 2, 21, 3}, {2, 1, 7, 1}, {1, 2}, {3, 0}},
                                            {{1, 2, 17, 3, 4}, {4, 1, 3, 2, 2}, {2, 2, 1}, 1, {1, 2, 3}},
                                            {{2, 8, 3, 10}, {8, 2, 3, 5}, 2, 1, 1, true},
                                            {{1, 16, 19}, {16, 1, 4}, 3, 2, 2, true}};
  return all;
}

TEST(GpuDepthwise, TakesAnyStrideDilationAndMultiplier) {
  const GuardedMemory guarded;
  for (const Geometry& geometry : depthwise_geometries()) geometry.check(cf32, cf32);
  const Tensor x = randn({1, 4, 20}, cf32, device()).requires_grad_();
  const Tensor weight = randn({12, 1, 3}, cf32, device()).requires_grad_();
  EXPECT_EQ(chosen_by("conv", [&] { norm(conv1d(x, weight, {}, {.groups = 4})).backward(); }),
            std::set<std::string>{"depthwise"});
}

TEST(GpuConvolutions, TakeEachDtypeAndMixOfDomains) {
  const GuardedMemory guarded;
  for (const char* name : {"depthwise", "im2col"}) {
    const kernels::DispatchScope scope(name);
    for (const bool transposed : {false, true}) {
      const Geometry geometry{{1, 2, 19}, {2, 1, 3}, 1, 1, 1, transposed};
      for (const DType dtype : floating_dtypes) {
        geometry.check(dtype, real_dtype(dtype));
        geometry.check(dtype, complex_dtype(dtype));
      }
      geometry.check(cf16, cf32);
      geometry.check(f32, cf64);
    }
  }
}

TEST(GpuDepthwise, AnInfiniteInputReachesOnlyTheTapsThatMeetIt) {
  const Tensor x = ones({1, 2, 7}, cf32, device());
  x.slice(2, 6).fill_(inf);
  const Tensor weight = ones({2, 1, 3}, cf32, device()).requires_grad_();
  conv1d(x, weight, {}, {.groups = 2}).backward(ones({1, 2, 5}, cf32, device()));
  EXPECT_TRUE(holds(weight.grad().slice(2, 0, 2), {5, 5, 5, 5}));
}

TEST(GpuConvolutions, CutOrWidenWhatIsTooLargeFor32Bits) {
  const GuardedMemory guarded;
  for (const char* name : {"depthwise", "im2col"}) {
    const kernels::DispatchScope scope(name);
    const IndexLimit limit(300);
    for (const Geometry& geometry : depthwise_geometries()) geometry.check(cf32, cf32);
    for (const DType dtype : {f16, f64, cf64}) depthwise_geometries()[1].check(dtype, dtype);
  }
}

TEST(GpuConvolutions, TakeStepsBeyond32Bits) {
  constexpr int64_t far = int64_t{1} << 33;
  const Tensor x = make({1, 2, 3}, cf32, {1, 1, 3});
  const Tensor weight = make({10, 100}, cf32, {1, 1, 2});
  for (const char* name : {"depthwise", "im2col"}) {
    const kernels::DispatchScope scope(name);
    EXPECT_TRUE(holds(conv1d(x, weight, {}, {.stride = far}), {210}));
    EXPECT_TRUE(holds(conv1d(x, weight, {}, {.padding = causal, .dilation = far}), {100, 200, 300}));
  }
  EXPECT_TRUE(holds(max_pool1d(x, 2, {.stride = far}), {2}));
}

TEST(GpuConvolutions, LongSumsOfEqualTermsKeepTheirBound) {
  constexpr int64_t taps = 1000;
  const Number term(0.1F, 0.1F);
  const double bound = 32 * 0x1p-23;
  const Tensor x = full({1, 1, 2 * taps - 1}, term, cf32, device()).requires_grad_();
  const Tensor weight = ones({1, 1, taps}, cf32, device()).requires_grad_();
  const Tensor y = conv1d(x, weight);
  y.backward(full(y.shape(), 1, cf32, device()));
  EXPECT_TRUE(holds(y[0][0][0], {term * double{taps}}, bound));
  EXPECT_TRUE(holds(weight.grad()[0][0][0], {std::conj(term) * double{taps}}, bound));
  for (const char* name : {"depthwise", "im2col"}) {
    const kernels::DispatchScope scope(name);
    const Tensor spread = conv_transpose1d(x.slice(2, 0, taps), weight);
    EXPECT_TRUE(holds(spread[0][0][taps - 1], {term * double{taps}}, bound)) << name;
  }
}

TEST(GpuPooling, SharesLargeWindowsAmongThreads) {
  const GuardedMemory guarded;
  const kernels::DispatchScope scope("direct");
  const Generator generator(3);
  // The values tie often, so the first must win across shares.
  for (const Shape& shape : {Shape{1, 3, 30, 26}, Shape{2, 2, 19, 33}}) {
    for (const DType dtype : floating_dtypes) {
      SCOPED_TRACE(::testing::Message() << dtype << to_string(shape));
      const Tensor x = integers(shape, dtype, generator);
      for (const Tensor& laid_out : {x, x.permute({0, 2, 3, 1}).contiguous().permute({0, 3, 1, 2})}) {
        expect_exactly_as_on_cpu([](const Tensors& in) { return adaptive_max_pool2d(in[0], {1, 2}); }, {laid_out});
        expect_as_on_cpu([](const Tensors& in) { return adaptive_avg_pool2d(in[0] + 4, 2); }, {laid_out});
      }
    }
  }
  const Operation dilated = [](const Tensors& in) {
    return max_pool3d(in[0], {20, 3, 4}, {.stride = 3, .padding = 1, .dilation = {1, 2, 3}});
  };
  expect_exactly_as_on_cpu(dilated, {integers({1, 2, 24, 6, 12}, cf32, generator)});
}

TEST(GpuPooling, FindsTheFirstWinnerOfAWindowThatIsMergedInSeveralPasses) {
  const Tensor x = full({1, 3, 10'000}, -inf, f32, device());
  x[0][0].slice(0, 4321, 9999, 37).fill_(1);
  x[0][1].slice(0, 7).fill_(1);
  x[0][1].slice(0, 5555, 9999, 37).fill_(nan);
  const auto [values, indices] = max_pool1d_with_indices(x, 10'000);
  EXPECT_TRUE(holds(values, {1, nan, -inf}));
  EXPECT_TRUE(holds(indices, {4321, 5555, 0}));
}

TEST(GpuPooling, CutsOrWidensWhatIsTooLargeFor32Bits) {
  const GuardedMemory guarded;
  const kernels::DispatchScope scope("direct");
  for (const DType dtype : {bf16, f64, cf32, cf64}) {
    const Tensor x = integers({3, 2, 12, 22}, dtype, Generator(4));
    // One sample fits the first limit, and not the second.
    for (const int64_t most : {600, 100}) {
      const IndexLimit limit(most);
      expect_exactly_as_on_cpu([](const Tensors& in) { return max_pool2d(in[0], 3, {.stride = 2}); }, {x});
      expect_exactly_as_on_cpu([](const Tensors& in) { return adaptive_max_pool2d(in[0], 1); }, {x});
      expect_as_on_cpu([](const Tensors& in) { return adaptive_avg_pool2d(in[0] + 4, {5, 3}); }, {x});
    }
  }
}

TEST(GpuCopies, WidenWhileTheyTranspose) {
  const GuardedMemory guarded;
  for (const DType dtype : {f16, bf16, cf16, cbf16}) {
    for (const Shape& shape : {Shape{2, 9, 150}, Shape{2, 150, 37}}) {
      const Tensor x = randn(shape, dtype).transpose(1, 2);
      const Tensor y = empty(x.shape(), is_complex(dtype) ? cf32 : f32, device());
      const Tensor source = placed(x);
      EXPECT_EQ(chosen_by("copy", [&] { y.copy_(source); }), std::set<std::string>{"tiles"});
      EXPECT_TRUE(equal(y, x.to(y.dtype())));
    }
  }
}

}  // namespace
}  // namespace argand::testing
