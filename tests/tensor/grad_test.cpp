// `grad`, and gradients that are differentiated again. The conformance table has those of each operation.
#include <argand/tests/support/testing.hpp>

namespace argand::testing {
namespace {

Tensor slope(const Tensor& y, const Tensor& x) { return grad(y.sum(), {x}, {.create_graph = true})[0]; }

TEST(Grad, AWaveSolvesItsEquation) {
  const Tensor t = linspace(0, 1, 8, f64, device()).requires_grad_();
  const Tensor u = exp(std::complex(0.0, 2.0) * t).real();
  const Tensor du = grad(u.sum(), {t}, {.create_graph = true})[0];
  const Tensor d2u = grad(du.sum(), {t})[0];
  EXPECT_LT((d2u + 4 * u).abs().max().item<double>(), 1e-14);
  EXPECT_FALSE(d2u.requires_grad());
  EXPECT_FALSE(t.grad().defined());
}

TEST(Grad, GoesToAnyOrderAndEndsInZeros) {
  const Tensor x = make_leaf({0, 2}, f32);
  Tensor y = x * x * x;
  for (const Numbers& expected : {Numbers{0, 12}, {0, 12}, {6, 6}, {0, 0}, {0, 0}}) {
    y = slope(y, x);
    EXPECT_TRUE(holds(y, expected));
  }
}

TEST(Grad, AddsOutputsAndTakesInputsThatAreNoLeaves) {
  const Tensor x = make_leaf({1, 2}, f32);
  const Tensor h = 3 * x;
  const std::vector<Tensor> found = grad({h * h, h.sum()}, {h, x, h}, {.grad_outputs = {make({1, 10}, f32), Tensor()}});
  EXPECT_TRUE(holds(found[0], {7, 121}));
  EXPECT_TRUE(holds(found[1], {21, 363}));
  found[0].fill_(0);
  EXPECT_TRUE(holds(found[2], {7, 121}));
}

TEST(Grad, GivesEachInputsDtypeInMemoryOfItsOwn) {
  const Tensor a = make_leaf({1, 2}, bf16);
  const Tensor b = make_leaf({1, 2}, cf32);
  const Tensor cotangent = make({3.0 + 1i, 4}, cf32);
  const std::vector<Tensor> found = grad(a + b, {a, b}, {.grad_outputs = cotangent});
  cotangent.fill_(0);
  EXPECT_TRUE(equal(found[0], make({3, 4}, bf16)));
  EXPECT_TRUE(equal(found[1], make({3.0 + 1i, 4}, cf32)));
  EXPECT_TRUE(holds(grad(a, a, {.grad_outputs = ones_like(a)})[0], {1, 1}));
}

TEST(Grad, RoundsOnceWhereOneOutputLeadsToOthers) {
  const Tensor x = make_leaf({1}, bf16);
  const Tensor h = x.clone();
  // 257 is no bf16, but 258 is.
  const Tensor found = grad({h, h.clone(), h.clone()}, x, {.grad_outputs = {make({256}, bf16), {}, {}}})[0];
  EXPECT_TRUE(holds(found, {258}));
}

TEST(Grad, RunsOnlyWhatLeadsToItsInputs) {
  const Tensor x = make_leaf({1}, f32);
  const Tensor w = make_leaf({2}, f32);
  bool ran = false;
  const Tensor side = record_op("side", w.detach(), {w}, {}, [&](const Backward& back) {
    ran = true;
    return Gradients{back.grad()};
  });
  const Tensor y = record_op("both", x.detach(), {x, side}, {}, [](const Backward& back) {
    EXPECT_FALSE(back.needs(1));
    return Gradients{back.grad(), back.grad()};
  });
  EXPECT_TRUE(holds(grad(y, x)[0], {1}));
  EXPECT_FALSE(ran);
}

TEST(Grad, APenaltyOnTheInputsGradientReachesTheWeights) {
  const Tensor w = make_leaf({1.0 + 2i, -3}, cf32);
  const Tensor x = make_leaf({1i, 2}, cf32);
  const Tensor dx = slope((w * x).real(), x);
  (dx * dx.conj()).real().sum().backward();
  EXPECT_TRUE(holds(w.grad(), {2.0 + 4i, -6}));
  EXPECT_FALSE(w.grad().requires_grad());
}

TEST(Grad, KeepsTheGraphOnlyIfItIsAskedOrRecords) {
  const Tensor x = make_leaf({3}, f32);
  const Tensor y = x * x;
  grad(y, x, {.create_graph = true});
  grad(y, x, {.retain_graph = true});
  grad(y, x);
  EXPECT_TRUE(throws<GradientError>([&] { grad(y, x); }, {"mul: ", "retain_graph"}));
}

TEST(Grad, NoticesAnOverwrittenTensorInTheSecondPass) {
  const Tensor x = make_leaf({3}, f32);
  const Tensor factor = make({2}, f32);
  const Tensor dy = slope(x * x * factor * x, x);
  const NoGrad no_grad;
  x.fill_(0);
  EXPECT_TRUE(throws<GradientError>([&] { grad(dy, x); }, {"overwritten"}));
}

TEST(Grad, FreesARecordedGraph) {
  const Tensor x = placed(randn({1000})).requires_grad_();
  const int64_t before = memory_stats(device()).bytes_in_use;
  slope(slope(softmax(x * x, 0) * x, x), x).sum().backward();
  x.set_grad({});
  EXPECT_EQ(memory_stats(device()).bytes_in_use, before);
}

TEST(Grad, NamesWhatIsWrong) {
  const Tensor x = make_leaf({1, 2}, f32);
  const Tensor unused = make_leaf({1}, f32);
  EXPECT_TRUE(throws<GradientError>([&] { grad(x.sum(), {x, unused}); }, {"grad: ", "input 1", "allow_unused"}));
  EXPECT_FALSE(grad(x.sum(), {x, unused}, {.allow_unused = true})[1].defined());
  EXPECT_TRUE(throws<GradientError>([&] { grad(x.sum(), x.detach()); }, {"input 0", "requires_grad_"}));
  EXPECT_TRUE(throws<GradientError>([&] { grad(grad(x.sum(), x)[0].sum(), x); }, {"output 0", "create_graph"}));
  EXPECT_TRUE(throws<GradientError>([&] { grad(x * 2, x); }, {"grad: ", "real scalar", "[2]"}));
  EXPECT_TRUE(throws([&] { grad(x * 2, x, {.grad_outputs = {x, x}}); }, {"1 outputs", "2 grad_outputs"}));
  EXPECT_TRUE(throws([&] { grad(x.sum(), Tensor()); }, {"grad: ", "undefined"}));
}

TEST(EnableGrad, RecordsInsideNoGrad) {
  const Tensor x = make_leaf({3}, f32);
  const NoGrad no_grad;
  {
    const EnableGrad enable_grad;
    EXPECT_TRUE(holds(grad(x * x, x)[0], {6}));
  }
  EXPECT_FALSE((x * x).requires_grad());
}

Tensor cube(const Tensor& z, const RecordOptions& options) {
  const Tensor value = z.detach();
  const auto gradient = [](const Backward& back) {
    return Gradients{back.grad() * conj(3 * back.saved(0) * back.saved(0))};
  };
  return record_op("cube", value * value * value, {z}, {z}, gradient, options);
}

TEST(OwnOperation, RefusesASecondDerivativeUnlessItIsPromised) {
  const Tensor x = make_leaf({2}, f32);
  const Tensor w = make_leaf({5}, f32);
  const Tensor dy = slope(cube(x, {}) + w * x * x, x);
  EXPECT_TRUE(holds(dy, {32}));
  EXPECT_TRUE(holds(slope(dy, w), {4}));
  EXPECT_TRUE(throws<GradientError>([&] { slope(dy, x); }, {"cube: ", "differentiable_gradient"}));
  EXPECT_TRUE(throws<GradientError>([&] { dy.backward(); }, {"cube: ", "differentiable_gradient"}));
}

TEST(OwnOperation, HasDerivativesOfAnyOrderIfItIsPromised) {
  const Tensor x = make_leaf({2}, f32);
  const Tensor d2y = slope(slope(cube(2 * x, {.differentiable_gradient = true}), x), x);
  EXPECT_TRUE(holds(d2y, {96}));
  EXPECT_TRUE(holds(slope(d2y, x), {48}));

  const Tensor value = exp(x.detach());
  const auto gradient = [](const Backward& back) { return Gradients{back.grad() * back.saved(0)}; };
  const Tensor y = record_op("exp", value, {x}, {value}, gradient, {.differentiable_gradient = true});
  EXPECT_TRUE(equal(slope(slope(y, x), x), value));
}

TEST(OwnOperation, MayNotOverwriteACotangentThatOthersShare) {
  const Tensor x = make_leaf({1}, f32);
  const auto doubled = [&] {
    return record_op("double", 2 * x.detach(), {x}, {},
                     [](const Backward& back) { return Gradients{back.grad() *= 2}; });
  };
  EXPECT_TRUE(throws<GradientError>([&] { (doubled() + x).backward(); }, {"double: ", "overwritten grad()"}));
  EXPECT_FALSE(x.grad().defined());
  EXPECT_TRUE(holds(grad(3 * doubled(), x)[0], {6}));
}

TEST(OwnOperation, ABrokenPromiseThrows) {
  const Tensor x = make_leaf({2}, f32);
  const RecordOptions promised{.differentiable_gradient = true};
  const auto by_numbers = [](const Backward& back) {
    return Gradients{make({2 * back.saved(0).item<double>() * back.grad().item<double>()}, f32)};
  };
  const Tensor dy = slope(record_op("square", (x * x).detach(), {x}, {x}, by_numbers, promised), x);
  EXPECT_TRUE(holds(dy, {4}));
  EXPECT_TRUE(throws<GradientError>([&] { slope(dy, x); }, {"square: ", "no recorded operation"}));
  EXPECT_TRUE(throws([&] { record_op("square", x * x, {x}, {x.detach()}, by_numbers, promised); },
                     {"square: ", "saved tensor 0", "an input or the result"}));
}

}  // namespace
}  // namespace argand::testing
