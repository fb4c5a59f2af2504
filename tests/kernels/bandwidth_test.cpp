// The paths that copies, element-wise kernels, sums and pooling take only on large tensors, or only beside rare values.
#include <argand/tests/support/guarded_memory.hpp>
#include <argand/tests/support/testing.hpp>

namespace argand::testing {
namespace {

using Op = std::function<Tensor(const Tensor&)>;

bool are_equal(const Tensor& a, const Tensor& b) { return a.shape() == b.shape() && sum(a != b).item<int64_t>() == 0; }

/// [N, C, H, W] with the channels adjacent in memory.
Tensor channels_last(const Tensor& x) { return x.permute({0, 2, 3, 1}).contiguous().permute({0, 3, 1, 2}); }

/// The result is its own cotangent.
std::array<Tensor, 2> value_and_gradient(const Op& op, const Tensor& x) {
  const Tensor leaf = x.detach().requires_grad_();
  const Tensor y = op(leaf);
  y.backward(y.detach());
  return {y.detach(), leaf.grad()};
}

TEST(Bandwidth, ResultsWrittenPastTheCachesMatchThoseOfSmallPieces) {
  // 26 MB, in samples of an odd size.
  const Tensor x = channels_last(randn({5, 5, 361, 363}, cf32));
  const Tensor bias = randn({5});
  const std::vector<Op> ops = {[&](const Tensor& z) { return modrelu(z, bias); },
                               [](const Tensor& z) { return max_pool2d(z, 2); }};
  for (const Op& op : ops) {
    const auto [value, gradient] = value_and_gradient(op, x);
    for (int64_t n = 0; n < x.size(0); ++n) {
      const auto [piece, piece_gradient] = value_and_gradient(op, x.slice(0, n, n + 1));
      EXPECT_TRUE(are_equal(value[n], piece[0]));
      EXPECT_TRUE(are_equal(gradient[n], piece_gradient[0]));
    }
  }
}

TEST(Bandwidth, MaxPoolingFindsTheFirstOfEqualModuliInEveryTile) {
  const GuardedMemory guarded;
  const Generator generator(1);
  constexpr int64_t height = 83;
  constexpr int64_t width = 61;
  // Few values, so that most windows hold a tie.
  const auto part = [&] { return randint(-2, 3, {1, 5, height, width}, {}, generator).to(f32); };
  const Tensor x = complex(part(), part());
  const Numbers values = x.to_vector<Number>();
  struct Case {
    int64_t kernel, stride, padding, dilation;
  };
  for (const Case& c : {Case{2, 2, 0, 1}, {2, 3, 0, 1}, {3, 2, 1, 1}, {3, 1, 1, 2}, {11, 4, 5, 1}}) {
    const Op pool = [c](const Tensor& z) {
      return max_pool2d(z, c.kernel, {.stride = c.stride, .padding = c.padding, .dilation = c.dilation});
    };
    const Shape shape = pool(x).shape();
    Numbers pooled;
    Numbers gradient(values.size());
    for (int64_t i = 0; i < shape[1] * shape[2] * shape[3]; ++i) {
      int64_t best = -1;
      for (int64_t tap = 0; tap < c.kernel * c.kernel; ++tap) {
        const int64_t h = i / shape[3] % shape[2] * c.stride - c.padding + tap / c.kernel * c.dilation;
        const int64_t w = i % shape[3] * c.stride - c.padding + tap % c.kernel * c.dilation;
        if (h < 0 || h >= height || w < 0 || w >= width) continue;
        const int64_t at = (i / (shape[2] * shape[3]) * height + h) * width + w;
        if (best < 0 || std::norm(values[at]) > std::norm(values[best])) best = at;
      }
      pooled.push_back(values[best]);
      gradient[best] += values[best];
    }
    for_each_simd_target([&] {
      for (const Tensor& input : {x, channels_last(x), channels_last(x.to(cbf16)), x.to(cf64)}) {
        const ThreadCount threads(input.dtype() == cf32 ? 3 : 1);
        const auto [actual, actual_gradient] = value_and_gradient(pool, input);
        EXPECT_TRUE(holds(actual, pooled)) << "kernel " << c.kernel << ", stride " << c.stride;
        EXPECT_TRUE(holds(actual_gradient, gradient)) << "kernel " << c.kernel << ", stride " << c.stride;
      }
    });
  }
}

TEST(Bandwidth, ChangingTheLayoutMovesEveryElement) {
  const GuardedMemory guarded;
  for (const DType dtype : {f32, cf16, cf32}) {
    for (const auto& [rows, columns] : {std::pair(16, 16), {7, 70}, {67, 131}}) {
      const Tensor x = randn({rows, columns}, dtype);
      const Numbers values = x.to_vector<Number>();
      Numbers transposed;
      for (int i = 0; i < rows * columns; ++i) transposed.push_back(values[i % rows * columns + i / rows]);
      for_each_simd_target([&] { EXPECT_TRUE(holds(x.transpose(0, 1).contiguous(), transposed)); });
    }
  }
}

TEST(Bandwidth, SumsOfFloatsAreThoseOfTheirDoubles) {
  const Tensor x = randn({3, 13, 47, 101}, cf32);
  for (const Tensor& input : {x, channels_last(x), channels_last(x).slice(3, 1), x.to(cf16), x.real().contiguous()}) {
    const Tensor wide = input.to(promote_types(input.dtype(), f64));
    for (const Dims& dims : {Dims(0, 2, 3), Dims(1, 2, 3), Dims(0), Dims()}) {
      EXPECT_TRUE(equal(sum(input, dims), sum(wide, dims).to(input.dtype()))) << input.dtype() << " over " << dims;
    }
  }
}

TEST(Bandwidth, ARareNeighbourChangesNoResult) {
  const Tensor bias = full({1}, -0.3);
  const Tensor plain = cat({randn({62, 1}, cf32), make({0, 3.0 + 4i}, cf32, {2, 1})});
  const std::vector<Op> ops = {[&](const Tensor& z) { return modrelu(z, bias); }, argand::abs, argand::sgn,
                               argand::angle, [](const Tensor& z) { return z / (z + 1); }};
  for_each_simd_target([&] {
    for (const Number rare : {Number(1e30, 1), Number(0, -1e-40), Number(inf, nan)}) {
      const Tensor mixed = stack({plain, make({rare}, cf32).expand(plain.shape())}, 1).reshape({-1, 1});
      for (const Op& op : ops) {
        const auto alone = value_and_gradient(op, plain);
        const auto together = value_and_gradient(op, mixed);
        for (int i = 0; i < 2; ++i) EXPECT_TRUE(equal(together[i].slice(0, 0, mixed.size(0), 2), alone[i]));
      }
    }
  });
}

TEST(Bandwidth, ExactDirectionsAndPowersAreExact) {
  const Tensor sizes = exp(170 * rand({4000}) - 85);
  const Tensor whole = arange(255, f32) + 1;
  for_each_simd_target([&] {
    EXPECT_TRUE(are_equal(sgn(complex(0, -sizes)), full({4000}, -1i, cf32)));
    EXPECT_TRUE(are_equal(modrelu(complex(3 * whole, 4 * whole).unsqueeze(0), -5 * whole), zeros({1, 255}, cf32)));
    EXPECT_TRUE(are_equal(pow(-whole, 3), -whole * whole * whole));
    EXPECT_TRUE(are_equal(pow(whole * whole, 1.5), whole * whole * whole));
    EXPECT_TRUE(are_equal(pow(sizes, 1), sizes));
    EXPECT_TRUE(holds(pow(make({0, 0, 0.5, 2, inf, 2}, f32), make({1e-30, -1e-30, inf, -149, -1, -3e38}, f32)),
                      {0, inf, 0, 0x1p-149, 0, 0}));
  });
}

TEST(Bandwidth, ACotangentIsOverwrittenOnlyIfNothingElseHoldsIt) {
  const Tensor x = make_leaf({-1, 2}, f32);
  const Tensor seed = make({3, 5}, f32);
  relu(x).backward(seed);
  EXPECT_TRUE(holds(seed, {3, 5}));
  // The sum hands one cotangent to both terms, and the quotient has two gradients of its shape.
  const Tensor a = make_leaf({-1, 2}, f32);
  const Tensor b = make_leaf({4, 8}, f32);
  ((a + relu(a) + a / b) * 2).backward(seed);
  EXPECT_TRUE(holds(a.grad(), {7.5, 21.25}));
  EXPECT_TRUE(holds(b.grad(), {0.375, -0.3125}));
  (a.detach().requires_grad_() / b * 2).backward(seed);
  EXPECT_TRUE(holds(b.grad(), {0.75, -0.625}));
}

}  // namespace
}  // namespace argand::testing
