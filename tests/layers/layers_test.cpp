#include <argand/io/npy.hpp>
#include <argand/tests/support/testing.hpp>

namespace argand::testing {
namespace {

// The conformance table covers the arithmetic; a layer only has to hand its options to the right operation.

TEST(Layers, ConvolutionsPassTheirOptionsOn) {
  const Tensor x = randn({2, 4, 7, 8, 9}, cf32);
  const Conv1d a(
      4, 6, 3, {.stride = 2, .padding = 1, .dilation = 2, .groups = 2, .bias = true, .padding_mode = PadMode::reflect});
  const Conv2d b(4, 2, {3, 2}, {.stride = {1, 2}, .padding = Padding::asymmetric({1, 0}, {0, 2}), .bias = false});
  const Conv3d c(4, 2, 2, {.padding = {1, 0, 1}, .dtype = cf16});
  const Tensor line = x.select(2, 0).select(2, 0);
  const Tensor plane = x.select(2, 0);
  EXPECT_EQ(a.weight().shape(), Shape({6, 2, 3}));
  EXPECT_TRUE(equal(a(line),
                    conv1d(line, a.weight(), a.bias(),
                           {.stride = 2, .padding = 1, .dilation = 2, .groups = 2, .padding_mode = PadMode::reflect})));
  EXPECT_EQ(b(plane).shape(), Shape({2, 2, 7, 5}));
  EXPECT_FALSE(b.bias().defined());
  EXPECT_TRUE(equal(c(x), conv3d(x, c.weight(), c.bias(), {.padding = {1, 0, 1}})));
  EXPECT_TRUE(equal(c(x[1]), c(x.slice(0, 1))[0]));

  const ConvTranspose1d d(4, 6, 3,
                          {.stride = 3,
                           .padding = 1,
                           .output_padding = 2,
                           .groups = 2,
                           .bias = true,
                           .dilation = 2,
                           .padding_mode = PadMode::circular});
  EXPECT_EQ(d.weight().shape(), Shape({4, 3, 3}));
  EXPECT_TRUE(equal(d(line), conv_transpose1d(line, d.weight(), d.bias(),
                                              {.stride = 3,
                                               .padding = 1,
                                               .output_padding = 2,
                                               .groups = 2,
                                               .dilation = 2,
                                               .padding_mode = PadMode::circular})));
  EXPECT_EQ(ConvTranspose2d(4, 1, 3, {.stride = 2, .padding = same})(plane).shape(), Shape({2, 1, 16, 18}));
  EXPECT_EQ(ConvTranspose3d(4, 1, 2)(x).shape(), Shape({2, 1, 8, 9, 10}));
}

TEST(Layers, CausalLayersIgnoreTheFuture) {
  const AccuracySetting setting(Accuracy::elementwise);  // else later samples may change the rounding
  const Sequential net{Conv1d(1, 2, 3, {.stride = 2, .padding = causal, .dilation = 2}),
                       ConvTranspose1d(2, 1, 5, {.stride = 2, .padding = causal})};
  const Tensor x = randn({1, 1, 20}, cf32);
  const Tensor changed = where(arange(20) < 10, x, 7);
  EXPECT_EQ(net(x).shape(), x.shape());
  EXPECT_TRUE(equal(net(x).slice(2, 0, 10), net(changed).slice(2, 0, 10)));
  EXPECT_FALSE(equal(net(x).select(2, 10), net(changed).select(2, 10)));
}

TEST(Layers, PoolingsPassTheirOptionsOn) {
  const Tensor x = randn({2, 5, 6, 7}, cf32);
  EXPECT_TRUE(equal(AvgPool1d(3, {.stride = 2, .padding = 1, .ceil_mode = true, .count_include_pad = false})(x[0]),
                    avg_pool1d(x[0], 3, {.stride = 2, .padding = 1, .ceil_mode = true, .count_include_pad = false})));
  EXPECT_TRUE(equal(AvgPool2d({2, 3})(x), avg_pool2d(x, {2, 3}, {.stride = {2, 3}})));
  EXPECT_TRUE(equal(AvgPool3d(2)(x), avg_pool3d(x, 2)));
  EXPECT_TRUE(
      equal(MaxPool1d(2, {.stride = 1, .padding = 1, .dilation = 2, .ceil_mode = true, .part_by_part = true})(x[0]),
            max_pool1d(x[0], 2, {.stride = 1, .padding = 1, .dilation = 2, .ceil_mode = true, .part_by_part = true})));
  EXPECT_TRUE(equal(MaxPool2d(2)(x), max_pool2d(x, 2)));
  EXPECT_TRUE(equal(MaxPool3d(2)(x), max_pool3d(x, 2)));
  EXPECT_TRUE(equal(AdaptiveAvgPool1d(3)(x[0]), adaptive_avg_pool1d(x[0], 3)));
  EXPECT_TRUE(equal(AdaptiveAvgPool2d({3, 2})(x), adaptive_avg_pool2d(x, {3, 2})));
  EXPECT_TRUE(equal(AdaptiveAvgPool3d(1)(x), adaptive_avg_pool3d(x, 1)));
  EXPECT_TRUE(
      equal(AdaptiveMaxPool1d(3, {.part_by_part = true})(x[0]), adaptive_max_pool1d(x[0], 3, {.part_by_part = true})));
  EXPECT_TRUE(equal(AdaptiveMaxPool2d(3)(x), adaptive_max_pool2d(x, 3)));
  EXPECT_TRUE(equal(AdaptiveMaxPool3d(3)(x), adaptive_max_pool3d(x, 3)));
}

TEST(Layers, TheSimpleOnes) {
  const Tensor z = make({3.0 - 4i, -1}, cf32, {1, 2});
  const Linear layer(2, 3);
  EXPECT_TRUE(equal(layer(z), linear(z, layer.weight(), layer.bias())));
  EXPECT_TRUE(holds(ReLU()(z.real()), {3, 0}));
  EXPECT_TRUE(holds(CReLU()(z), {3, 0}));
  EXPECT_TRUE(holds(Abs()(z), {5, 1}));
  const ModReLU gate(2, {.dtype = cf16});
  EXPECT_TRUE(equal(gate.bias(), zeros({2}, f16)));
  gate.bias().detach().fill_(-2.5);
  EXPECT_TRUE(holds(gate(z), {1.5 - 2i, 0}, 1e-6));
  EXPECT_EQ(Flatten({.start_dim = 0, .end_dim = 1})(ones({2, 3, 4})).shape(), Shape({6, 4}));
}

TEST(Layers, MistakesShowWhereTheLayerIsMade) {
  EXPECT_TRUE(throws([] { Conv2d(3, 4, 3, {.groups = 2}); }, {"Conv2d", "3 and 4", "groups 2"}));
  EXPECT_TRUE(throws([] { Conv1d(1, 1, 0); }, {"Conv1d", "kernel size"}));
  EXPECT_TRUE(throws([] { Conv1d(1, 1, 3, {.stride = 0}); }, {"stride", "[0]"}));
  EXPECT_TRUE(throws([] { Conv3d(1, 1, {3, 3}); }, {"3 spatial", "[3, 3]"}));
  EXPECT_TRUE(throws([] { Conv2d(1LL << 30, 1LL << 30, 3); }, {"Conv2d", "overflows"}));
  EXPECT_TRUE(throws<TypeError>([] { Conv1d(1, 1, 1, {.dtype = i32}); }, {"Conv1d", "i32"}));
  EXPECT_TRUE(throws([] { ConvTranspose1d(1, 1, 3, {.output_padding = 1}); }, {"output_padding", "stride"}));
  EXPECT_TRUE(throws([] { Dense(0, 1); }, {"Dense", "positive"}));
  EXPECT_TRUE(throws([] { ModReLU(-1); }, {"ModReLU", "-1"}));
  EXPECT_TRUE(throws([] { MaxPool2d(2, {.padding = 2}); }, {"MaxPool2d", "half"}));
  EXPECT_TRUE(throws([] { AdaptiveAvgPool1d(0); }, {"AdaptiveAvgPool1d", "output size"}));
  EXPECT_TRUE(throws([] { max_pool1d(ones({1, 1, 1}), 2, {.padding = 1, .dilation = 2}); }, {"no element"}));
}

TEST(Spectrogram, TheFilterBanksAreLibrosas) {
  const std::filesystem::path path = data_path("formats/mel_filters.npz");
  if (path.empty()) GTEST_SKIP() << "ARGAND_DATA has no formats/mel_filters.npz";
  const auto banks = read_npz(path);
  for (const int64_t bands : {80, 128}) {
    const MelSpectrogram mel({.n_mels = bands, .norm = MelNorm::slaney, .mel_scale = MelFormula::slaney});
    const Tensor expected = banks.at("mel_" + std::to_string(bands));
    EXPECT_TRUE(holds(mel.filters().transpose(0, 1), expected.to_vector<Number>(), 0x1p-22));
  }
}

}  // namespace
}  // namespace argand::testing
