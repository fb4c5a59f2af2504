#include <argand/kernels/dispatch.hpp>
#include <argand/tests/support/testing.hpp>

#include <thread>

namespace argand::testing {
namespace {

Profile::Record only(const Profile& profile, const std::string& operation) {
  const std::vector<Profile::Record> records = profile.records();
  EXPECT_EQ(std::ranges::count(records, operation, &Profile::Record::operation), 1) << operation << " in\n" << profile;
  const auto found = std::ranges::find(records, operation, &Profile::Record::operation);
  return found != records.end() ? *found : Profile::Record();
}

Tensor leaf(const Shape& shape, DType dtype) { return randn(shape, dtype, device()).requires_grad_(); }

TEST(Profile, TellsTheThreePassesOfAConvolutionApart) {
  const Tensor x = leaf({2, 4, 9, 9}, cf32);
  const Tensor weight = leaf({6, 2, 3, 3}, cf32);
  const Tensor bias = leaf({6}, cf32);
  const Tensor cotangent = randn({2, 6, 4, 4}, cf32, device());
  const kernels::DispatchScope scope("im2col");
  const Profile profile;
  for (int step = 0; step < 3; ++step) conv2d(x, weight, bias, {.stride = 2, .groups = 2}).backward(cotangent);
  for (const std::string operation : {"conv", "conv data gradient", "conv weight gradient"}) {
    const Profile::Record record = only(profile, operation);
    EXPECT_EQ(record.implementation, "im2col");
    EXPECT_EQ(record.operands, "cf32 [2, 4, 9, 9] with [6, 2, 3, 3], stride [2, 2]");
    EXPECT_EQ(record.device, device());
    EXPECT_EQ(record.backward, operation != "conv");
    EXPECT_EQ(record.calls, 3);
    EXPECT_EQ(record.flops, 3 * 8 * cotangent.numel() * 2 * 3 * 3);
    EXPECT_EQ(record.bytes, 3 * 8 * (x.numel() + weight.numel() + cotangent.numel() + (record.backward ? 0 : 6)));
  }
  EXPECT_TRUE(only(profile, "sum").backward) << "the bias gradient";
  const std::vector<Profile::Record> records = profile.records();
  EXPECT_TRUE(std::ranges::is_sorted(records, std::greater(), &Profile::Record::seconds));
  double seconds = 0;
  for (const Profile::Record& record : records) seconds += record.seconds;
  EXPECT_GT(seconds, 0);
  EXPECT_LE(seconds, profile.elapsed_seconds());
  EXPECT_TRUE(mentions(to_string(profile), {"GFLOP/s", "conv weight gradient  backward  im2col", "%", "elapsed"}));
}

TEST(Profile, CountsTheWorkOfOtherOperations) {
  const Tensor x = leaf({2, 3, 16}, cf32);
  const Tensor filters = leaf({3, 5, 2}, f32);
  const Tensor matrix = leaf({16, 7}, cf32);
  const Tensor gains = leaf({3, 1}, f32).expand({2, 3, 16});
  const Profile profile;
  const Tensor y = conv_transpose1d(x, filters);
  y.backward(y);
  matmul(x, matrix);
  fft(x);
  const Tensor scaled = x * gains;
  for (const std::string pass : {"", " data gradient", " weight gradient"}) {
    const Profile::Record record = only(profile, "conv_transpose" + pass);
    EXPECT_EQ(record.operands, "cf32 [2, 3, 16] with f32 [3, 5, 2]");
    EXPECT_EQ(record.flops, 4 * x.numel() * 5 * 2);
  }
  EXPECT_EQ(only(profile, "matmul").flops, 8 * x.numel() * 7);
  EXPECT_EQ(only(profile, "fft").flops, 5 * x.numel() * 4);
  EXPECT_EQ(only(profile, "multiply").bytes, 2 * 8 * x.numel() + 4 * 3);
}

TEST(Profile, DescribesEveryFamily) {
  const Tensor x = leaf({2, 1, 64}, f32);
  const Tensor index = placed(tensor({1, 1, 0}));
  Spectrogram spectrogram({.n_fft = 16});
  spectrogram.to(device());
  Adam optimizer({x});
  const Profile profile;
  sum(spectrogram(max_pool1d(index_select(x * randn({64}, f32, device()), 0, index), 2))).backward();
  clip_grad_norm_({x}, 1);
  optimizer.step();
  arange(3, i64, device());
  for (const char* operation : {"positions", "random", "gather", "scatter", "max_pool", "max_pool gradient",
                                "spectrogram", "spectrogram gradient", "clip_to_norm", "adam step"}) {
    EXPECT_GT(only(profile, operation).bytes, 0) << operation;
  }
}

TEST(Profile, DescribesTheFusedKernels) {
  const Tensor x = leaf({1, 2, 3}, f32);
  const GRU layer(3, 5, {.device = device()});
  const Profile profile;
  mse_loss(log_softmax(layer(x), -1), zeros({1, 2, 5}, f32, device())).backward();
  constexpr int state = 2 * 5 * 4;
  constexpr int input = 2 * 3 * 4;
  constexpr int weights = 15 * (3 + 5) * 4;
  constexpr int biases = 2 * 15 * 4;
  EXPECT_EQ(only(profile, "gru").bytes, input + weights + biases + (2 + 4 + 3) * state);
  EXPECT_EQ(only(profile, "gru gradient").bytes, 2 * input + 2 * weights + biases + (2 + 4 + 1) * state);
  EXPECT_EQ(only(profile, "log_softmax").operands, "f32 [1, 2, 5] along 2");
  EXPECT_EQ(only(profile, "log_softmax gradient").bytes, 3 * state);
  EXPECT_EQ(only(profile, "sum of squared distances").bytes, 2 * state + 4);
}

TEST(Profile, AKernelsOwnCopiesArePartOfIt) {
  const Tensor x = randn({2, 8, 12}, cf16, device());
  const Tensor weight = randn({8, 8, 3}, cf16, device());
  for_each_implementation("conv", [&] {
    const Profile profile;
    conv1d(x, weight);
    EXPECT_EQ(profile.records().size(), 1U) << profile;
  });
}

TEST(Profile, WatchesOneThreadFromItsStartUntilItStops) {
  const Tensor x = ones({3}, f32, device());
  auto outer = std::make_unique<Profile>();
  EXPECT_TRUE(mentions(to_string(*outer), {"0 calls"}));
  exp(x);
  Profile inner;
  exp(x);
  std::thread([&] { exp(x); }).join();
  EXPECT_EQ(only(*outer, "exp").calls, 2);
  std::thread([&] { outer.reset(); }).join();
  exp(x);
  inner.stop();
  const double elapsed = inner.elapsed_seconds();
  exp(x);
  inner.stop();
  EXPECT_EQ(only(inner, "exp").calls, 2);
  EXPECT_EQ(inner.elapsed_seconds(), elapsed);
}

TEST(Profile, GoesOnAfterAKernelThrows) {
  const Tensor x = ones({3}, f32, device());
  const Tensor index = placed(tensor({7}));
  const Profile profile;
  EXPECT_TRUE(throws([&] { index_select(x, 0, index); }, {"7"}));
  exp(x);
  EXPECT_EQ(only(profile, "exp").calls, 1);
}

}  // namespace
}  // namespace argand::testing
