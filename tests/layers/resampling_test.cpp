#include <argand/tests/support/testing.hpp>

namespace argand::testing {
namespace {

constexpr InterpolateMode blend = InterpolateMode::linear;

TEST(Upsample, GivesPyTorchsValues) {
  const Tensor x = make({0, 4i, 8}, cf16, {1, 1, 3});
  EXPECT_TRUE(holds(Upsample({.scale_factor = 2})(x), {0, 0, 4i, 4i, 8, 8}));
  EXPECT_TRUE(holds(Upsample({.size = 5})(x), {0, 0, 4i, 4i, 8}));
  EXPECT_TRUE(holds(Upsample({.scale_factor = 2, .mode = blend})(x), {0, 1i, 3i, 2.0 + 3i, 6.0 + 1i, 8}));
  EXPECT_TRUE(holds(Upsample({.size = 5, .mode = blend, .align_corners = true})(x), {0, 2i, 4i, 4.0 + 2i, 8}));
  // Output 22 lies exactly on sample 13, and PyTorch's rounding puts it just before.
  EXPECT_TRUE(holds(interpolate(placed(arange(26)).reshape({1, 1, -1}), {.size = 44}).select(2, 22), {12}));
  EXPECT_TRUE(mentions(to_string(Upsample({.scale_factor = {2, 0.5}, .mode = blend})),
                       {"Upsample(scale_factor=[2, 0.5], mode=linear)"}));
  EXPECT_TRUE(throws([] { Upsample({.scale_factor = -1}); }, {"Upsample: ", "positive", "-1"}));
}

TEST(Upsample, KeepsAnInfinityOutOfTheNeighbouringSamples) {
  EXPECT_TRUE(holds(interpolate(make({1, inf, 3}, f32, {1, 1, 3}), {.size = 5, .mode = blend, .align_corners = true}),
                    {1, inf, inf, inf, 3}));
}

TEST(Upsample, StaysOnTheSamplesOfALongSignal) {
  constexpr int64_t length = 1'500'001;
  const Tensor picked = interpolate(placed(arange(length)).reshape({1, 1, -1}), {.size = 1009});
  EXPECT_TRUE(equal(picked.flatten(), ((arange(1009) * length).to(f64) / 1009).to(i64)));
}

TEST(Resampling, KeepsChannelsLastAndFollowsAutocast) {
  const Tensor x = randn({2, 4, 5, 3}, cbf16, device()).permute({0, 3, 1, 2});
  const auto is_channels_last = [](const Tensor& y) { return y.permute({0, 2, 3, 1}).is_contiguous(); };
  const Sequential layers{Upsample({.scale_factor = 2}), Upsample({.size = 7}), Upsample({.size = 7, .mode = blend}),
                          LPPool2d(2, 2, {.ceil_mode = true})};
  for (const Module& layer : layers) {
    EXPECT_TRUE(is_channels_last(layer(x))) << layer;
    const Autocast scope(bf16);
    EXPECT_EQ(real_dtype(layer(x).dtype()), f32) << layer;
  }
  const auto [values, indices] = MaxPool2d(2).forward_with_indices(x);
  EXPECT_TRUE(is_channels_last(MaxUnpool2d(2)(values, indices, x.shape())));
}

TEST(LPPool, StaysInRangeWindowByWindow) {
  for (const auto& [dtype, unit] : {std::pair(cf16, 0x1p12), {cbf16, 0x1p120}, {cf32, 0x1p120}, {cf64, 0x1p1000}}) {
    const Tensor x = make_leaf({3 * unit, 4i * unit, 3i / unit, -4 / unit, 0, 0}, dtype, {1, 6});
    const Tensor y = LPPool1d(2, 2)(x);
    EXPECT_TRUE(holds(y, {5 * unit, 5 / unit, 0}, 1e-6)) << dtype;
    y.backward(full({1, 3}, 5, y.dtype(), device()));
    EXPECT_TRUE(holds(x.grad(), {3, 4i, 3i, -4, 0, 0}, 1e-6)) << dtype;
  }
  EXPECT_TRUE(holds(lp_pool1d(make({1e3, 1, inf, 1, nan, 1}, f32, {1, 6}), 100, 2), {1e3, inf, nan}, 1e-6));
}

TEST(LPPool, HasNoSlopeAtZero) {
  for (const double p : {0.5, 1.5, 2.0, 3.0, inf}) {
    const Tensor x = make_leaf({0, 0, 0, 2}, f32, {1, 4});
    sum(lp_pool1d(x, p, 2)).backward();
    EXPECT_TRUE(holds(x.grad(), {0, 0, 0, 1}, 1e-6)) << p;
  }
}

TEST(LPPool, RealValuesKeepTheirSignAsInPyTorch) {
  const Tensor x = make({-1, 2, -4, 3, 5}, f32, {1, 5});
  EXPECT_TRUE(holds(lp_pool1d(x, 1, 2, {.ceil_mode = true}), {1, -1, 10}));
  EXPECT_TRUE(holds(lp_pool1d(x, 3, 2), {std::cbrt(7), nan}, 1e-6));
  EXPECT_TRUE(holds(lp_pool1d(x.to(cf32), 1, 2), {3, 7}));
  EXPECT_TRUE(holds(LPPool1d(inf, 2, {.stride = 3})(x), {2, 5}));
  EXPECT_TRUE(holds(LPPool3d(1, {1, 1, 5})(x.reshape({1, 1, 1, 5})), {5}));
  EXPECT_TRUE(throws([] { LPPool2d(-1, 2); }, {"LPPool2d: ", "norm_type", "-1"}));
}

TEST(MaxUnpool, PutsTheWinnersBack) {
  const Tensor x = make_leaf({3, 4i, -5, 1.0 + 1i, 2, 1}, cf16, {1, 6});
  const auto [values, indices] = MaxPool1d(3, {.stride = 2}).forward_with_indices(x);
  EXPECT_TRUE(equal(indices, make({2, 2}, i64, {1, 2})));
  const MaxUnpool1d unpool(3, {.stride = 2});
  EXPECT_TRUE(holds(unpool(values, indices.to(i32)), {0, 0, -5, 0, 0}));
  const Tensor restored = unpool(values, indices, x.shape());
  EXPECT_TRUE(holds(restored, {0, 0, -5, 0, 0, 0}));
  // The element won two windows, but appears once.
  restored.backward(ones_like(x));
  EXPECT_TRUE(holds(x.grad(), {0, 0, 1, 0, 0, 0}));
  EXPECT_TRUE(
      throws([&] { MaxUnpool1d(1)(x, full({1, 6}, 6, i64, device())).to_vector<Number>(); }, {"max_unpool1d: ", "6"}));
  EXPECT_TRUE(throws<TypeError>([&] { Sequential{unpool}(x); }, {"MaxUnpool1d: ", "indices"}));
}

}  // namespace
}  // namespace argand::testing
