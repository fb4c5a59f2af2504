// Second derivatives of products, attention, recurrences and norms, at the points that the conformance table lacks.
#include <argand/tensor/primitive.hpp>
#include <argand/tests/support/testing.hpp>

namespace argand::testing {
namespace {

using Tensors = std::vector<Tensor>;
using Function = std::function<Tensor(const Tensors&)>;

class ProductsSecondOrder : public ::testing::Test {
 protected:
  void SetUp() override { manual_seed(1); }
};

Tensor draw(const Shape& shape, DType dtype) { return placed(randn(shape, dtype)); }
Tensor inner(const Tensor& a, const Tensor& b) { return sum(conj(a) * b).real(); }

Tensors leaves_of(Tensors tensors) {
  for (Tensor& x : tensors) x = x.detach().requires_grad_();
  return tensors;
}

/// The gradients of the squared norm of all the gradients, as a gradient penalty needs them.
Tensors penalty_gradients(const Function& f, const Tensors& inputs, const Tensor& cotangent) {
  const Tensors leaves = leaves_of(inputs);
  Tensor penalty;
  for (const Tensor& g : grad(f(leaves), leaves, {.grad_outputs = cotangent, .create_graph = true})) {
    penalty = penalty.defined() ? penalty + inner(g, g) : inner(g, g);
  }
  return grad(penalty, leaves);
}

/// The Hessian of Re <cotangent, f(x)> times a direction.
Tensor hessian_times(const Function& f, const Tensor& x, const Tensor& cotangent, const Tensor& direction) {
  const Tensors leaves = leaves_of({x});
  return grad(grad(f(leaves), leaves, {.grad_outputs = cotangent, .create_graph = true}), leaves,
              {.grad_outputs = direction})[0];
}

/// Compares that with a central difference of the fused gradient.
double hessian_error(const Function& f, const Tensor& x) {
  const Tensor cotangent = draw(x.shape(), x.dtype());
  const Tensor direction = draw(x.shape(), x.dtype());
  const auto gradient_at = [&](double step) {
    const Tensors leaves = leaves_of({x + step * direction});
    return grad(f(leaves), leaves, {.grad_outputs = cotangent})[0];
  };
  return relative_error(hessian_times(f, x, cotangent, direction), (gradient_at(1e-6) - gradient_at(-1e-6)) / 2e-6);
}

Tensor whiten(const Tensors& in) { return batch_norm(in[0], {}, {}, {.training = true}); }

TEST_F(ProductsSecondOrder, AutocastKeepsThePathToWideOperands) {
  // Small integers are exact in f16, and so are these sums of their products.
  const Tensors inputs = {make({1, 0, -1, 2}, f32, {1, 1, 4}), make({1.0 + 1i, -1}, cf32, {1, 1, 2})};
  const auto products = [](const Tensors& in) { return dense(conv1d(in[0], in[1]), in[0][0].slice(1, 1)); };
  const auto narrowed = [&](const Tensors& in) {
    const Autocast scope(f16);
    Tensor y = products(in);
    EXPECT_EQ(y.dtype(), cf16);
    return y;
  };
  const Tensor cotangent = make({1i}, cf32, {1, 1, 1});
  const Tensors wanted = penalty_gradients(products, inputs, cotangent);
  const Tensors found = penalty_gradients(narrowed, inputs, cotangent);
  for (std::size_t i = 0; i < inputs.size(); ++i) EXPECT_TRUE(equal(found[i], wanted[i])) << i;
}

TEST_F(ProductsSecondOrder, WhiteningIsSmoothAtEqualAndAtVanishingVariances) {
  EXPECT_LT(hessian_error(whiten, make({1, 1i, -1, -1i}, cf64, {4, 1})), 1e-7);
  const auto regularised = [](const Tensors& in) { return batch_norm(in[0], {}, {}, {.training = true, .eps = 0.1}); };
  EXPECT_LT(hessian_error(regularised, make({1, 2, -1, 0, 5}, cf64, {5, 1})), 1e-7);
  EXPECT_LT(hessian_error(regularised, make({1.0 + 1i, 2.0 + 2i, 0, -3.0 - 3i}, cf64, {4, 1})), 1e-7);
}

TEST_F(ProductsSecondOrder, NormsKeepTheirRange) {
  const auto exact_whiten = [](const Tensors& in) { return batch_norm(in[0], {}, {}, {.training = true, .eps = 0}); };
  const auto layer = [](const Tensors& in) { return layer_norm(in[0], 6, {.eps = 0}); };
  const auto rms = [](const Tensors& in) { return rms_norm(in[0], 6, {.eps = 0}); };
  for (const Function& f : std::vector<Function>{exact_whiten, layer, rms}) {
    const Tensor x = draw({12, 6}, cf32);
    const Tensor cotangent = draw({12, 6}, cf32);
    const Tensor direction = draw({12, 6}, cf32);
    const Tensor wanted = hessian_times(f, x.to(cf64), cotangent.to(cf64), direction.to(cf64));
    // The squares of these values overflow or underflow.
    for (const double size : {0x1p80, 0x1p-80}) {
      EXPECT_LT(relative_error(hessian_times(f, x * size, cotangent * size, direction * size), wanted), 1e-5) << size;
    }
  }
}

TEST_F(ProductsSecondOrder, NormsTakeEveryMemoryOrder) {
  const Tensor per_channel = draw({4}, cf64);
  const Tensor per_feature = draw({3, 5}, cf64);
  const std::vector<Function> norms = {
      whiten, [&](const Tensors& in) { return group_norm(in[0], 2, {.weight = per_channel}); },
      [&](const Tensors& in) { return layer_norm(in[0], {3, 5}, {.weight = per_feature}); }};
  const Tensor x = draw({2, 4, 3, 5}, cf64);
  for (const Function& f : norms) {
    for (const auto& [a, b] : {std::pair(0, 1), {1, 3}, {2, 3}, {0, 3}}) {
      EXPECT_LT(hessian_error(f, x.transpose(a, b).contiguous().transpose(a, b)), 1e-7) << a << b;
    }
  }
}

TEST_F(ProductsSecondOrder, ANormsWeightMayComeFromItsInput) {
  EXPECT_LT(hessian_error([](const Tensors& in) { return layer_norm(in[0], 5, {.weight = in[0], .bias = in[0]}); },
                          draw({5}, cf64)),
            1e-7);
  EXPECT_LT(hessian_error([](const Tensors& in) { return group_norm(in[0], 2, {.weight = sum(in[0], {0, 2})}); },
                          draw({3, 4, 2}, f64)),
            1e-7);
}

TEST_F(ProductsSecondOrder, RunningStatisticsChangeOnce) {
  const Tensor x = make({1, 2, 6}, f64, {3, 1});
  for (const bool checkpointed : {false, true}) {
    const Tensor mean = make({0}, f64);
    const Tensor var = make({1}, f64);
    const Function f = [=](const Tensors& in) {
      return batch_norm(in[0], mean, var, {.training = true, .momentum = 0.5});
    };
    penalty_gradients([&](const Tensors& in) { return checkpointed ? checkpoint(f, in) : f(in); }, {x}, x * x);
    EXPECT_TRUE(holds(mean, {1.5}, 1e-15));
    EXPECT_TRUE(holds(var, {4}, 1e-15));
  }
}

TEST_F(ProductsSecondOrder, EvaluationUsesTheStatisticsOfItsForwardPass) {
  const Tensors inputs = {draw({4, 1}, cf64), draw({1, 2, 2}, f64)};
  const Tensor cotangent = draw({4, 1}, cf64);
  const auto evaluated = [&](bool trains_next) {
    const auto f = [&](const Tensors& in) {
      const Tensor mean = make({1i}, cf64);
      const Tensor var = make({2, 1, 1, 3}, f64, {1, 2, 2});
      Tensor y = batch_norm(in[0], mean, var, {.weight = in[1]});
      if (trains_next) batch_norm(in[0], mean, var, {.training = true});
      return y;
    };
    return penalty_gradients(f, inputs, cotangent);
  };
  for (const int i : {0, 1}) EXPECT_TRUE(equal(evaluated(true)[i], evaluated(false)[i])) << i;
}

TEST_F(ProductsSecondOrder, HiddenKeysHaveNoEffectEvenIfTheyAreNotFinite) {
  for (const DType dtype : {f64, cf64}) {
    const Tensors inputs = {draw({2, 3}, dtype), draw({3, 3}, dtype), draw({3, 2}, dtype)};
    const Tensor cotangent = draw({2, 2}, dtype);
    // With two queries, the causal mask hides the third key from both.
    const auto attend = [](const Tensors& in) {
      return scaled_dot_product_attention(in[0], in[1], in[2], {.is_causal = true});
    };
    const Tensors wanted = penalty_gradients(attend, inputs, cotangent);
    for (const double bad : {inf, nan}) {
      inputs[1][2].fill_(bad);
      inputs[2][2].fill_(bad);
      const Tensors found = penalty_gradients(attend, inputs, cotangent);
      for (std::size_t i = 0; i < inputs.size(); ++i) EXPECT_LT(relative_error(found[i], wanted[i]), 1e-13) << i;
    }
  }
}

/// Counts the elements that primitives write or view.
struct ElementCount : detail::Tracer {
  void note(const std::shared_ptr<detail::Primitive>& /*primitive*/, const detail::Inputs& /*inputs*/,
            std::span<const Tensor> results) override {
    for (const Tensor& result : results) elements += result.numel();
  }
  int64_t elements = 0;
};

TEST_F(ProductsSecondOrder, ARecurrenceCostsInProportionToItsLength) {
  const auto run = [](const Tensors& in) { return lstm(in[0], {}, {{in[1], in[2]}}).output; };
  const auto cost = [&](int64_t length) {
    const Tensors inputs = {draw({length, 1}, f32), draw({8, 1}, f32), draw({8, 2}, f32)};
    ElementCount count;
    penalty_gradients(run, inputs, draw({length, 2}, f32));
    return count.elements;
  };
  EXPECT_EQ(cost(9) - cost(6), cost(6) - cost(3));
}

TEST_F(ProductsSecondOrder, AnEmptySequenceLeavesTheStateAsItIs) {
  const Tensor state = draw({1, 2}, f64);
  const auto squared_state = [](const Tensors& in) {
    const Tensor last = gru(draw({0, 1}, f64), in[0], {{draw({6, 1}, f64), draw({6, 2}, f64)}}).state;
    return last * last;
  };
  EXPECT_TRUE(equal(hessian_times(squared_state, state, ones_like(state), state), 2 * state));
}

}  // namespace
}  // namespace argand::testing
