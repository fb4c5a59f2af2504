#include <argand/kernels/dispatch.hpp>
#include <argand/tests/support/guarded_memory.hpp>
#include <argand/tests/support/machines.hpp>
#include <argand/tests/support/testing.hpp>

namespace argand::testing {
namespace {

// Problems too large for the conformance table's references. One thread of an element-wise implementation in double
// precision, which that table checks, stands in for them here.

using BinaryOp = std::function<Tensor(const Tensor&, const Tensor&)>;

std::vector<Tensor> value_and_gradients(const BinaryOp& op, const Tensor& x, const Tensor& weight, DType dtype) {
  const Tensor a = x.to(dtype).detach().requires_grad_();
  const Tensor b = weight.to(dtype).detach().requires_grad_();
  const Tensor y = op(a, b);
  y.backward(randn(y.shape(), x.dtype(), {}, Generator(1)));
  return {y, a.grad(), b.grad()};
}

void check_thread_counts(const std::string& family, const BinaryOp& op, const Shape& input, const Shape& filters,
                         DType dtype) {
  SCOPED_TRACE(to_string(input) + " with " + to_string(filters) + " in " + std::string(to_string(dtype)));
  const GuardedMemory guarded;
  const Tensor x = randn(input, dtype);
  const Tensor weight = randn(filters, dtype);
  std::vector<Tensor> expected;
  {
    const ThreadCount one(1);
    const AccuracySetting setting(Accuracy::elementwise);
    expected = value_and_gradients(op, x, weight, promote_types(dtype, f64));
  }
  for (const std::string& name : kernels::implementations(Device::cpu())) {
    if (!name.starts_with(family)) continue;
    const kernels::DispatchScope scope(name.substr(family.size() + 1));
    for (const int threads : {1, 3, 8}) {
      const ThreadCount count(threads);
      const std::vector<Tensor> results = value_and_gradients(op, x, weight, dtype);
      const std::vector<Tensor> again = value_and_gradients(op, x, weight, dtype);
      for (std::size_t i = 0; i < results.size(); ++i) {
        EXPECT_LT(relative_error(results[i], expected[i]), element_size(real_dtype(dtype)) == 2 ? 0x1p-11 : 1e-5)
            << name << " on " << threads << " threads, result " << i;
        EXPECT_EQ(sum(results[i] != again[i]).item<int64_t>(), 0) << name << " does not repeat";
      }
    }
  }
}

TEST(Scale, ProductsAgreeAndRepeatOnAnyThreadCount) {
  for (const DType dtype : {f32, cf32}) {
    check_thread_counts("gemm", matmul, {1013, 131}, {131, 557}, dtype);
    check_thread_counts("gemm", matmul, {31, 20'011}, {20'011, 17}, dtype);
    check_thread_counts("gemm", matmul, {2, 60'011}, {60'011, 1}, dtype);
    check_thread_counts("gemm", matmul, {5, 401, 67}, {5, 67, 71}, dtype);
  }
}

TEST(Scale, ConvolutionsAgreeAndRepeatOnAnyThreadCount) {
  const auto conv = [](int64_t stride, int64_t groups) {
    return [=](const Tensor& x, const Tensor& w) {
      return conv2d(x, w, {}, {.stride = stride, .padding = same, .dilation = 1, .groups = groups});
    };
  };
  for (const DType dtype : {f32, cf32}) {
    check_thread_counts("conv", conv(1, 1), {3, 33, 29, 31}, {35, 33, 3, 3}, dtype);
    check_thread_counts("conv", conv(2, 2), {2, 16, 61, 67}, {32, 8, 5, 3}, dtype);
    check_thread_counts("conv", conv(1, 71), {2, 71, 31, 33}, {71, 1, 3, 3}, dtype);
  }
  // Staged for oneDNN in chunks of unequal size.
  check_thread_counts("conv", conv(1, 1), {7, 4, 160, 160}, {4, 4, 1, 2}, cf16);
}

TEST(Scale, StridedPointwiseConvolutionStaysInsideItsMemory) {
  const auto conv = [](const Tensor& x, const Tensor& w) { return conv2d(x, w, {}, {.stride = {1, 2}}); };
  check_thread_counts("conv", conv, {1, 3, 3, 14}, {3, 3, 1, 1}, f32);
}

/// The most memory that `compute` holds beyond what it returns.
int64_t workspace_of(const std::function<Tensor()>& compute) {
  reset_peak_memory();
  const Tensor result = compute();
  return memory_stats().peak_bytes_in_use - memory_stats().bytes_in_use;
}

TEST(Scale, ConvolutionWorkspaceIsBounded) {
  // Widening either input whole would take 320 MB, and its im2col matrix three times that.
  for (const Shape& shape : {Shape{1, 8, 5'000'000}, Shape{500, 8, 10'000}}) {
    const Tensor x = ones({1}, cf16).expand(shape);
    for (const char* implementation : {"im2col", "doubled"}) {
      const kernels::DispatchScope scope(implementation);
      const Tensor weight = ones({2, 8, 3}, cf16).requires_grad_();
      Tensor y;
      EXPECT_LT(workspace_of([&] { return y = conv1d(x, weight, {}, {.stride = 16}); }), 256'000'000);
      EXPECT_TRUE(holds(y[-1][-1][-1], {24}));
      const auto backward = [&] {
        y.backward(zeros({}, cf16).expand(y.shape()));
        return weight.grad();
      };
      EXPECT_LT(workspace_of(backward), 256'000'000);
    }
  }
  empty_cache();
}

TEST(Scale, PaddingModesMakeNoPaddedCopy) {
  const Tensor x = ones({1}).expand({1, 1, 80'000'000});
  const auto strided = [&] {
    return conv1d(x, ones({1, 1, 3}), {}, {.stride = 64, .padding = 1, .padding_mode = PadMode::reflect});
  };
  for_each_machine([&] { EXPECT_LT(workspace_of(strided), 32'000'000); });
}

TEST(Scale, PaddingTileByTileMatchesPaddingFirst) {
  // Each sample is cut along both axes.
  const Tensor x = randn({2, 2, 590, 1010}, cf64);
  const Tensor weight = randn({1, 2, 3, 2}, cf64);
  for (const PadMode mode : {PadMode::reflect, PadMode::replicate, PadMode::circular}) {
    const auto tiled = [&](const Tensor& a, const Tensor& w) {
      return conv2d(a, w, {},
                    {.stride = {3, 2},
                     .padding = Padding::asymmetric({4, 1}, {2, 3}),
                     .dilation = 2,
                     .groups = 1,
                     .padding_mode = mode});
    };
    const auto whole = [&](const Tensor& a, const Tensor& w) {
      return conv2d(pad(a, {1, 3, 4, 2}, {mode}), w, {}, {.stride = {3, 2}, .dilation = 2});
    };
    const std::vector<Tensor> results = value_and_gradients(tiled, x, weight, cf64);
    const std::vector<Tensor> expected = value_and_gradients(whole, x, weight, cf64);
    for (std::size_t i = 0; i < results.size(); ++i) EXPECT_LT(relative_error(results[i], expected[i]), 1e-13) << i;
  }
}

TEST(Scale, ADotProductMayEndInLessThanAVector) {
  const GuardedMemory guarded;
  // Whole blocks, for vectors of up to 16 numbers, and one more term.
  constexpr int64_t whole = 2304 * 2304;
  const Tensor x = ones({1}, bf16).expand({whole + 1});
  EXPECT_TRUE(holds(matmul(x, where(arange(x.numel(), i32) >= whole, 3, zeros({}))), {3}));
}

TEST(Scale, ManyThreadsShareTheWorkspace) {
  const ThreadCount many(64);
  const auto wide = [] { return conv1d(ones({1, 256, 7568}, f64), ones({1024, 256, 9}, f64)); };
  EXPECT_LT(workspace_of(wide), 256'000'000);
}

// CTest also runs this where OpenMP grants fewer threads than are asked for.
TEST(Scale, ProductsAreWholeWithTheThreadsThatOpenMpGrants) {
  const ThreadCount many(8);
  EXPECT_TRUE(equal(matmul(ones({256, 512}), ones({512, 256})), full({256, 256}, 512)));
  EXPECT_TRUE(equal(matmul(ones({32, 50'000}), ones({50'000, 32})), full({32, 32}, 50'000)));
}

TEST(Scale, PositionsBeyond32BitsAreReached) {
  // Only the pages that are touched are ever mapped.
  const int64_t far = (int64_t{1} << 31) + 5;
  const Tensor ends = empty({far + 1}, f16).slice(0, 0, far + 1, far);
  ends.copy_(tensor({2.0, 3.0}));
  EXPECT_TRUE(holds(ends * ends, {4, 9}));
  EXPECT_TRUE(holds(sum(ends), {5}));
  EXPECT_TRUE(holds(conv1d(ends.reshape({1, 1, 2}), make({1, 2}, f16, {1, 1, 2})), {8}));
  EXPECT_TRUE(holds(max_pool1d(ends.reshape({1, 1, 2}), 2), {3}));
}

TEST(Scale, LongSumsKeepTheirDigits) {
  EXPECT_TRUE(holds(sum(ones({1}).expand({(1 << 25) + 4})), {(1 << 25) + 4}));
  EXPECT_TRUE(holds(mean(full({1}, 0.1, cf32).expand({3'000'000})), {0.1F}));
  EXPECT_TRUE(holds(sum(ones({1024}, bf16)), {1024}));
}

// Terms of one sign, whose rounding errors do not cancel.
TEST(Scale, LongProductsKeepTheirDigits) {
  constexpr int64_t terms = 1 << 18;
  const Tensor tenths = full({terms, 64}, 0.1);
  const Tensor sums = full({1, 64}, 0.1 * terms, f64);
  {
    const kernels::DispatchScope scope("packed");
    EXPECT_LT(relative_error(matmul(ones({1, terms}), tenths), sums), 1e-5);
  }
  const kernels::DispatchScope scope("depthwise");
  const Tensor weight = ones({64, 1, 2}).requires_grad_();
  conv1d(ones({terms + 1, 64}).transpose(0, 1), weight, {}, {.groups = 64}).backward(tenths.transpose(0, 1));
  EXPECT_LT(relative_error(weight.grad().select(2, 0).transpose(0, 1), sums), 1e-5);
}

TEST(Scale, ReductionsDoNotDependOnTheThreadCount) {
  const Tensor x = randn({301, 1013}, cf64);
  const auto sums = [&](int threads) {
    const ThreadCount count(threads);
    return cat({sum(x, 0), sum(x, 1), sum(x).unsqueeze(0)});
  };
  EXPECT_TRUE(equal(sums(1), sums(5)));
  EXPECT_TRUE(throws([] { set_num_threads(0); }, {"set_num_threads", "is 0"}));
}

}  // namespace
}  // namespace argand::testing
