#include <argand/tests/support/testing.hpp>

#include <thread>

namespace argand::testing {
namespace {

Tensor cube(const Tensor& z) {
  const Tensor value = z.detach();
  return record_op("cube", value * value * value, {z}, {z}, [](const Backward& back) {
    return Gradients{back.grad() * conj(3 * back.saved(0) * back.saved(0))};
  });
}

TEST(Autograd, TheGradientOfTheSquaredModulusIsTwiceTheNumber) {
  const Tensor z = make_leaf({3.0 + 4i}, cf32);
  (z * conj(z)).real().backward();
  EXPECT_TRUE(holds(z.grad(), {6.0 + 8i}));
}

TEST(Autograd, ARealInputTakesTheRealPartInItsOwnDtype) {
  const Tensor x = make_leaf({2}, f16);
  (x * make({1.0 + 2i}, cf64)).backward(make({3.0 + 4i}, cf64));
  EXPECT_TRUE(equal(x.grad(), make({11}, f16)));
}

TEST(Autograd, OnlyARealScalarNeedsNoCotangent) {
  EXPECT_TRUE(throws<GradientError>([] { make_leaf({1}, cf32).backward(); }, {"real scalar", "cf32"}));
  EXPECT_TRUE(throws<GradientError>([] { make_leaf({1, 2}, f32).backward(); }, {"[2]"}));
  EXPECT_TRUE(throws<GradientError>([] { ones({}).backward(); }, {"does not depend"}));
  EXPECT_TRUE(throws([] { make_leaf({1, 2}, f32).backward(ones({3})); }, {"[3]", "[2]"}));
  EXPECT_TRUE(throws<TypeError>([] { arange(2).requires_grad_(); }, {"i64"}));
}

TEST(Autograd, GradientsAccumulateAndShareNoMemory) {
  const Tensor a = make_leaf({1, 2}, f32);
  const Tensor b = make_leaf({1, 2}, f32);
  const Tensor cotangent = make({3, 4}, f32);
  (a + b).backward(cotangent);
  a.grad().fill_(0);
  (a + b + b).backward(cotangent);
  EXPECT_TRUE(holds(a.grad(), {3, 4}));
  EXPECT_TRUE(holds(b.grad(), {9, 12}));
  EXPECT_TRUE(holds(cotangent, {3, 4}));
}

TEST(Autograd, SharesOfA16BitGradientAreAddedIn32Bits) {
  const Tensor x = make_leaf({1}, bf16);
  sum(stack(std::vector(1024, x))).backward();
  EXPECT_TRUE(holds(x.grad(), {1024}));
}

TEST(Autograd, NoGradIsScopedAndPerThread) {
  const Tensor x = make_leaf({1}, f32);
  {
    const NoGrad no_grad;
    EXPECT_FALSE((x * 2).requires_grad());
    std::thread([&] { EXPECT_TRUE((x * 2).requires_grad()); }).join();
  }
  EXPECT_TRUE((x * 2).requires_grad());
  EXPECT_FALSE((x.detach() * 2).requires_grad());
}

TEST(Autograd, UsersDefineOperations) {
  const Tensor z = make_leaf({1.0 + 2i, -3i}, cf64);
  sum(abs(cube(z))).backward();
  const Tensor ours = z.grad();
  z.set_grad({});
  sum(abs(z * z * z)).backward();
  EXPECT_LT(relative_error(ours, z.grad()), 1e-15);
}

TEST(Autograd, AnOperationMayReturnItsInput) {
  const Tensor x = make_leaf({2}, f32);
  record_op("reverse", x, {x}, {}, [](const Backward& back) { return Gradients{-back.grad()}; }).backward();
  EXPECT_TRUE(holds(x.grad(), {-1}));
}

TEST(Autograd, AFaultyGradientIsNamedAndChangesNothing) {
  const Tensor x = make_leaf({1, 2}, f32);
  const auto run = [&](const Gradients& gradients) {
    (sum(record_op("faulty", ones({2}), {x}, {}, [&](const Backward&) { return gradients; })) + sum(x)).backward();
  };
  EXPECT_TRUE(throws<GradientError>([&] { run({}); }, {"faulty", "1 inputs", "0 gradients"}));
  EXPECT_TRUE(throws<GradientError>([&] { run({ones({3})}); }, {"faulty", "[3]", "[2]"}));
  EXPECT_FALSE(x.grad().defined());
}

TEST(Autograd, NoticesEveryWayOfOverwritingASavedTensor) {
  const std::vector<std::function<void(const Tensor&)>> writes = {[](const Tensor& x) { x.fill_(5); },
                                                                  [](const Tensor& x) { x[1].copy_(ones({})); },
                                                                  [](const Tensor& x) { x.data<float>()[1] = 5; }};
  for (const auto& write : writes) {
    const Tensor factor = make({2, 3}, f32);
    const Tensor loss = sum(make_leaf({1, 1}, f32) * factor);
    write(factor);
    EXPECT_TRUE(throws<GradientError>([&] { loss.backward(); }, {"mul", "overwritten", "[2]"}));
  }
  std::array<float, 2> buffer = {2, 3};
  const Tensor loss = sum(make_leaf({1, 1}, f32) * from_blob(buffer.data(), {2}));
  buffer[0] = 7;
  EXPECT_TRUE(throws<GradientError>([&] { loss.backward(); }, {"overwritten"}));
}

TEST(Autograd, NoticesAnOptimizerStepBeforeBackward) {
  const Tensor weight = make_leaf({2}, f32);
  const Tensor loss = exp(weight);
  weight.set_grad(ones({1}));
  SGD({weight}).step();
  EXPECT_TRUE(throws<GradientError>([&] { loss.backward(); }, {"exp", "overwritten"}));
}

TEST(Autograd, ReadingThroughAPointerIsNoOverwrite) {
  const Tensor x = make_leaf({1, 1}, f32);
  const Tensor factor = make({2, 3}, f32);
  const Tensor loss = sum(x * factor);
  EXPECT_EQ(factor.data<float>()[1], 3);
  loss.backward();
  EXPECT_TRUE(holds(x.grad(), {2, 3}));
}

TEST(Autograd, WritesThatWouldLoseAGradientAreRefused) {
  const Tensor x = make_leaf({1}, f32);
  EXPECT_TRUE(throws<GradientError>([&] { x.fill_(0); }, {"NoGrad", "target"}));
  EXPECT_TRUE(throws<GradientError>([&] { zeros({1}).copy_(x); }, {"NoGrad", "source"}));
  EXPECT_TRUE(throws<GradientError>([&] { (x * 2).grad(); }, {"leaves", "mul"}));
}

TEST(Autograd, ASecondPassNeedsTheGraphRetained) {
  const Tensor x = make_leaf({3}, f32);
  const Tensor y = x * x;
  y.backward({}, true);
  y.backward();
  EXPECT_TRUE(holds(x.grad(), {12}));
  EXPECT_TRUE(throws<GradientError>([&] { y.backward(); }, {"retain_graph"}));
}

TEST(Autograd, ADeepChainOverflowsNoStack) {
  const Tensor x = make_leaf({1}, f64);
  const auto chain = [&](const std::function<Tensor(const Tensor&)>& link) {
    Tensor y = x;
    for (int i = 0; i < 100'000; ++i) y = link(y);
    return y;
  };
  chain([&](const Tensor& y) { return y * x; }).backward();
  EXPECT_TRUE(holds(x.grad(), {100'001}));
  // Freed without a backward pass, and held together by captures too.
  const auto capturing = [](const Tensor& y) {
    return record_op("link", y, {y}, {}, [y](const Backward&) { return Gradients{y}; });
  };
  EXPECT_TRUE(chain(capturing).requires_grad());
}

}  // namespace
}  // namespace argand::testing
