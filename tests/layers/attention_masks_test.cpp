// What a mask hides has no effect, whatever it holds.
#include <argand/tests/support/testing.hpp>

namespace argand::testing {
namespace {

using Tensors = std::vector<Tensor>;

constexpr int64_t length = 5;
/// The positions from here on are hidden from those before.
constexpr int64_t seen = 3;

Tensor with_hidden(const Tensor& x, double garbage) {
  Tensor copy = x.clone();
  copy.slice(-2, seen).fill_(garbage);
  return copy;
}

/// The first `rows` of the result, then the gradients of their norm by the inputs and the parameters.
Tensors passes(const std::function<Tensor(const Tensors&)>& attend, Tensors inputs, int64_t rows,
               const Tensors& parameters = {}) {
  for (Tensor& input : inputs) input = input.detach().requires_grad_();
  for (const Tensor& parameter : parameters) parameter.set_grad({});
  const Tensor y = attend(inputs).slice(-2, 0, rows);
  norm(y).backward();
  Tensors results = {y.detach()};
  for (const Tensor& input : inputs) results.push_back(input.grad());
  for (const Tensor& parameter : parameters) results.push_back(parameter.grad());
  return results;
}

void expect_same(const Tensors& actual, const Tensors& expected) {
  for (std::size_t i = 0; i < actual.size(); ++i) {
    EXPECT_LT(norm(expected[i]).item<double>(), inf) << "result " << i;
    EXPECT_TRUE(equal(actual[i], expected[i])) << "result " << i;
  }
}

TEST(AttentionMasks, MaskedKeysAndValuesHaveNoEffect) {
  for (const DType dtype : {f16, f32, cf32, f64}) {
    const Tensors clean = {placed_noise({2, 4, 3}, dtype, 1), placed_noise({2, length, 3}, dtype, 2),
                           placed_noise({length, 2}, dtype, 3)};
    for (const Tensor& mask : {make({1, 1, 1, 0, 0}, boolean), make({0, -1, 2, -inf, -inf}, f32)}) {
      const auto attend = [&](const Tensors& in) {
        return scaled_dot_product_attention(in[0], in[1], in[2], {mask, 0.25, false, {}, Generator(4)});
      };
      const Tensors expected = passes(attend, clean, 4);
      for (const double garbage : {nan, inf, -3e38}) {
        SCOPED_TRACE(::testing::Message() << dtype << " with " << garbage);
        expect_same(passes(attend, {clean[0], with_hidden(clean[1], garbage), with_hidden(clean[2], garbage)}, 4),
                    expected);
      }
    }
  }
}

TEST(AttentionMasks, TheFutureHasNoEffectOnThePast) {
  const auto attend = [](const Tensors& in) {
    return scaled_dot_product_attention(in[0], in[1], in[2], {.is_causal = true});
  };
  for (const DType dtype : {bf16, f32, cf64}) {
    const Tensors clean = {placed_noise({length, 3}, dtype, 1), placed_noise({length, 3}, dtype, 2),
                           placed_noise({length, 2}, dtype, 3)};
    const Tensors expected = passes(attend, clean, seen);
    for (const double garbage : {nan, -inf, 3e38}) {
      for (int which = 0; which < 3; ++which) {
        SCOPED_TRACE(::testing::Message() << dtype << " with " << garbage << " in operand " << which);
        Tensors inputs = clean;
        inputs[which] = with_hidden(clean[which], garbage);
        expect_same(passes(attend, inputs, seen), expected);
      }
    }
  }
}

TEST(AttentionMasks, WhatIsSeenStillGivesNan) {
  const auto attend = [](const Tensors& in) {
    return scaled_dot_product_attention(in[0], in[1], in[2], {.is_causal = true});
  };
  for (int which = 0; which < 3; ++which) {
    Tensors inputs(3, ones({length, 1}, f32, device()));
    inputs[which] = with_hidden(inputs[which], nan);
    const Tensors results = passes(attend, inputs, length);
    EXPECT_TRUE(holds(results[0], {1, 1, 1, nan, nan}, 1e-6)) << which;
    for (int i = 1; i <= 3; ++i) EXPECT_TRUE(holds(results[i][-1], {nan})) << which << " " << i;
  }
}

TEST(AttentionMasks, HiddenPositionsLeaveTheLayersParametersAlone) {
  manual_seed(1);
  const Tensor padding = make({0, 0, 0, 1, 1}, boolean).expand({2, length});
  const Tensor columns = make({0, 0, 0, -inf, -inf}, f32).expand({length, length});
  using Options = MultiheadAttention::ForwardOptions;
  for (const DType dtype : {f32, cf16}) {
    const MultiheadAttention layer(4, 2, {.batch_first = true, .device = device(), .dtype = dtype});
    const Tensor x = placed_noise({2, length, 4}, dtype, 5);
    for (const Options& options : {Options{padding}, Options{.attn_mask = columns}, Options{.is_causal = true},
                                   Options{padding, /*need_weights=*/false, columns < 0}}) {
      const auto attend = [&](const Tensors& in) {
        const auto [output, weights] = layer(in[0], in[0], in[0], options);
        return options.need_weights ? cat({output, weights}, -1) : output;
      };
      const Tensors expected = passes(attend, {x}, seen, layer.parameters());
      for (const double garbage : {nan, inf}) {
        SCOPED_TRACE(::testing::Message() << dtype << " with " << garbage);
        expect_same(passes(attend, {with_hidden(x, garbage)}, seen, layer.parameters()), expected);
      }
      for (const Tensor& result : passes(attend, {with_hidden(x, nan)}, length, layer.parameters())) {
        EXPECT_TRUE(holds(norm(result), {nan})) << "a loss that uses those positions is not finite";
      }
    }
  }
}

}  // namespace
}  // namespace argand::testing
