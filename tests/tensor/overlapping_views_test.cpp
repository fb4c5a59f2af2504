// Gradients through views whose elements share memory with each other, or with other terms of the loss.
#include <argand/io/batches.hpp>
#include <argand/tests/support/testing.hpp>

#include <algorithm>

namespace argand::testing {
namespace {

TEST(HardCase, WindowsPassGradientsOn) {
  const Tensor x = make_leaf(Numbers(16, 1), f32);
  (sum(x) + sum(windows(x, 4, 4))).backward();
  EXPECT_TRUE(holds(x.grad(), Numbers(16, 2)));
}

TEST(OverlappingViews, EachSampleGetsTheGradientsOfAllItsWindows) {
  for (const DType dtype : floating_dtypes) {
    for (const auto& [length, hop] : {std::pair(4, 1), {5, 2}, {2, 3}, {10, 1}, {11, 7}}) {
      const Tensor x = zeros({11, 2}, dtype, device()).requires_grad_();
      const Tensor cut = windows(x.transpose(0, 1), length, hop);
      Numbers cotangent;
      Numbers expected(22);
      for (int64_t i = 0; i < cut.numel(); ++i) {
        cotangent.emplace_back(i % 7, is_complex(dtype) ? i % 3 : 0);
        expected[(i / (2 * length) * hop + i % length) * 2 + i / length % 2] += cotangent.back();
      }
      cut.backward(make(cotangent, dtype, cut.shape()));
      EXPECT_TRUE(holds(x.grad(), expected)) << dtype << ' ' << length << ' ' << hop;
    }
  }
}

TEST(OverlappingViews, SixteenBitSharesAreAddedBeforeTheyAreRounded) {
  const Tensor x = zeros({1023}, bf16, device()).requires_grad_();
  sum(windows(x, 512, 1)).backward();
  EXPECT_TRUE(holds(x.grad()[511], {512}));
}

TEST(OverlappingViews, SharesAddUpInAnyOrder) {
  using View = Tensor (*)(const Tensor&);
  const std::array<View, 4> views = {[](const Tensor& x) { return x; },
                                     [](const Tensor& x) { return windows(x, 2, 1); },
                                     [](const Tensor& x) { return windows(x.slice(0, 1).expand({2, 3}), 2, 1); },
                                     [](const Tensor& x) { return x.reshape({2, 2}).transpose(0, 1)[1]; }};
  std::array order = {0, 1, 2, 3};
  do {
    for (const bool in_one_pass : {true, false}) {
      const Tensor leaf = make_leaf({1, 2, 3, 4}, f32);
      const Tensor x = leaf + leaf;
      Tensor total = zeros({}, f32, device());
      for (const int i : order) {
        if (in_one_pass) total = total + sum(views[i](x));
        if (!in_one_pass) sum(views[i](x)).backward({}, true);
      }
      if (in_one_pass) total.backward();
      EXPECT_TRUE(holds(leaf.grad(), {4, 12, 14, 10}));
    }
  } while (std::ranges::next_permutation(order).found);
}

TEST(OverlappingViews, BatchesOfWindowsPassGradientsOn) {
  const Tensor x = make_leaf({1, 2, 3, 4}, f32);
  Batches batches({windows(x, 2, 1)}, 2);
  for (int64_t i = 0; i < batches.size(); ++i) sum(batches.next()[0]).backward();
  EXPECT_TRUE(holds(x.grad(), {1, 2, 2, 1}));
}

}  // namespace
}  // namespace argand::testing
