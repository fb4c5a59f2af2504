#include <argand/tests/support/testing.hpp>

namespace argand::testing {
namespace {

/// Biases start at 0 and the norms' weights at 1, which would hide a mix-up.
void perturb(const Module& layer) {
  const NoGrad no_grad;
  for (const Tensor& x : layer.parameters()) x.copy_(0.5 * randn(x.shape(), x.dtype(), device()));
}

TEST(RotaryEmbedding, KeepsItsAnglesAtPositionOneMillion) {
  constexpr int64_t offset = 1'000'003;
  const Tensor turned = rotary_embedding(ones({2, 3}, cf32, device()), {.offset = offset});
  Numbers expected;
  for (int64_t position = offset; position < offset + 2; ++position) {
    for (int j = 0; j < 3; ++j) expected.emplace_back(std::polar(1.0L, position * std::pow(10000.0L, -j / 3.0L)));
  }
  EXPECT_TRUE(holds(turned, expected, 1e-7));
}

TEST(RotaryEmbedding, MakesScoresDependOnDistancesAlone) {
  for (const DType dtype : {f64, cf64}) {
    const Tensor x = placed_noise({5, 4}, dtype, 1);
    const auto attend = [&](int64_t offset) {
      const Tensor turned = rotary_embedding(x, {.offset = offset});
      return scaled_dot_product_attention(turned, turned, x);
    };
    EXPECT_LT(relative_error(attend(70), attend(0)), 1e-13);
    EXPECT_GT(relative_error(scaled_dot_product_attention(x, x, x), attend(0)), 0.01);
  }
}

TEST(TransformerEncoderLayer, HasPyTorchsParameters) {
  std::vector<std::string> names;
  for (const auto& [name, x] : TransformerEncoderLayer(4, 2).named_parameters()) {
    names.push_back(name + to_string(x.shape()));
  }
  EXPECT_EQ(names, (std::vector<std::string>{"self_attn.in_proj_weight[12, 4]", "self_attn.in_proj_bias[12]",
                                             "self_attn.out_proj.weight[4, 4]", "self_attn.out_proj.bias[4]",
                                             "linear1.weight[2048, 4]", "linear1.bias[2048]", "linear2.weight[4, 2048]",
                                             "linear2.bias[4]", "norm1.weight[4]", "norm1.bias[4]", "norm2.weight[4]",
                                             "norm2.bias[4]"}));
  const TransformerEncoderLayer layer(4, 2, {.activation = "gelu", .norm_first = true, .bias = false, .rotary = true});
  EXPECT_EQ(layer.parameters().size(), 6);
  EXPECT_TRUE(mentions(to_string(layer), {"(4, 2, activation=gelu, norm_first=true)", "rotary=true"}));
}

TEST(TransformerEncoderLayer, IsItsFormulaWithRotaryHeads) {
  manual_seed(1);
  for (const bool norm_first : {false, true}) {
    const DType dtype = norm_first ? f64 : cf64;
    TransformerEncoderLayer::Options options{.dim_feedforward = 5,
                                             .activation = cardioid,
                                             .layer_norm_eps = 0.25,
                                             .norm_first = norm_first,
                                             .device = device(),
                                             .dtype = dtype,
                                             .rotary = true,
                                             .rotary_base = 9};
    if (norm_first) options.activation = "gelu";
    TransformerEncoderLayer layer(8, 2, options);
    perturb(layer);
    layer.eval();
    auto state = layer.state_dict();
    const Tensor src = randn({3, 2, 8}, dtype, device());
    const Tensor offsets = randn({3, 3}, f64, device());
    const Tensor padding = make({0, 1, 0, 0, 0, 1}, boolean, {2, 3});

    const auto linear = [&](const std::string& name, const Tensor& x) {
      return dense(x, state[name + "weight"], state[name + "bias"]);
    };
    const auto normalize = [&](const std::string& name, const Tensor& x) {
      return layer_norm(x, 8, {.weight = state[name + "weight"], .bias = state[name + "bias"], .eps = 0.25});
    };
    const auto attend = [&](const Tensor& x) {
      const Tensor heads = linear("self_attn.in_proj_", x).reshape({3, 2, 3, 2, 4}).permute({2, 1, 3, 0, 4});
      const Tensor y = scaled_dot_product_attention(
          rotary_embedding(heads[0], {.base = 9}), rotary_embedding(heads[1], {.base = 9}), heads[2],
          {.attn_mask = where(padding.reshape({2, 1, 1, 3}), -inf, offsets), .is_causal = true});
      return linear("self_attn.out_proj.", y.permute({2, 0, 1, 3}).reshape({3, 2, 8}));
    };
    const auto feed_forward = [&](const Tensor& x) {
      const Tensor hidden = linear("linear1.", x);
      return linear("linear2.", norm_first ? gelu(hidden) : cardioid(hidden));
    };
    const Tensor x = norm_first ? src + attend(normalize("norm1.", src)) : normalize("norm1.", src + attend(src));
    const Tensor y = norm_first ? x + feed_forward(normalize("norm2.", x)) : normalize("norm2.", x + feed_forward(x));
    EXPECT_LT(relative_error(layer.clone()(src, {offsets, padding, true}), y), 1e-14);
  }
}

TEST(TransformerEncoderLayer, TrainsInEveryDtype) {
  for (const DType dtype : floating_dtypes) {
    SCOPED_TRACE(to_string(dtype));
    manual_seed(2);
    TransformerEncoderLayer layer(4, 2, {.dim_feedforward = 6, .device = device(), .dtype = dtype, .rotary = true});
    TransformerEncoderLayer wide = layer.clone();
    wide.to(f64);
    const Tensor x = randn({5, 4}, dtype, device());
    manual_seed(3);
    const Tensor y = layer(x);
    manual_seed(3);
    const Tensor exact = wide(x.to(promote_types(dtype, f64)));
    y.backward(x);
    exact.backward(x);
    EXPECT_EQ(y.dtype(), dtype);
    const double tolerance = element_size(real_dtype(dtype)) == 2 ? 0.05 : 1e-5;
    EXPECT_LT(relative_error(y, exact), tolerance);
    EXPECT_LT(relative_error(layer.parameters()[0].grad(), wide.parameters()[0].grad()), 4 * tolerance);
    layer.eval();
    EXPECT_FALSE(equal(layer(x), y)) << "dropout acts only in training";
  }
}

TEST(TransformerEncoderLayer, DropsOtherWeightsInEachReplayOfAGraph) {
  if (device().is_cpu()) GTEST_SKIP() << "graphs are a GPU's";
  const Tensor x = placed_noise({5, 4}, cf32, 1);
  const MultiheadAttention attention(4, 2, {.dropout = 0.5, .device = device(), .dtype = cf32, .rotary = true});
  const TransformerEncoderLayer layer(4, 2, {.dim_feedforward = 4, .dropout = 0, .device = device(), .rotary = true});
  const auto step = [&](const std::vector<Tensor>& in) {
    const Tensor y = layer(attention(in[0]));
    return std::vector{y.detach(), grad(y, attention.parameters()[0], {.grad_outputs = x})[0]};
  };
  const auto course = [&](int max_graphs) {
    manual_seed(2);
    cuda::Graph graph(device(), step, {.warmup = 1, .max_graphs = max_graphs});
    std::vector<Tensor> results;
    for (int i = 0; i < 4; ++i) {
      for (const Tensor& result : graph({x})) results.push_back(result.clone());
    }
    EXPECT_EQ(graph.stats().replays, 2 * max_graphs) << graph.stats().obstacle;
    return results;
  };
  const std::vector<Tensor> eager = course(0);
  const std::vector<Tensor> replayed = course(1);
  for (std::size_t i = 0; i < eager.size(); ++i) EXPECT_LT(relative_error(replayed[i], eager[i]), 1e-5) << i;
  EXPECT_GT(relative_error(replayed[4], replayed[6]), 0.01);
}

TEST(TransformerEncoderLayer, NamesWhatIsWrong) {
  using Layer = TransformerEncoderLayer;
  EXPECT_TRUE(throws([] { Layer(6, 4); }, {"TransformerEncoderLayer: ", "6", "multiple", "4"}));
  EXPECT_TRUE(throws([] { Layer(6, 2, {.dim_feedforward = 0}); }, {"dim_feedforward", "positive"}));
  EXPECT_TRUE(throws([] { Layer(6, 2, {.activation = "tanh"}); }, {"TransformerEncoderLayer: ", "gelu", "tanh"}));
  EXPECT_TRUE(throws([] { Layer(6, 2, {.rotary = true}); }, {"TransformerEncoderLayer: ", "even", "3"}));
  EXPECT_TRUE(throws([] { Layer(6, 2)(ones({3, 5})); }, {"TransformerEncoderLayer: ", "6 features", "[3, 5]"}));
}

}  // namespace
}  // namespace argand::testing
