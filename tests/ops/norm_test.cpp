// What the conformance table's small, well-conditioned samples cannot show.
#include <argand/ops/norm.hpp>
#include <argand/tests/support/testing.hpp>

#include <numbers>

namespace argand::testing {
namespace {

using Norm = std::function<Tensor(const Tensor& x, const Tensor& weight)>;

Tensor whitened(const Tensor& z) { return batch_norm(z, {}, {}, {.training = true}); }

Tensor channels_last(const Tensor& x) { return x.transpose(1, -1).contiguous().transpose(1, -1); }

/// From other operations.
Tensor composed(const Tensor& x, const Dims& dims) {
  return (x - mean(x, dims, {true})) / sqrt(var(x, dims, {.correction = 0, .keepdim = true}) + 1e-5);
}

/// The value, and the gradients of x and the weight.
std::array<Tensor, 3> passes(const Norm& norm, const Tensor& x, const Tensor& weight, const Tensor& cotangent) {
  const Tensor input = x.detach().requires_grad_();
  const Tensor gain = weight.detach().requires_grad_();
  const Tensor y = norm(input, gain);
  y.backward(cotangent);
  return {y.detach(), input.grad(), gain.grad()};
}

struct LargeCase {
  Shape shape;
  int64_t channels;
  Norm fused, reference;
};

/// Each is cut into several tiles, or shares of a line, in both directions or with a remainder.
std::vector<LargeCase> large_cases() {
  const Norm batch = [](const Tensor& x, const Tensor& w) {
    return batch_norm(x, {}, {}, {.weight = w, .training = true, .whiten = false});
  };
  const Norm batch_reference = [](const Tensor& x, const Tensor& w) { return composed(x, {0, 2}) * w.unsqueeze(1); };
  const Norm group = [](const Tensor& x, const Tensor& w) { return group_norm(x, 2, {w}); };
  const Norm group_reference = [](const Tensor& x, const Tensor& w) {
    return composed(x.reshape({x.size(0), 2, -1}), 2).reshape(x.shape()) * w.unsqueeze(1);
  };
  const Norm layer = [](const Tensor& x, const Tensor& w) { return layer_norm(x, x.size(-1), {w}); };
  const Norm layer_reference = [](const Tensor& x, const Tensor& w) { return composed(x, -1) * w; };
  return {{{1, 3, 8219}, 3, batch, batch_reference}, {{3, 1030, 5}, 1030, batch, batch_reference},
          {{2, 6, 1301}, 6, group, group_reference}, {{2, 174, 37}, 174, group, group_reference},
          {{2, 8219}, 8219, layer, layer_reference}, {{531, 33}, 33, layer, layer_reference}};
}

TEST(Norms, LargeInputsMatchTheFormulaInBothOrders) {
  const Generator generator(1);
  for (const LargeCase& test : large_cases()) {
    for (const DType dtype : {f32, cf32}) {
      SCOPED_TRACE(to_string(test.shape) + " " + std::string(to_string(dtype)));
      const Tensor x = randn(test.shape, dtype, {}, generator) + 1;
      const Tensor weight = randn({test.channels}, dtype, {}, generator);
      const Tensor cotangent = randn(test.shape, dtype, {}, generator);
      const DType wide = promote_types(dtype, f64);
      const auto expected = passes(test.reference, x.to(wide), weight.to(wide), cotangent.to(wide));
      for (const Tensor& input : {x, channels_last(x)}) {
        for_each_simd_target([&] {
          const auto actual = passes(test.fused, placed(input), placed(weight), placed(cotangent));
          for (int i = 0; i < 3; ++i) EXPECT_LT(relative_error(actual[i], expected[i]), 1e-6) << "result " << i;
          EXPECT_EQ(actual[0].is_contiguous(), input.is_contiguous());
        });
      }
    }
  }
}

TEST(Norms, ResultsDoNotDependOnTheThreadCount) {
  if (!device().is_cpu()) GTEST_SKIP() << "only the CPU has a thread count";
  for (const LargeCase& test : large_cases()) {
    Shape shape = test.shape;
    shape[0] *= 4;
    const Tensor x = randn(shape, cf32);
    const Tensor weight = randn({test.channels}, cf32);
    for (const Tensor& input : {x, channels_last(x)}) {
      const auto with_threads = [&](int count) {
        const ThreadCount threads(count);
        return passes(test.fused, input, weight, x * x);
      };
      const auto alone = with_threads(1);
      const auto shared = with_threads(3);
      for (int i = 0; i < 3; ++i) EXPECT_EQ(max(abs(alone[i] - shared[i])).item<float>(), 0);
    }
  }
}

TEST(Norms, AResultThatOutgrowsTheCachesIsTheSame) {
  if (!device().is_cpu()) GTEST_SKIP() << "only the CPU stores past its caches";
  const Tensor rows = randn({8, 512}, cf32);
  const Tensor all = layer_norm(rows.expand({400, 8, 512}), 512);
  EXPECT_EQ(max(abs(all - layer_norm(rows, 512))).item<float>(), 0);
}

TEST(HardCases, WhiteningPerfectlyCorrelatedParts) {
  const Number unit = (1.0 + 1i) / std::numbers::sqrt2;
  for_each_simd_target([&] {
    for (const double size : {16.0, 17.3, 1e4, 1e15}) {
      const Number z = size * (1.0 + 1i);
      const Tensor x = make_leaf({z, -z, -z, z}, cf32, {4, 1});
      const Tensor y = whitened(x);
      EXPECT_TRUE(holds(y, {unit, -unit, -unit, unit}, 1e-6)) << size;
      y.backward(make({1, 1i, 2, -1}, cf32, {4, 1}));
      EXPECT_LT(norm(x.grad()).item<double>(), 1e3) << "at most the cotangent over the root of eps";
    }
  });
}

TEST(Norms, WhiteningLeavesUncorrelatedPartsOfUnitVariance) {
  const Generator generator(2);
  const Tensor a = randn({4, 2, 64}, f32, device(), generator);
  const Tensor y = whitened(complex(30 * a + 5, 20 * a + randn(a.shape(), f32, device(), generator)));
  EXPECT_TRUE(holds(mean(y.real() * y.real(), {0, 2}), {1, 1}, 1e-3));
  EXPECT_TRUE(holds(mean(y.imag() * y.imag(), {0, 2}), {1, 1}, 1e-3));
  EXPECT_LT(max(abs(mean(y.real() * y.imag(), {0, 2}))).item<double>(), 1e-3);
}

TEST(Norms, ALargeMeanCancelsNothing) {
  const Tensor x = placed(randn({3, 4, 50}, cf32, {}, Generator(3)) + Number(1e6, -3e5));
  const Tensor exact = x.to(cf64);
  for_each_simd_target([&] {
    for (const Tensor& input : {x, channels_last(x)}) {
      EXPECT_LT(relative_error(whitened(input), whitened(exact - Number(1e6, -3e5))), 1e-6);
      EXPECT_LT(relative_error(instance_norm(input), composed(exact, 2)), 1e-6);
      EXPECT_LT(relative_error(layer_norm(input.real(), {4, 50}), composed(exact.real(), {1, 2})), 1e-6);
    }
  });
}

TEST(Norms, ConstantInputGivesTheBias) {
  const Tensor x = full({3, 2, 7}, Number(1234.567, -0.1), cf32, device());
  const Tensor bias = make({1i, 2}, cf32);
  EXPECT_TRUE(equal(batch_norm(x, {}, {}, {.bias = bias, .training = true}), bias.unsqueeze(1).expand({3, 2, 7})));
  EXPECT_TRUE(holds(rms_norm(zeros({2}, f32, device()), 2), {0, 0}));
}

TEST(Norms, SixteenBitSquaresDoNotOverflow) {
  EXPECT_TRUE(holds(layer_norm(make({60000, -60000}, f16), 2), {1, -1}));
  EXPECT_TRUE(holds(rms_norm(make({60000, 60000i}, cf16), 2), {1, 1i}));
}

TEST(Norms, NanStaysInItsSet) {
  for_each_simd_target([] {
    for (const double bad : {nan, inf}) {
      const Tensor x = make({2, 4, bad, 1, 4, 2}, f32, {3, 2});
      const Numbers expected = {-1, 1, nan, nan, 1, -1};
      EXPECT_TRUE(holds(layer_norm(x, 2), expected, 1e-4));
      EXPECT_TRUE(holds(whitened(x.transpose(0, 1).contiguous()).transpose(0, 1), expected, 1e-4));
      EXPECT_TRUE(holds(whitened(x.transpose(0, 1).to(cf32)).real().transpose(0, 1), expected, 1e-4));
    }
  });
}

TEST(Norms, RunningStatisticsKeepElementsApart) {
  const Tensor x = make_leaf({inf, 3}, f32, {2, 1});
  const Tensor y = batch_norm(x, make({1}, f32), make({4}, f32), {.eps = 0});
  y.backward(make({1, 2}, f32, {2, 1}));
  EXPECT_TRUE(holds(y, {inf, 1}));
  EXPECT_TRUE(holds(x.grad(), {0.5, 1}));
}

TEST(Norms, RunningStatisticsOfAnyPrecisionAndStrideAreUpdated) {
  const Tensor both = make({0, 1, 0, 1}, f16, {2, 2});
  batch_norm(make({1, 0, 3, 8}, f32, {2, 2}), both.select(1, 0), both.select(1, 1),
             {.training = true, .momentum = 0.5});
  EXPECT_TRUE(holds(both, {1, 1.5, 2, 16.5}));
}

TEST(Norms, EachGradientIsTheSameAlone) {
  const std::array values = {randn({3, 4, 4}, cf32, device()), randn({4}, cf32, device()), randn({4}, cf32, device())};
  const std::array<std::function<Tensor(const std::array<Tensor, 3>&)>, 3> norms = {
      [](const auto& in) { return batch_norm(in[0], {}, {}, {in[1], in[2], true}); },
      [](const auto& in) { return group_norm(in[0], 2, {in[1], in[2]}); },
      [](const auto& in) { return layer_norm(in[0], 4, {in[1], in[2]}); }};
  for (const auto& call : norms) {
    const auto leaves_after = [&](int only) {
      std::array<Tensor, 3> leaves;
      for (int i = 0; i < 3; ++i) leaves[i] = values[i].detach().requires_grad_(only < 0 || only == i);
      call(leaves).backward(values[0] * values[0]);
      return leaves;
    };
    const auto together = leaves_after(-1);
    for (int i = 0; i < 3; ++i) EXPECT_TRUE(equal(leaves_after(i)[i].grad(), together[i].grad()));
  }
}

TEST(Norms, RmsNormsEpsIsThatOfTheArithmetic) {
  EXPECT_TRUE(holds(rms_norm(make({0x1p-12}, bf16), 1), {1 / std::sqrt(3.0)}, 4e-3));
  EXPECT_TRUE(holds(rms_norm(make({0x1p-26}, f64), 1), {1 / std::sqrt(2.0)}, 1e-15));
}

TEST(Norms, FollowAutocast) {
  const Tensor x = randn({2, 4, 4}, cf16, device());
  const Tensor weight = randn({4}, cf32, device()).requires_grad_();
  const Tensor wide = batch_norm(x, {}, {}, {.weight = weight, .training = true});
  EXPECT_EQ(wide.dtype(), cf32);
  const Autocast scope(f16);
  const Tensor narrow = batch_norm(x, {}, {}, {.weight = weight, .training = true});
  EXPECT_TRUE(equal(narrow, wide.to(cf16))) << "the weight is not rounded";
  narrow.backward(x);
  EXPECT_EQ(weight.grad().dtype(), cf32);
  EXPECT_EQ(instance_norm(x, {.weight = weight}).dtype(), cf16);
  EXPECT_EQ(group_norm(x, 2).dtype(), cf32);
  EXPECT_EQ(layer_norm(x.real(), 4).dtype(), f32);
  EXPECT_EQ(rms_norm(x, 4).dtype(), cf32);
}

TEST(Norms, AWiderWeightWidensTheArithmetic) {
  const Tensor x = randn({5, 9}, bf16, device()).requires_grad_();
  const Tensor weight = randn({9}, f64, device());
  const Tensor y = layer_norm(x, 9, {weight});
  EXPECT_TRUE(equal(y, layer_norm(x.to(f64), 9, {weight})));
  sum(y).backward();
  EXPECT_EQ(x.grad().dtype(), bf16);
}

}  // namespace
}  // namespace argand::testing
