// The backward pass of many slices of one tensor.
#include <argand/tests/support/testing.hpp>

namespace argand::testing {
namespace {

/// The bytes that kernels move in the backward passes of a loop over `steps` rows.
double backward_bytes(int64_t steps, DType dtype, bool twice) {
  const Tensor x = ones({steps, 8}, dtype, device()).requires_grad_();
  const Tensor h = x * 1;
  Tensor state = zeros({8}, dtype, device());
  for (int64_t t = 0; t < steps; ++t) state = state + h[t] * x.slice(0, t, t + 1)[0];
  const Profile profile;
  const Tensor gradient = grad(state, x, {.grad_outputs = ones_like(state), .create_graph = twice})[0];
  EXPECT_TRUE(equal(gradient.detach(), 2 * ones_like(x)));
  if (twice) {
    EXPECT_TRUE(equal(grad(gradient, x, {.grad_outputs = ones_like(x)})[0], 2 * ones_like(x)));
  }
  double bytes = 0;
  for (const auto& record : profile.records()) bytes += record.bytes;
  return bytes;
}

TEST(SliceGradient, ALoopCostsInProportionToItsLength) {
  for (const DType dtype : {f32, cf16}) {
    for (const bool twice : {false, true}) {
      EXPECT_LT(backward_bytes(64, dtype, twice), 4.1 * backward_bytes(16, dtype, twice)) << dtype << " " << twice;
    }
  }
}

TEST(SliceGradient, OverlapsAndWholeUsesAddUpWithoutChangingTheCotangent) {
  const Tensor cotangent = make({1, 1, 1, 1}, f32);
  for (const bool recorded : {false, true}) {
    const Tensor x = make_leaf({0, 0, 0, 0}, f32);
    const Tensor parts = x.slice(0, 0, 3).sum() + 10 * x.slice(0, 1, 4, 2).sum() + 100 * x[3];
    const Tensor found = grad({parts, x}, x, {.grad_outputs = {Tensor(), cotangent}, .create_graph = recorded})[0];
    EXPECT_TRUE(holds(found, {2, 12, 2, 111}));
  }
  EXPECT_TRUE(holds(cotangent, {1, 1, 1, 1}));
}

TEST(SliceGradient, SixteenBitSharesAreAddedInThirtyTwoBits) {
  const Tensor x = make_leaf({0, 0}, bf16);
  std::vector<Tensor> uses;
  uses.reserve(300);
  for (int i = 0; i < 300; ++i) uses.push_back(x[1]);
  stack(uses).backward(ones({300}, bf16, device()));
  EXPECT_TRUE(equal(x.grad(), make({0, 300}, bf16)));
}

TEST(SliceGradient, AColumnOfBorrowedMemoryIsCopiedInsteadOfReadWithItsGaps) {
  std::vector<float> buffer(200, 2);
  const Tensor w = ones({2}).requires_grad_();
  const Tensor loss = (w * from_blob(buffer.data(), {2, 100}).select(1, 0)).sum();
  std::ranges::fill(buffer, 7);
  loss.backward();
  EXPECT_TRUE(holds(w.grad(), {2, 2}));
}

TEST(SliceGradient, FollowsAParameterToAnotherDtypeButNotToAnotherDevice) {
  Dense layer(2, 2);
  const Tensor loss = layer.weight()[1].sum();
  layer.to(f64);
  loss.backward();
  EXPECT_TRUE(equal(layer.weight().grad(), tensor({0.0, 0.0, 1.0, 1.0}, {2, 2})));
  if (device().is_cpu()) return;
  layer.to(device());
  EXPECT_TRUE(throws<DeviceError>([&] { loss.backward(); }, {"select: ", "the gradient is on cpu"}));
}

TEST(Split, GivesViewsAndCopesWithEmptyDimensions) {
  const Tensor x = zeros({5}, f32, device());
  x.split(2)[2].fill_(1);
  x.split({1, 4})[0].fill_(2);
  x.unbind()[1].fill_(3);
  EXPECT_TRUE(holds(x, {2, 3, 0, 0, 1}));
  EXPECT_EQ(split(x, {5}).size(), 1);
  EXPECT_EQ(split(x, std::numeric_limits<int64_t>::max()).size(), 1);
  EXPECT_EQ(split(zeros({0}), 2).size(), 1);
  EXPECT_EQ(chunk(zeros({0}), 3).size(), 3);
  EXPECT_TRUE(unbind(zeros({0})).empty());
}

}  // namespace
}  // namespace argand::testing
