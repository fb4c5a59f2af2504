#include <argand/tests/support/testing.hpp>

namespace argand::testing {
namespace {

using Sequence = RecurrentResult<Tensor>;

/// Runs a layer's definition a step at a time, on [L, N, features] in double precision.
template <class Layer>
Sequence by_definition(const Layer& layer, const Tensor& x, Tensor h) {
  std::map<std::string, Tensor> p;
  for (const auto& [name, value] : layer.named_parameters()) p[name] = value.to(promote_types(value.dtype(), f64));
  std::vector<Tensor> outputs;
  for (const Tensor& step : x.to(promote_types(x.dtype(), f64)).unbind()) {
    if constexpr (std::is_same_v<Layer, LRU>) {
      h = exp(-exp(p["nu_log"]) + 1i * exp(p["theta_log"])) * h + exp(p["gamma_log"]) * dense(step, p["B"]);
      outputs.push_back(dense(h, p["C"]) + p["D"] * step);
    } else {
      const Tensor a = -exp(p["log_A_real"]) + 1i * p["A_imag"];
      const Tensor pole = exp(a * exp(p["log_dt"]).unsqueeze(1));
      h = pole * h + (pole - 1) / a * step.unsqueeze(2);
      outputs.push_back(sum(p["C"] * h, 2) + p["D"] * step);
    }
  }
  const bool is_real = !is_complex(x.dtype()) && !is_complex(p["D"].dtype());
  return {is_real ? stack(outputs).real() : stack(outputs), h};
}

template <class Layer>
class StateSpace : public ::testing::Test {
 protected:
  void SetUp() override { manual_seed(1); }
  static Shape state_shape() { return std::is_same_v<Layer, LRU> ? Shape{2, 4} : Shape{2, 3, 4}; }
};
using StateSpaceLayers = ::testing::Types<LRU, S4D>;
TYPED_TEST_SUITE(StateSpace, StateSpaceLayers, );

TYPED_TEST(StateSpace, ValuesAndGradientsFollowTheDefinition) {
  struct Case {
    int64_t length;
    DType layer, input;
  };
  // S4D takes these by its recurrence, in one chunk, and in chunks of which the last is short.
  for (const Case& c : {Case{3, f64, f64}, Case{10, f64, cf64}, Case{9, cf64, f64}, Case{67, f64, f64}}) {
    SCOPED_TRACE(c.length);
    TypeParam layer(3, 4, {.dtype = c.layer});
    const TypeParam reference = layer.clone();
    layer.to(device());
    const auto run = [&](const TypeParam& model, const auto& forward) {
      std::vector<Tensor> leaves = model.parameters();
      leaves.push_back(placed_noise({c.length, 2, 3}, c.input, 1).to(model.device()).requires_grad_());
      leaves.push_back(placed_noise(this->state_shape(), cf64, 2).to(model.device()).requires_grad_());
      const Sequence result = forward(leaves.end()[-2], leaves.back());
      std::vector<Tensor> found = grad(norm(result.output + 1) + norm(result.state + 1), leaves);
      found.insert(found.end(), {result.output.detach(), result.state.detach()});
      return found;
    };
    const std::vector<Tensor> found = run(layer, layer);
    const std::vector<Tensor> expected =
        run(reference, [&](const Tensor& x, const Tensor& h) { return by_definition(reference, x, h); });
    for (std::size_t i = 0; i < found.size(); ++i) {
      ASSERT_EQ(found[i].dtype(), expected[i].dtype());
      EXPECT_LE(relative_error(found[i], placed(expected[i])), 1e-11) << i;
    }
  }
}

TYPED_TEST(StateSpace, EveryDtypeIsRoundedOnce) {
  for (const DType dtype : {f16, cbf16, cf32}) {
    const TypeParam layer(3, 4, {.batch_first = true, .device = device(), .dtype = dtype});
    TypeParam exact = layer.clone();
    exact.to(f64);
    const Tensor x = placed_noise({2, 130, 3}, dtype, 1);
    const auto [y, state] = layer(x, {});
    EXPECT_EQ(y.dtype(), dtype);
    EXPECT_EQ(state.dtype(), cf32);
    const double rounding = dtype == f16 ? 0x1p-11 : (dtype == cbf16 ? 0x1p-8 : 1e-5);
    EXPECT_LE(relative_error(y, exact(x)), rounding) << dtype;
  }
}

TYPED_TEST(StateSpace, AnyBlocksGiveTheWholeSignalsResult) {
  const TypeParam layer(2, 3, {.device = device()});
  const Tensor x = placed_noise({150, 2}, f32, 1);
  SignalStream stream(layer, x, {.time_dim = 0});
  std::vector<Tensor> streamed;
  std::vector<Tensor> continued;
  Tensor state;
  for (const Tensor& block : x.split({1, 0, 7, 70, 1, 9, 62})) {
    streamed.push_back(stream.process(block));
    const Sequence result = layer(block, state);
    continued.push_back(result.output);
    state = result.state;
  }
  EXPECT_EQ(stream.latency(), 0);
  EXPECT_LE(relative_error(cat(streamed), layer(x)), 1e-6);
  EXPECT_LE(relative_error(cat(continued), layer(x)), 1e-6);
}

TYPED_TEST(StateSpace, ABadSampleSpoilsOnlyWhatFollowsIt) {
  for (const auto& [dtype, bad] : {std::pair{f32, inf}, {cf32, nan}}) {
    const TypeParam layer(1, 3, {.device = device(), .dtype = dtype});
    const Tensor x = placed_noise({70, 1}, f32, 1);
    const Tensor calm = layer(x).slice(0, 0, 20);
    x[20].fill_(bad);
    const Tensor y = layer(x);
    EXPECT_TRUE(equal(y.slice(0, 0, 20), calm));
    EXPECT_FALSE(any(isfinite(is_complex(dtype) ? view_as_real(y) : y).slice(0, 20)).template item<bool>());
  }
}

TYPED_TEST(StateSpace, FollowsAutocastAndLoadsItsState) {
  const TypeParam layer(3, 4, {.device = device()});
  TypeParam other(3, 4, {.device = device()});
  other.load_state_dict(layer.state_dict());
  const Tensor x = placed_noise({5, 3}, f32, 1);
  const Tensor expected = layer(x).to(bf16);
  const Autocast autocast(bf16);
  EXPECT_TRUE(equal(other(x), expected));
}

TYPED_TEST(StateSpace, RefusesWhatDoesNotFit) {
  const TypeParam layer(3, 4);
  EXPECT_TRUE(mentions(to_string(layer), {"(3, 4)"}));
  EXPECT_TRUE(throws([] { TypeParam(3, 0); }, {"positive", "3 and 0"}));
  EXPECT_TRUE(throws([&] { layer(ones({5, 2, 4})); }, {"[L, N, 3]", "[5, 2, 4]"}));
  EXPECT_TRUE(throws([&] { layer(ones({5, 2, 3}), ones({4})); }, {"the state must be [2, ", "[4]"}));
  EXPECT_TRUE(throws([&] { SignalStream(layer, ones({5, 3})); }, {"cannot stream"}));
}

TEST(LRU, PolesStartOnTheRingEvenIn16Bits) {
  manual_seed(1);
  const LRU layer(1, 500, {.r_min = 0.9999, .r_max = 0.99999, .max_phase = 0.1, .dtype = bf16});
  const Tensor poles = layer.poles().detach();
  // A logarithm near -10 is rounded by up to 3% of the distance from the circle.
  EXPECT_NEAR(1 - abs(poles).min().item<double>(), 1e-4, 5e-6);
  EXPECT_NEAR(1 - abs(poles).max().item<double>(), 1e-5, 2e-6);
  EXPECT_GT(angle(poles).min().item<double>(), 0);
  EXPECT_NEAR(angle(poles).max().item<double>(), 0.1, 2e-3);
  const Tensor gamma = exp(layer.state_dict().at("gamma_log").to(f64));
  EXPECT_LE(relative_error(gamma, sqrt(1 - pow(abs(poles), 2))), 0.03);
  EXPECT_TRUE(throws([] { LRU(1, 1, {.r_min = 0.5, .r_max = 0.4}); }, {"LRU: ", "0.5 and 0.4"}));
}

TEST(S4D, TrainingHoldsNoStateForEachStep) {
  const S4D layer(2, 64);
  const Tensor x = randn({2048, 4, 2}).requires_grad_();
  const int64_t before = memory_stats().bytes_in_use;
  reset_peak_memory();
  sum(layer(x)).backward();
  EXPECT_LT(memory_stats().peak_bytes_in_use - before, x.numel() * 64 * element_size(cf32) / 2);
}

TEST(S4D, ModesStartEvenlySpaced) {
  const auto poles = [](DType dtype) { return S4D(1, 2, {.dt_min = 0.1, .dt_max = 0.1, .dtype = dtype}).poles(); };
  const auto mode = [](double n) { return std::exp(0.1 * Number(-0.5, std::numbers::pi * n)); };
  EXPECT_TRUE(holds(poles(f64), {mode(0), mode(1)}, 1e-14));
  EXPECT_TRUE(holds(poles(cf64), {mode(-1), mode(0)}, 1e-14));
  EXPECT_TRUE(throws([] { S4D(1, 1, {.dt_min = 0}); }, {"S4D: ", "0 and 0.1"}));
}

}  // namespace
}  // namespace argand::testing
