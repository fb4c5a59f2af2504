#include <argand/core/geometry.hpp>
#include <argand/core/precision.hpp>
#include <argand/tests/layers/streaming_models.hpp>

#include <random>
#include <thread>

namespace argand::testing {
namespace {

class Streaming : public ::testing::Test {
 protected:
  void SetUp() override { manual_seed(1); }

  /// From `least` to `most`, alike in every standard library.
  int64_t draw(int64_t least, int64_t most) { return least + static_cast<int64_t>(engine_() % (most - least + 1)); }
  bool flip() { return draw(0, 1) == 1; }
  PadMode draw_mode() { return std::array{PadMode::zeros, PadMode::reflect, PadMode::replicate}[draw(0, 2)]; }

  /// Of which a quarter are empty, and a quarter have one sample.
  Tensor in_random_blocks(SignalStream& stream, const Tensor& x) {
    std::vector<Tensor> pieces;
    for (int64_t start = 0; start < x.size(-1);) {
      const int64_t end = start + (flip() ? draw(0, 1) : draw(2, 19));
      pieces.push_back(stream.process(x.slice(-1, std::exchange(start, end), end)));
    }
    pieces.push_back(stream.flush());
    return cat(pieces, -1);
  }

  /// Appends a layer on [N, 2, L], and multiplies the rate by its own.
  void add_random_layer(Sequential& net, int64_t& outputs, int64_t& inputs) {
    const int64_t kernel = draw(1, 5);
    const int64_t stride = draw(1, 3);
    const int64_t dilation = draw(1, 3);
    const int64_t amount = draw(0, kernel / 2);
    const int64_t before = draw(0, 6);
    const Padding given = Padding::asymmetric(before, draw(0, 6));
    const Padding padding = flip() ? given : flip() ? causal : same;
    switch (draw(0, 5)) {
      case 0:
        net.push_back(Conv1d(2, 2, kernel,
                             {.stride = stride,
                              .padding = stride > 1 && padding.rule() == Padding::Rule::same ? given : padding,
                              .dilation = dilation,
                              .padding_mode = draw_mode()}));
        break;
      case 1:
        net.push_back(ConvTranspose1d(
            2, 2, kernel,
            {.stride = stride, .padding = padding, .output_padding = draw(0, stride - 1), .dilation = dilation}));
        outputs *= stride * stride;
        break;
      case 2:
        net.push_back(
            MaxPool1d(kernel, {.stride = stride, .padding = amount, .dilation = dilation, .ceil_mode = flip()}));
        break;
      case 3:
        net.push_back(
            AvgPool1d(kernel, {.stride = stride, .padding = amount, .ceil_mode = flip(), .count_include_pad = flip()}));
        break;
      case 4: {
        const int64_t n_fft = 2 * stride + kernel;
        const bool center = flip();
        const Tensor window = 1 + rand({n_fft});
        net.push_back(Spectrogram({.n_fft = n_fft,
                                   .hop_length = stride,
                                   .pad = draw(0, 2),
                                   .window = window,
                                   .power = std::nullopt,
                                   .center = center,
                                   .pad_mode = draw_mode()}));
        net.push_back(Cardioid());  // so that every frame matters
        net.push_back(InverseSpectrogram({.n_fft = n_fft, .hop_length = stride, .window = window, .center = flip()}));
        outputs *= stride;
        break;
      }
      default:
        net.push_back(Parallel(Conv1d(2, 2, kernel, {.padding = same, .dilation = dilation}), GatedConv(2, f32),
                               Conv1d(2, 2, 3, {.padding = causal})));
        return;
    }
    inputs *= stride;
  }

