// Attention beyond one tile of scores: its values, its memory, and its independence of the threads.
#include <argand/kernels/cuda/runtime/workspace.hpp>
#include <argand/tests/support/testing.hpp>

namespace argand::testing {
namespace {

using Operands = std::vector<Tensor>;

/// While it lives, a GPU takes the smallest blocks of queries.
class SmallQueryBlocks {
 public:
  SmallQueryBlocks() = default;
  SmallQueryBlocks(const SmallQueryBlocks&) = delete;
  SmallQueryBlocks& operator=(const SmallQueryBlocks&) = delete;
  ~SmallQueryBlocks() { kernels::cuda::piece_bytes = outer_; }

 private:
  int64_t outer_ = kernels::cuda::piece_bytes.exchange(1);
};

/// The operands are a query, a key, a value and perhaps a mask.
Tensor attend_to(const Operands& in, AttentionOptions options) {
  if (in.size() > 3) options.attn_mask = in[3];
  options.generator = Generator(7);
  return scaled_dot_product_attention(in[0], in[1], in[2], options);
}

/// Unlike normal numbers, uniform ones have the same bits on every instruction set.
Tensor cotangent_of(const Tensor& y) {
  return (rand(y.shape(), is_complex(y.dtype()) ? cf32 : f32, {}, Generator(8)) - 0.5).to(y.dtype()).to(y.device());
}

/// The result, then the gradient of each floating operand.
Operands value_and_gradients(const std::function<Tensor(const Operands&)>& attend, Operands in, bool recorded = false) {
  Operands leaves;
  for (Tensor& x : in) {
    if (x.dtype() != boolean) leaves.push_back(x = x.detach().requires_grad_());
  }
  const Tensor y = attend(in);
  Operands results = grad(y, leaves, {.grad_outputs = cotangent_of(y), .create_graph = recorded});
  results.insert(results.begin(), y);
  return results;
}

/// The definition, in double precision on the CPU.
Operands defined_results(Operands in, bool is_causal) {
  for (Tensor& x : in) x = x.dtype() == boolean ? x.to(Device()) : x.to(Device()).to(promote_types(x.dtype(), f64));
  return value_and_gradients(
      [&](const Operands& x) {
        Tensor scores = matmul(x[0], conj(x[1]).transpose(-2, -1)).real() / std::sqrt(x[0].size(-1));
        if (x.size() > 3) scores = x[3].dtype() == boolean ? where(x[3], scores, -inf) : scores + x[3];
        if (is_causal) scores = where(arange(scores.size(-1)) <= arange(scores.size(-2)).unsqueeze(1), scores, -inf);
        return matmul(softmax(scores, -1), x[2]);
      },
      in);
}

void expect_near(const Operands& actual, const Operands& expected, double tolerance) {
  for (std::size_t i = 0; i < actual.size(); ++i) {
    EXPECT_LT(relative_error(actual[i].to(Device()), expected[i].to(Device())), tolerance) << "result " << i;
  }
}

/// The simulated GPU is slow, and its blocks can be made small.
int64_t sized(int64_t on_cpu, int64_t on_gpu) { return device().is_cpu() ? on_cpu : on_gpu; }

TEST(AttentionTiles, GiveTheDefinitionUnderEveryKindOfMask) {
  const SmallQueryBlocks blocks;
  const int64_t queries = sized(139, 23);
  const int64_t keys = sized(263, 27);
  const Tensor left_padding = placed(arange(keys) >= keys / 2);
  const std::vector<std::pair<Tensor, bool>> cases = {{{}, false},
                                                      {{}, true},
                                                      {left_padding, false},
                                                      {placed_noise({2, 1, queries, keys}, f32, 4) > -1, false},
                                                      {placed_noise({queries, keys}, f32, 5), true},
                                                      {placed_noise({2, keys, queries}, f32, 5).transpose(1, 2), false},
                                                      {placed_noise({2, 1, 1, keys}, f32, 6), false}};
  for (std::size_t i = 0; i < cases.size(); ++i) {
    const bool is_causal = cases[i].second;
    const DType dtype = i % 2 == 0 ? cf32 : f64;
    SCOPED_TRACE(::testing::Message() << "case " << i);
    Operands in = {placed_noise({2, queries, 2, 3}, dtype, 1).transpose(1, 2), placed_noise({2, 1, keys, 3}, dtype, 2),
                   placed_noise({keys, 2, 2}, dtype, 3).transpose(0, 1)};
    if (const Tensor& mask = cases[i].first; mask.defined()) {
      in.push_back(mask.dtype() == boolean ? mask : mask.to(real_dtype(dtype)));
    }
    const Operands expected = defined_results(in, is_causal);
    for_each_simd_target([&] {
      const auto attend = [&](const Operands& x) { return attend_to(x, {.is_causal = is_causal}); };
      expect_near(value_and_gradients(attend, in), expected, dtype == f64 ? 4e-15 : 2e-6);
    });
  }
}

TEST(AttentionTiles, TakeAnyNumberOfQueriesAndFeatures) {
  for (const auto& [queries, features] : {std::array<int64_t, 2>{1, 150}, {2, 37}, {3, 16}, {sized(70, 9), 128}}) {
    SCOPED_TRACE(::testing::Message() << queries << " queries of " << features);
    const int64_t keys = sized(131, 5);
    const Operands in = {placed_noise({queries, features}, f32, 1), placed_noise({keys, features}, f32, 2),
                         placed_noise({keys, features + queries % 2}, f32, 3)};
    const Operands expected = defined_results(in, false);
    for_each_simd_target([&] {
      expect_near(value_and_gradients([](const Operands& x) { return attend_to(x, {}); }, in), expected, 2e-6);
    });
  }
}

TEST(AttentionTiles, GiveTheSameGradientsFromWeightsThatWereKept) {
  // There are fewer keys than features, and the first queries see none.
  const int64_t queries = sized(133, 9);
  const Tensor mask = placed(arange(queries) >= queries / 2).unsqueeze(1);
  const Operands in = {placed_noise({2, queries, 20}, f64, 1), placed_noise({2, 11, 20}, f64, 2),
                       placed_noise({2, 11, 5}, f64, 3), mask};
  const auto attend = [](const Operands& x) { return attend_to(x, {.dropout_p = 0.3, .is_causal = true}); };
  expect_near(value_and_gradients(attend, in), value_and_gradients(attend, in, /*recorded=*/true), 1e-14);
}

TEST(AttentionTiles, AgreeWithThePlainProductsThatTakeALargeBatchOfTinyOnes) {
  const Operands all = {placed_noise({16, 3, 2}, cf64, 1), placed_noise({16, 4, 2}, cf64, 2),
                        placed_noise({16, 4, 1}, f64, 3), placed_noise({16, 1, 4}, f64, 4)};
  Operands first;
  for (const Tensor& x : all) first.push_back(x.slice(0, 0, 2));
  const auto attend = [](const Operands& x) {
    return attend_to(x, {.dropout_p = 0.3, .is_causal = true}).slice(0, 0, 2);
  };
  Operands results = value_and_gradients(attend, all);
  for (Tensor& x : results) x = x.slice(0, 0, 2);
  expect_near(results, value_and_gradients(attend, first), 1e-14);
}

TEST(AttentionTiles, DropTheSameWeightsInEveryPass) {
  const SmallQueryBlocks blocks;
  const int64_t length = sized(133, 13);
  const Operands in = {placed_noise({2, length, 2}, f64, 1), placed_noise({2, length, 2}, f64, 2),
                       placed_noise({2, length, 3}, f64, 3), placed_noise({length, length}, f64, 4)};
  const auto attend = [](const Operands& x) { return attend_to(x, {.dropout_p = 0.3}); };
  const Operands fused = value_and_gradients(attend, in);
  expect_near(fused, value_and_gradients(attend, in, /*recorded=*/true), 1e-14);
  // The result is linear in the values, so this holds only if both passes have the same weights.
  EXPECT_NEAR(sum(fused[0] * cotangent_of(fused[0])).item<double>(), sum(fused[3] * in[2]).item<double>(), 1e-12);

  const Tensor zero = zeros({32, 1}, f32, device());
  const Tensor weights = attend({zero, zero, placed(eye(32))});
  EXPECT_NEAR(sum(weights == 0).item<double>(), 0.3 * 1024, 60);
  EXPECT_NEAR(max(weights).item<double>(), 1 / 0.7 / 32, 1e-8);
  EXPECT_TRUE(equal(attend_to({zero, zero, zero + 1}, {.dropout_p = 1}), zero));
}

TEST(AttentionTiles, GiveTheSameBitsOnAnyNumberOfThreads) {
  if (!device().is_cpu()) GTEST_SKIP() << "the threads are the CPU's";
  for (const Shape& mask : {Shape{270, 390}, Shape{390}}) {
    const Operands in = {placed_noise({2, 270, 4}, f32, 1), placed_noise({390, 4}, f32, 2),
                         placed_noise({390, 3}, f32, 3), placed_noise(mask, f32, 4)};
    const auto on_threads = [&](int count) {
      const ThreadCount threads(count);
      const AttentionOptions options{.dropout_p = 0.1, .is_causal = mask.size() == 1};
      return value_and_gradients([&](const Operands& x) { return attend_to(x, options); }, in);
    };
    const Operands alone = on_threads(1);
    const Operands shared = on_threads(3);
    for (std::size_t i = 0; i < alone.size(); ++i) EXPECT_TRUE(equal(shared[i], alone[i])) << "result " << i;
  }
}

TEST(AttentionTiles, LeaveOutWhatIsHiddenInAnyTile) {
  const SmallQueryBlocks blocks;
  const int64_t length = sized(150, 21);
  const Tensor is_seen = placed(rand({length}, f32, {}, Generator(1)) < where(arange(length) == 0, 1.0, 0.7));
  const Tensor x = placed_noise({length, 9}, f32, 2);
  for (const int64_t queries : {int64_t{1}, length}) {
    const auto results = [&](const Tensor& keys) {
      // The hidden positions are queries too, but without a cotangent.
      const auto attend = [&](const Operands& in) {
        return where(is_seen.slice(0, 0, queries).unsqueeze(1), attend_to(in, {}), 0);
      };
      return value_and_gradients(attend, {keys.slice(0, 0, queries), keys, keys, is_seen});
    };
    const Operands clean = results(x);
    const Operands spoilt = results(where(is_seen.unsqueeze(1), x, nan));
    for (std::size_t i = 0; i < clean.size(); ++i) {
      EXPECT_LT(norm(clean[i]).item<double>(), inf);
      EXPECT_TRUE(equal(spoilt[i], clean[i])) << queries << " queries, result " << i;
    }
  }
}

TEST(AttentionTiles, KeepHugeValuesAndOffsetsInRange) {
  const int64_t keys = sized(300, 12);
  const Tensor query = zeros({2, 1}, f32, device());
  const Tensor key = zeros({keys, 1}, f32, device());
  EXPECT_TRUE(holds(attend_to({query, key, key + 3e38}, {}), {3e38, 3e38}, 1e-5));

  // A mask of large negative numbers leaves weights of 0, or equal ones if it covers all keys.
  const Tensor is_padding = placed(arange(keys) < keys - 2);
  const Tensor value = where(is_padding.unsqueeze(1), nan, key + 5);
  EXPECT_TRUE(holds(attend_to({query, key, value, where(is_padding, -1e9, 0)}, {}), {5, 5}));
  const auto attend = [](const Operands& x) { return attend_to(x, {}); };
  const Operands masked = value_and_gradients(attend, {query, key, key, full({1}, -3e38, f32, device())});
  EXPECT_TRUE(equal(masked[3], value_and_gradients(attend, {query, key, key})[3]));
  EXPECT_TRUE(holds(masked[4], {0}));
}

TEST(AttentionTiles, GiveNoGradientToScoresThatSaturateTheSoftmax) {
  const int64_t keys = sized(130, 4);
  // Every query gives all its weight to the last key.
  const Tensor key = placed(arange(keys, f32)).unsqueeze(1) * 1e6;
  for_each_simd_target([&] {
    for (const int64_t features : {9, 150}) {
      const Operands in = {ones({sized(65, 2), 1}, f32, device()), key, placed_noise({keys, features}, f32, 1)};
      const Operands results = value_and_gradients([](const Operands& x) { return attend_to(x, {}); }, in);
      for (const int i : {1, 2}) EXPECT_TRUE(equal(results[i], zeros_like(results[i])));
    }
  });
}

TEST(AttentionTiles, TenTimesTheLengthTakesAtMostTwelveTimesTheMemory) {
  const SmallQueryBlocks blocks;
  const ThreadCount threads(1);
  const TransformerEncoderLayer layer(
      4, 1, {.dim_feedforward = 4, .batch_first = true, .device = device(), .dtype = cf32, .rotary = true});
  const std::vector<std::function<Tensor(const Tensor&)>> attentions = {
      [](const Tensor& x) { return attend_to({x, x, x}, {}); },
      [](const Tensor& x) {
        return attend_to({x, x, x, x.real()[0].select(1, 0)}, {.dropout_p = 0.1, .is_causal = true});
      },
      [&](const Tensor& x) {
        return layer(x, {.src_key_padding_mask = x.real().select(2, 0) > 1, .is_causal = true});
      }};
  for (const auto& attend : attentions) {
    const auto peak_bytes = [&](int64_t length) {
      const Tensor x = placed_noise({1, length, 4}, cf32, 1).requires_grad_();
      reset_peak_memory(device());
      const int64_t before = memory_stats(device()).bytes_in_use;
      attend(x).backward(x);
      return memory_stats(device()).peak_bytes_in_use - before;
    };
    const int64_t length = sized(128, 16);
    EXPECT_LE(peak_bytes(10 * length), 12 * peak_bytes(length));
  }
}

}  // namespace
}  // namespace argand::testing
