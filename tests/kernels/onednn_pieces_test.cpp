// oneDNN runs on pieces of a problem. Where they are cut depends on the shape and the thread count.
#include <argand/kernels/dispatch.hpp>
#include <argand/tests/support/guarded_memory.hpp>
#include <argand/tests/support/testing.hpp>

#include <fmt/core.h>

#include <random>

namespace argand::testing {
namespace {

using Op = std::function<Tensor(const Tensor&, const Tensor&)>;

class OneDnnPieces : public ::testing::Test {
 protected:
  void SetUp() override {
    if (std::ranges::count(kernels::implementations(Device::cpu()), "conv/onednn") == 0) GTEST_SKIP() << "no oneDNN";
  }

  int64_t one_of(std::initializer_list<int64_t> values) { return values.begin()[random_() % values.size()]; }

  /// On small integers every sum is exact, in whatever order, so oneDNN must give what double precision does.
  void check(const Op& op, const Shape& first, const Shape& second, const std::string& kernel) {
    const GuardedMemory guarded;
    const auto integers = [](const Shape& shape, DType dtype) {
      return (randn(shape, f32, {}, Generator(shape.back())) > 0.3).to(dtype) * 3 - 1;
    };
    const auto passes = [&](DType dtype) {
      const Tensor a = integers(first, dtype).requires_grad_();
      const Tensor b = integers(second, dtype).requires_grad_();
      const Tensor y = op(a, b);
      y.backward(integers(y.shape(), dtype));
      return std::array{y.detach().to(f32), a.grad().to(f32), b.grad().to(f32)};
    };
    const std::array expected = passes(f64);
    for (const int64_t threads : {int64_t{2}, one_of({3, 4, 7, 16})}) {
      const ThreadCount count(static_cast<int>(threads));
      kernels::DispatchScope scope("onednn");
      const std::array results = passes(f32);
      for (int i = 0; i < 3; ++i) {
        EXPECT_EQ(sum(results[i] != expected[i]).item<int64_t>(), 0) << "result " << i << ", threads " << threads;
      }
      runs_on_onednn_ += static_cast<int>(scope.ran().count(kernel));
    }
  }

  int runs_on_onednn() const { return runs_on_onednn_; }

 private:
  std::mt19937 random_{1};
  int runs_on_onednn_ = 0;
};

TEST_F(OneDnnPieces, SamplesAndBandsMakeUpAConvolution) {
  constexpr int rounds = 36;
  for (int round = 0; round < rounds; ++round) {
    const int axes = 1 + round % 3;
    const int64_t groups = one_of({1, 1, 1, 2, 16});
    const int64_t inputs = groups == 16 ? 1 : one_of({3, 8, 16});
    const int64_t outputs = groups == 16 ? 1 : one_of({5, 8, 16});
    const int64_t taps = axes == 3 ? one_of({1, 2, 3}) : one_of({1, 2, 3, 5});
    const int64_t stride = one_of({1, 1, 2, 3});
    const int64_t dilation = one_of({1, 1, 2});
    const int64_t padding = one_of({0, taps / 2, taps - 1});
    Shape input = {one_of({1, 1, 2, 3, 5}), groups * inputs};
    Shape weight = {groups * outputs, inputs};
    for (int axis = 0; axis < axes; ++axis) {
      input.push_back(std::array{3000, 40, 12}[axes - 1] + one_of({0, 1, 2, 5}));
      weight.push_back(taps);
    }
    SCOPED_TRACE(fmt::format("{} with {}, stride {}, padding {}, dilation {}", to_string(input), to_string(weight),
                             stride, padding, dilation));
    const auto conv = [&](const Tensor& x, const Tensor& w) {
      const ConvOptions options{.stride = stride, .padding = padding, .dilation = dilation, .groups = groups};
      return axes == 1 ? conv1d(x, w, {}, options) : axes == 2 ? conv2d(x, w, {}, options) : conv3d(x, w, {}, options);
    };
    check(conv, input, weight, "conv/onednn");
  }
  EXPECT_GT(runs_on_onednn(), rounds);
}

TEST_F(OneDnnPieces, SlicesMakeUpALargeWeight) {
  const auto conv = [](const Tensor& x, const Tensor& w) { return conv2d(x, w, {}, {.padding = 1}); };
  for (const int64_t inputs : {3, 19, 32}) check(conv, {2, inputs, 9, 9}, {320, inputs, 3, 3}, "conv/onednn");
  EXPECT_GE(runs_on_onednn(), 3);
}

TEST_F(OneDnnPieces, BlocksMakeUpAProduct) {
  const auto with_bias = [](const Tensor& x, const Tensor& w) { return linear(x, w, w.select(1, 0)); };
  const auto batched = [](const Tensor& a, const Tensor& b) { return matmul(a, b); };
  for (const auto& [m, n, k] :
       {std::array{1001, 17, 65}, {17, 1001, 65}, {19, 33, 4099}, {131, 127, 129}, {1, 999, 513}}) {
    SCOPED_TRACE(fmt::format("{} rows, {} columns, depth {}", m, n, k));
    check(with_bias, {m, k}, {n, k}, "gemm/onednn");
    check(batched, {3, m, k}, {3, k, n}, "gemm/onednn");
  }
  check(batched, {131, 20, 21}, {131, 21, 22}, "gemm/onednn");
  EXPECT_EQ(runs_on_onednn(), 22);
}

}  // namespace
}  // namespace argand::testing
