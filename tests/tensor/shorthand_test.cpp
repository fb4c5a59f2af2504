// Methods, operators on masks, and compound assignment.
#include <argand/tests/support/testing.hpp>

namespace argand::testing {
namespace {

TEST(Methods, AreTheFunctionsOfTheirNames) {
  const Tensor z = placed(randn({3, 4}, cf32));
  const Tensor x = z.real();
  const std::vector<std::pair<Tensor, Tensor>> pairs = {
      {z.abs(), abs(z)},
      {z.angle(), angle(z)},
      {z.conj(), conj(z)},
      {z.sgn(), sgn(z)},
      {z.neg(), -z},
      {z.exp(), exp(z)},
      {z.log(), log(z)},
      {z.sqrt(), sqrt(z)},
      {z.sin(), sin(z)},
      {z.cos(), cos(z)},
      {z.tanh(), tanh(z)},
      {z.sigmoid(), sigmoid(z)},
      {x.relu(), relu(x)},
      {z.pow(3), pow(z, 3)},
      {x.clamp(0), clamp(x, 0)},
      {x.clamp(std::nullopt, 0.5), clamp(x, std::nullopt, 0.5)},
      {z.matmul(x[0]), matmul(z, x[0])},
      {x.softmax(0), softmax(x, 0)},
      {x.log_softmax(1), log_softmax(x, 1)},
      {z.sum(), sum(z)},
      {z.mean(1, {.keepdim = true}), mean(z, 1, {.keepdim = true})},
      {z.var(0), var(z, 0)},
      {z.norm({.p = 1}), norm(z, {.p = 1})},
      {z.max(), max(z)},
      {z.min(), min(z)},
      {z.max(1).values, max(z, 1).values},
      {z.min(0).indices, min(z, 0).indices},
      {z.argmax(), argmax(z)},
      {z.argmin(), argmin(z)},
      {z.argmax(1), argmax(z, 1)},
      {z.argmin(1), argmin(z, 1)},
      {z.square(), square(z)},
      {z.log10(), log10(z)},
      {z.log1p(), log1p(z)},
      {z.expm1(), expm1(z)},
      {z.isnan(), isnan(z)},
      {z.isfinite(), isfinite(z)},
      {z.adjoint(), adjoint(z)},
      {x.floor(), floor(x)},
      {x.round(), round(x)},
      {z.std(0, {.correction = 0}), argand::std(z, 0, {.correction = 0})},
      {z.prod(1), prod(z, 1)},
      {x.logsumexp(0), logsumexp(x, 0)},
      {(x > 0).any(0), any(x > 0, 0)},
      {(x > 0).all(0), all(x > 0, 0)},
      {z.cumsum(1), cumsum(z, 1)},
      {z.cumprod(0), cumprod(z, 0)},
      {z.flip(1), flip(z, 1)},
      {z.roll(1, 0), roll(z, 1, 0)},
      {z.repeat({2, 1}), repeat(z, {2, 1})},
      {z.unfold(1, 3, 1), unfold(z, 1, 3, 1)},
      {z.masked_fill(x > 0, 2), masked_fill(z, x > 0, 2)}};
  for (std::size_t i = 0; i < pairs.size(); ++i) EXPECT_TRUE(equal(pairs[i].first, pairs[i].second)) << i;
}

TEST(Dims, ComeFromAVector) {
  const Tensor x = ones({2, 3, 4});
  EXPECT_EQ(sum(x, std::vector<int64_t>{0, 2}).shape(), Shape{3});
  EXPECT_EQ(x.mean(std::vector<int>{1}).shape(), (Shape{2, 4}));
  EXPECT_EQ(x.permute(std::vector<int>{2, 0, 1}).shape(), (Shape{4, 2, 3}));
  EXPECT_EQ(x.sum(std::vector<std::size_t>{0, 1}).shape(), Shape{4});
  EXPECT_EQ(split(x, std::vector<int>{1, 2}, 1)[1].shape(), (Shape{2, 2, 4}));
  EXPECT_EQ(x.split(std::vector<std::size_t>{3, 1}, -1)[0].shape(), (Shape{2, 3, 3}));
  const std::vector<int64_t> two = {2};
  EXPECT_EQ(conv1d(x, ones({1, 3, 1}), {}, {.stride = two, .padding = two}).shape(), (Shape{2, 1, 4}));
}

TEST(Masks, CombineWithOperators) {
  const Tensor a = make({0, 0, 1, 1}, boolean);
  const Tensor b = make({0, 1, 0, 1}, boolean);
  EXPECT_TRUE(equal(a & b, make({0, 0, 0, 1}, boolean)));
  EXPECT_TRUE(equal(a | b, make({0, 1, 1, 1}, boolean)));
  EXPECT_TRUE(equal(a ^ b, make({0, 1, 1, 0}, boolean)));
  EXPECT_TRUE(equal(!a, make({1, 1, 0, 0}, boolean)));
  EXPECT_TRUE(equal(~a, !a));
  EXPECT_TRUE(equal(a.clone() &= b, a & b));
  EXPECT_TRUE(equal(a.clone() |= b, a | b));
  EXPECT_TRUE(equal(a.clone() ^= b, a ^ b));
  EXPECT_TRUE(throws<TypeError>([&] { static_cast<void>(a & arange(4)); }, {"&: ", "boolean", "i64"}));
  EXPECT_TRUE(throws<TypeError>([&] { a |= make_leaf({1}, f32); }, {"|=: ", "boolean", "f32"}));
}

TEST(CompoundAssignment, WritesIntoTheSharedElements) {
  const Tensor x = make({1, 2, 3, 4}, cf16, {2, 2});
  const Tensor view = x.flatten();
  x += make({10, 20}, f32);
  x[1] -= 4;
  x *= 1i;
  x /= 2;
  EXPECT_TRUE(equal(view, make({5.5i, 11i, 4.5i, 10i}, cf16)));
  x += x.transpose(0, 1);
  EXPECT_TRUE(equal(view, make({11i, 15.5i, 15.5i, 20i}, cf16)));
}

TEST(CompoundAssignment, UpdatesAParameterOnlyInsideNoGrad) {
  const Dense layer(1, 1, {.bias = false, .device = device()});
  const Tensor p = layer.parameters()[0];
  const Tensor before = p.detach().clone();
  const Tensor stale = p * p;
  EXPECT_TRUE(throws<GradientError>([&] { p -= 1; }, {"-=: ", "left", "x = x - y", "NoGrad"}));
  EXPECT_TRUE(throws<GradientError>([&] { before += p; }, {"+=: ", "right", "x = x + y"}));
  const NoGrad no_grad;
  p -= 0.5 * ones_like(p);
  EXPECT_TRUE(equal(layer.weight().detach(), before - 0.5));
  EXPECT_TRUE(throws<GradientError>([&] { stale.backward(); }, {"overwritten"}));
}

TEST(CompoundAssignment, RefusesAResultThatDoesNotFit) {
  EXPECT_TRUE(throws([] { ones({2}) += ones({3, 2}); }, {"+=: ", "[3, 2]", "[2]"}));
  EXPECT_TRUE(throws<TypeError>([] { ones({2}) *= 1i; }, {"*=: ", "imaginary"}));
  EXPECT_TRUE(throws<TypeError>([] { arange(2) /= 2; }, {"/=: ", "f32", "i64"}));
  EXPECT_TRUE(throws([] { ones({2}).freeze() += 1; }, {"+=: ", "frozen"}));
  EXPECT_TRUE(throws([] { ones({1}).expand({2}) += 1; }, {"+=: ", "share memory"}));
  EXPECT_TRUE(throws([] { Tensor() += 1; }, {"+=: ", "undefined"}));
}

}  // namespace
}  // namespace argand::testing
