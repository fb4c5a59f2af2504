// The softmax kernels on lines of every length and layout that they tell apart, and on lines that are not finite.
#include <argand/tests/support/testing.hpp>

namespace argand::testing {
namespace {

Tensor exact(const Tensor& x) { return x.detach().to(Device::cpu()).to(f64); }

/// Holds each element to one rounding and a few of the arithmetic, beside the numbers that it is made of.
void expect_close(const Tensor& actual, const Tensor& expected, const Tensor& size) {
  const DType dtype = actual.dtype();
  const double rounding = dtype == f16 ? 0x1p-11 : (dtype == bf16 ? 0x1p-8 : 0);
  const Tensor allowed = rounding * abs(expected) + 8 * (dtype == f64 ? 0x1p-52 : 0x1p-23) * size;
  EXPECT_LE(max(abs(exact(actual) - expected) / (allowed + (dtype == f16 ? 0x1p-25 : 0))).item<double>(), 1);
}

/// Compares both functions and their gradients with the definitions, in double precision.
void check(const Tensor& x, int64_t dim) {
  SCOPED_TRACE(::testing::Message() << x.dtype() << " " << x.shape() << " along " << dim);
  const auto total = [dim](const Tensor& terms) { return sum(terms, dim, {.keepdim = true}); };
  const Tensor cotangent = placed_noise(x.shape(), x.dtype(), 2);
  const Tensor g = exact(cotangent);
  const Tensor y = exp(exact(x)) / total(exp(exact(x)));
  const Tensor size = 1 + abs(log(y));
  for (const bool logarithm : {false, true}) {
    const Tensor leaf = x.detach().requires_grad_();
    const Tensor result = logarithm ? log_softmax(leaf, dim) : softmax(leaf, dim);
    result.backward(cotangent);
    ASSERT_EQ(result.dtype(), x.dtype());
    if (logarithm) {
      expect_close(result, log(y), size);
      expect_close(leaf.grad(), g - y * total(g), abs(g) + size * y * total(abs(g)));
    } else {
      expect_close(result, y, size * y);
      expect_close(leaf.grad(), y * (g - total(g * y)), size * y * (abs(g) + total(abs(g) * y)));
    }
  }
}

TEST(Softmax, TakesLinesOfAnyLength) {
  for_each_simd_target([] {
    for (const DType dtype : {f16, bf16, f32, f64}) {
      for (const Shape& shape : {Shape{300, 2}, {70, 4}, {37, 10}, {9, 64}, {9, 131}, {3, 1028}}) {
        check(placed_noise(shape, dtype, 1), 1);
      }
    }
    check(placed_noise({2, 4099}, f32, 1), 1);
    check(placed_noise({2, 8200}, f16, 1), 1);
    check(placed_noise({2, 2050}, f64, 1), 1);
  });
}

TEST(Softmax, TakesAnyDimensionAndLayout) {
  for_each_simd_target([] {
    for (const DType dtype : {bf16, f32, f64}) {
      check(placed_noise({2, 3, 150}, dtype, 1), 1);
      check(placed_noise({40, 19}, dtype, 1), 0);
      check(placed_noise({300, 17}, dtype, 1), 0);
      check(placed_noise({2, 700, 2}, dtype, 1), 1);
      const Tensor x = placed_noise({3, 5, 24}, dtype, 1);
      for (const Tensor& view :
           {x.permute({2, 0, 1}), x.slice(2, 1, 21), x.slice(2, 0, 24, 2), x.slice(1, 0, 1).expand({3, 4, 24})}) {
        for (const int64_t dim : {0, 1, 2}) check(view, dim);
      }
    }
  });
}

TEST(Softmax, KeepsItsDigitsAlongAFewVeryLongLines) {
  // On a rising line, each element is a new maximum.
  const Tensor rising = placed(arange(70'000).to(f32) * 1e-4);
  check(rising, 0);
  check(rising.slice(0, 0, 65'536), 0);
  check(placed_noise({4200, 9}, f32, 1), 0);
  check(placed_noise({6001, 3}, f32, 1), 0);
  check(placed_noise({20'001}, f64, 1), 0);
  EXPECT_TRUE(holds(softmax(zeros({1 << 17}, f32, device()), 0)[-1], {0x1p-17}));
}

TEST(Softmax, TakesEmptyTensorsAndScalars) {
  for (const DType dtype : {f16, f32}) {
    for (const Shape& shape : {Shape{0, 3}, Shape{3, 0}, Shape{}}) {
      const Tensor x = ones(shape, dtype, device()).requires_grad_();
      const Tensor y = softmax(x, -1) + log_softmax(x, 0);
      y.backward(y);
      EXPECT_TRUE(equal(y, ones(shape, dtype, device())));
      EXPECT_TRUE(equal(x.grad(), zeros(shape, dtype, device())));
    }
  }
}

TEST(Softmax, AttentionsMaskMayHaveABatchThatTheScoresLack) {
  const Tensor query = placed_noise({3, 4}, f32, 1).requires_grad_();
  const Tensor mask = placed_noise({2, 3, 3}, f32, 2).requires_grad_();
  const Tensor value = placed_noise({2, 3, 4}, f32, 3);
  const auto outcome = [&](const Tensor& y) {
    query.set_grad({});
    mask.set_grad({});
    y.backward(value);
    return std::array{y.detach(), query.grad(), mask.grad()};
  };
  const auto fused = outcome(scaled_dot_product_attention(query, query, value, {.attn_mask = mask}));
  const auto composed = outcome(matmul(softmax(matmul(query, query.transpose(0, 1)) / 2 + mask, -1), value));
  for (std::size_t i = 0; i < fused.size(); ++i) EXPECT_LT(relative_error(fused[i], composed[i]), 1e-5) << i;
}

TEST(Softmax, RepeatsBitForBit) {
  const Tensor x = placed_noise({2, 70'000}, f32, 1);
  for (const int64_t dim : {0, 1}) {
    const auto on_threads = [&](int count) {
      const ThreadCount threads(count);
      return softmax(x, dim);
    };
    EXPECT_TRUE(equal(on_threads(3), on_threads(1)));
  }
}

TEST(Softmax, ALineWithNanOrInfinityIsNanAndMinusInfinityCountsForNothing) {
  const double ln2 = std::log(2.0);
  constexpr double most = std::numeric_limits<float>::max();
  for_each_simd_target([&] {
    for (const int64_t length : {2, 100, 17'000}) {
      // Each line is minus infinity but for its two ends.
      const Tensor ends =
          make({1, 1, -inf, 5, -inf, -inf, nan, 0, -inf, nan, 0, inf, -most, -most, most, -most}, f32, {8, 2});
      const Tensor rows = full({8, length}, -inf, f32, device());
      const auto ends_of = [&](const Tensor& x) { return x.slice(1, 0, length, length - 1); };
      ends_of(rows).copy_(ends);
      for (const Tensor& x : {rows, rows.transpose(0, 1).contiguous().transpose(0, 1)}) {
        EXPECT_TRUE(
            holds(ends_of(softmax(x, 1)), {0.5, 0.5, 0, 1, nan, nan, nan, nan, nan, nan, nan, nan, 0.5, 0.5, 1, 0}));
        EXPECT_TRUE(holds(ends_of(log_softmax(x, 1)),
                          {-ln2, -ln2, -inf, 0, nan, nan, nan, nan, nan, nan, nan, nan, -ln2, -ln2, 0, -inf}, 1e-6));
      }
    }
  });
}

TEST(Softmax, AHiddenElementMayHaveAnyCotangent) {
  const Tensor x = make_leaf({0, -inf, 0}, f32);
  softmax(x, 0).backward(make({1, nan, -1}, f32));
  EXPECT_TRUE(holds(x.grad(), {0.5, 0, -0.5}));
  x.set_grad({});
  log_softmax(x, 0).backward(make({1, 0, inf}, f32));
  EXPECT_TRUE(holds(x.grad(), {-inf, nan, nan}));
}

TEST(Softmax, RoundsOnceAndSparesTheGradientThatRounding) {
  for (const DType dtype : {f16, bf16}) {
    for (const bool logarithm : {false, true}) {
      const auto function = [logarithm](const Tensor& x) { return logarithm ? log_softmax(x, 1) : softmax(x, 1); };
      const Tensor narrow = placed_noise({6, 20}, dtype, 1).requires_grad_();
      const Tensor wide = narrow.detach().to(f32).requires_grad_();
      const Tensor cotangent = placed_noise({6, 20}, dtype, 2);
      const Tensor result = function(narrow);
      const Tensor wide_result = function(wide);
      result.backward(cotangent);
      wide_result.backward(cotangent.to(f32));
      EXPECT_TRUE(equal(result, wide_result.to(dtype)));
      EXPECT_TRUE(equal(narrow.grad(), wide.grad().to(dtype)));
    }
  }
}

}  // namespace
}  // namespace argand::testing