 private:
  std::mt19937_64 engine_{7};
};

::testing::AssertionResult matches(const Tensor& streamed, const Tensor& whole) {
  if (streamed.shape() != whole.shape() || streamed.dtype() != whole.dtype()) {
    return ::testing::AssertionFailure() << streamed << " differs in shape or dtype from " << whole;
  }
  // Both round 16 bits at the same places. Only the order of the sums differs.
  const double roundings = detail::is_16_bit(whole.dtype()) ? 1 : 32;
  const double error = relative_error(streamed, whole);
  if (error <= std::ldexp(roundings, -detail::significant_bits(whole.dtype()))) return ::testing::AssertionSuccess();
  return ::testing::AssertionFailure() << "the relative error is " << error;
}

TEST_F(Streaming, AnySplitGivesTheWholeSignalsResultInEveryDtype) {
  for (const DType dtype : floating_dtypes) {
    for (const auto& [name, net, shape] : streamed_models(dtype, 3)) {
      SignalStream stream(net, random_signal(shape, 0, dtype));
      for (int signal = 0; signal < (device().is_cpu() ? 3 : 1); ++signal) {
        const Tensor x = random_signal(shape, 4 * draw(4, device().is_cpu() ? 30 : 8), dtype);
        EXPECT_TRUE(matches(in_random_blocks(stream, x), net(x))) << name << " in " << dtype << ", " << x.shape();
      }
    }
  }
}

TEST_F(Streaming, RandomGeometryGivesTheWholeSignalsResultWithTheLatencyReported) {
  const NoGrad no_grad;
  const int trials = device().is_cpu() ? 400 : 10;
  int compared = 0;
  for (int trial = 0; trial < trials; ++trial) {
    Sequential net;
    int64_t outputs = 1;
    int64_t inputs = 1;
    for (int64_t layers = draw(1, 3); layers > 0; --layers) add_random_layer(net, outputs, inputs);
    net.to(f64);
    net.to(device());
    const Tensor x = random_signal({1, 2}, draw(1, 60), f64);
    SignalStream stream(net, x);
    Tensor whole;
    try {
      whole = net(x);
    } catch (const ValueError&) {
      continue;  // too short
    }
    ++compared;
    const Tensor streamed = in_random_blocks(stream, x);
    ASSERT_EQ(streamed.shape(), whole.shape()) << net << x.shape();
    ASSERT_LE(norm(streamed - whole).item<double>(), 1e-14 * norm(whole).item<double>()) << net << x.shape();

    if (!device().is_cpu()) continue;
    int64_t longest_wait = 0;
    for (int64_t time = 0, given = 0; given < 2 * outputs; ++time) {
      if (const int64_t count = stream.process(x.slice(-1, 0, 1)).size(-1); count > 0) {
        longest_wait = std::max(longest_wait, time - std::exchange(given, given + count) * inputs / outputs);
      }
    }
    ASSERT_EQ(stream.latency(), longest_wait) << net;
  }
  EXPECT_GT(compared, trials / 2);
}

TEST_F(Streaming, LatencyCountsInputSamples) {
  const auto latency = [](const auto& model) { return SignalStream(model, zeros({1, 1, 0})).latency(); };
  EXPECT_EQ(latency(Conv1d(1, 1, 9, {.stride = 4, .padding = causal, .dilation = 8})), 0);
  EXPECT_EQ(latency(Sequential{AvgPool1d(2), Residual(Conv1d(1, 1, 7, {.padding = same}))}), 1 + 2 * 3);
  EXPECT_EQ(latency(Spectrogram({.n_fft = 512, .hop_length = 128})), 256);
  EXPECT_EQ(latency(Sequential{Spectrogram({.n_fft = 512, .hop_length = 128, .power = std::nullopt}),
                               InverseSpectrogram({.n_fft = 512, .hop_length = 128})}),
            511);
}

TEST_F(Streaming, RecurrentStateKeeps32Bits) {
  // With its gates open, the cell adds up steps that are each below half its spacing in bf16.
  const LSTM layer(1, 1, {.device = device(), .dtype = bf16});
  const NoGrad no_grad;
  for (const Tensor& parameter : layer.parameters()) parameter.fill_(0);
  layer.weights()[0].weight_ih[2].fill_(1);
  layer.weights()[0].bias_ih.copy_(make({20, 20, 0, 20}, bf16));
  SignalStream stream(layer, zeros({0, 1}, bf16, device()), {.time_dim = 0});
  Tensor y = stream.process(make({1}, bf16, {1, 1}));
  for (int i = 0; i < 64; ++i) y = stream.process(make({0x1p-10}, bf16, {1, 1}));
  EXPECT_TRUE(holds(y, {std::tanh(std::tanh(1.0) + 0x1p-4)}, 0x1p-8));
}

TEST_F(Streaming, StreamsOfOneModelKeepApartAcrossThreadsAndResets) {
  for (const StreamedModel& model : streamed_models(cf32, 3)) {
    const Tensor signals = random_signal(detail::inserted(model.shape, 0, 3), 24, cf32);
    const auto run = [&](int64_t i) {
      SignalStream stream(model.net, signals[i], {.real_time = i > 0});
      stream.process(signals[2 - i] * nan);
      stream.reset();
      std::vector<Tensor> pieces;
      for (const int64_t start : {0, 8, 16}) {
        const Tensor block = signals[i].slice(-1, start, start + 8).clone();
        const Tensor result = stream.process(block);
        pieces.push_back(result.clone());
        // Both are the caller's to reuse.
        block.fill_(nan);
        result.fill_(nan);
      }
      pieces.push_back(stream.flush());
      return cat(pieces, -1);
    };
    std::array<Tensor, 3> results;
    std::array<std::thread, 3> threads;
    for (int i = 0; i < 3; ++i) threads[i] = std::thread([&, i] { results[i] = run(i); });
    for (std::thread& thread : threads) thread.join();
    for (int i = 0; i < 3; ++i) EXPECT_TRUE(matches(results[i], model.net(signals[i]))) << model.name;
  }
}

TEST_F(Streaming, AWarmBlockTakesNoMemoryFromTheDevice) {
  for (const auto& [name, net, shape] : streamed_models(cf32, 3)) {
    const Tensor block = random_signal(shape, 12, cf32);
    SignalStream stream(net, block);
    for (int i = 0; i < 5; ++i) stream.process(block);
    const MemoryStats before = memory_stats(device());
    for (int i = 0; i < 5; ++i) stream.process(block);
    EXPECT_EQ(memory_stats(device()).system_allocations, before.system_allocations) << name;
    EXPECT_EQ(memory_stats(device()).bytes_in_use, before.bytes_in_use) << name;
  }
}

TEST_F(Streaming, KeepsTheAutocastThatItWasMadeUnder) {
  const Sequential net = streamed_models(f32, 3)[2].net;
  const Tensor x = random_signal({2, 2}, 16, f32);
  std::optional<Autocast> autocast(std::in_place, bf16);
  const Sequential front{net[0], net[1], net[2], Transpose(1, 2)};
  SignalStream stream(front, x);
  const Tensor whole = front(x);
  autocast.reset();
  EXPECT_EQ(whole.dtype(), bf16);
  EXPECT_TRUE(matches(in_random_blocks(stream, x), whole));
}

/// Takes [N, C, L] to [L, N, C].
struct TimeFirst : Module {
  explicit TimeFirst(bool declared) : Module("TimeFirst") {
    if (declared) declare_streamable();
  }
  Tensor forward(const Tensor& x) const override { return x.permute({2, 0, 1}); }
};

TEST_F(Streaming, FollowsTimeThroughALayerThatIsDeclaredPointwise) {
  // The convolution and the bidirectional layer get time as their batch.
  Sequential net{TimeFirst(true), GRU(4, 3), Conv1d(2, 2, 2), GRU(2, 2, {.batch_first = true, .bidirectional = true}),
                 Transpose(0, 2)};
  net.to(device());
  const Tensor x = random_signal({2, 4}, 11, f32);
  SignalStream stream(clone(net), x);
  EXPECT_EQ(stream.flush().shape(), Shape({4, 2, 0}));
  EXPECT_TRUE(matches(in_random_blocks(stream, x), net(x)));
  EXPECT_EQ(SignalStream(net[0], x).process(x).shape(), Shape({11, 2, 4}));
}

struct Reversed : ReLU {
  Tensor forward(const Tensor& x) const override { return index_select(x, -1, x.size(-1) - 1 - arange(x.size(-1))); }
};

TEST_F(Streaming, RefusesALayerByNameWithTheReason) {
  const auto refuses = [](const auto& layer, const std::vector<std::string>& phrases) {
    const Sequential net{Identity(), Sequential{Identity(), layer}};
    return throws([&] { SignalStream(net, zeros({1, 4, 4})); }, phrases);
  };
  EXPECT_TRUE(refuses(Dense(4, 2), {"layer 1.1, Dense(4, 2), cannot stream", "across time", "[1, 4, time]"}));
  EXPECT_TRUE(refuses(GRU(4, 2), {"GRU(4, 2)", "mixes features across time"}));
  EXPECT_TRUE(refuses(Sequential{Transpose(0, 2), LSTM(1, 2, {.bidirectional = true})}, {"1.1.1", "second direction"}));
  EXPECT_TRUE(refuses(Sequential{Transpose(1, 2), Conv1d(4, 1, 1)}, {"Conv1d", "mixes channels", "[1, time, 4]"}));
  EXPECT_TRUE(refuses(Sequential{Transpose(1, 2), ModReLU(4)}, {"ModReLU(4)", "does not take [1, time, 4]"}));
  EXPECT_TRUE(refuses(Conv1d(3, 1, 1), {"Conv1d(3, 1, 1)", "the weight expects 3"}));
  EXPECT_TRUE(refuses(Conv1d(4, 1, 3, {.stride = 2, .padding = same}), {"the signal's length", "causal"}));
  EXPECT_TRUE(refuses(Conv1d(4, 1, 3, {.padding = 1, .padding_mode = PadMode::circular}), {"circular"}));
  EXPECT_TRUE(refuses(ConvTranspose1d(4, 1, 3, {.padding = 1, .padding_mode = PadMode::reflect}), {"padding mode"}));
  EXPECT_TRUE(refuses(Flatten(), {"Flatten", "a dimension of its own"}));
  EXPECT_TRUE(refuses(BatchNorm1d(4), {"layer 1.1, BatchNorm1d(4)", "eval()"}));
  EXPECT_TRUE(refuses(BatchNorm1d(4, {.track_running_stats = false}), {"no running statistics"}));
  EXPECT_TRUE(refuses(Dropout(), {"Dropout", "eval()"}));
  EXPECT_TRUE(refuses(GroupNorm(2, 4), {"GroupNorm", "statistics across time"}));
  EXPECT_TRUE(refuses(InstanceNorm1d(4), {"InstanceNorm1d", "statistics across time"}));
  EXPECT_TRUE(refuses(LayerNorm(4), {"LayerNorm", "statistics across time"}));
  EXPECT_TRUE(refuses(Softmax(-1), {"Softmax", "across time"}));
  EXPECT_TRUE(refuses(AdaptiveAvgPool1d(1), {"AdaptiveAvgPool1d", "across time"}));
  EXPECT_TRUE(refuses(AmplitudeToDB({.top_db = 80}), {"top_db across time"}));
  EXPECT_TRUE(refuses(SpectralConv1d(4, 4, 2), {"SpectralConv1d", "Fourier"}));
  EXPECT_TRUE(refuses(MultiheadAttention(4, 1), {"MultiheadAttention", "whole sequence"}));
  EXPECT_TRUE(refuses(Upsample({.scale_factor = 1.5}), {"Upsample", "whole scale factors"}));
  EXPECT_TRUE(refuses(Residual(Conv1d(4, 4, 3)), {"layer 1.1, Residual", "do not fit together"}));
  EXPECT_TRUE(refuses(Residual(AvgPool1d(2)), {"Residual", "differ in rate"}));
  EXPECT_TRUE(refuses(Parallel({.cat_dim = 2}, ReLU(), Tanh()), {"Parallel", "concatenates along time"}));
  EXPECT_TRUE(refuses(TimeFirst(false), {"TimeFirst", "declare_streamable"}));
  EXPECT_TRUE(refuses(Reversed(), {"declare_streamable"}));
}

TEST_F(Streaming, AMistakeThrowsAndLeavesTheStreamUsable) {
  Sequential net{Residual(AvgPool1d(2), Upsample({.scale_factor = 2})), Conv1d(1, 1, 3), Dropout()};
  net.to(device());
  net.eval();
  const Tensor x = random_signal({1, 1}, 8, f32);
  EXPECT_TRUE(throws([&] { SignalStream(net, x, {.time_dim = 3}); }, {"SignalStream", "3"}));
  SignalStream stream(net, x);
  const Tensor head = stream.process(x.slice(-1, 0, 5));
  EXPECT_TRUE(throws([&] { stream.process(x[0]); }, {"[1, 1, time]", "[1, 8]"}));
  EXPECT_TRUE(throws([&] { stream.process({}); }, {"undefined"}));
  EXPECT_TRUE(throws<TypeError>([&] { stream.process(x.to(f64)); }, {"f32", "f64"}));
  if (!device().is_cpu()) {
    EXPECT_TRUE(throws<DeviceError>([&] { stream.process(zeros({1, 1, 2})); }, {"cpu"}));
  }
  net.train();
  EXPECT_TRUE(throws([&] { stream.process(x); }, {"layer 2, Dropout", "eval()"}));
  net.eval();
  EXPECT_TRUE(matches(cat({head, stream.process(x.slice(-1, 5)), stream.flush()}, -1), net(x)));

  // The whole signal would be refused at these lengths too.
  stream.process(x.slice(-1, 0, 7));
  EXPECT_TRUE(throws([&] { stream.flush(); }, {"layer 0, Residual", "1 step(s) apart"}));
  EXPECT_TRUE(throws([&] { stream.process(x); }, {"reset()"}));
  stream.reset();
  stream.process(x.slice(-1, 0, 2));
  EXPECT_TRUE(throws([&] { stream.flush(); }, {"conv1d", "the kernel spans 3"}));
  stream.reset();
  EXPECT_TRUE(matches(in_random_blocks(stream, x), net(x)));

  net.to(f16);
  EXPECT_TRUE(throws([&] { stream.process(x); }, {"from f32", "to f16", "a new stream"}));
}

TEST_F(Streaming, NoticesALayerThatWasAddedLater) {
  Sequential inner{Abs()};
  const Tensor block = ones({1, 4}, f32, device());
  SignalStream stream(Sequential{ReLU(), inner}, block);
  stream.process(block);
  inner.push_back(Sigmoid());
  EXPECT_TRUE(throws([&] { stream.process(block); }, {"SignalStream: ", "from 1 modules to 2", "new stream"}));
}

}  // namespace
}  // namespace argand::testing
