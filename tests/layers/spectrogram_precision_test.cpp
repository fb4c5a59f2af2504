// Spectrograms in 16 bits are right up to rounding, or are refused.
#include <argand/io/audio.hpp>
#include <argand/tests/support/testing.hpp>

namespace argand::testing {
namespace {

Tensor noise(int64_t length, DType dtype) { return placed(randn({length}, dtype, {}, Generator(1))); }

Tensor gradient(const Module& layer, const Tensor& x) {
  const Tensor leaf = x.detach().requires_grad_();
  sum(layer(leaf)).backward();
  return leaf.grad();
}

void check_rounds_once(Sequential chain, const Tensor& signal) {
  chain.to(device());
  for (const DType dtype : {f16, bf16}) {
    chain.to(dtype);
    const Tensor x = placed(signal.to(dtype));
    EXPECT_TRUE(equal(chain(x), chain(x.to(f32)).to(dtype))) << chain;
    EXPECT_TRUE(equal(gradient(chain, x), gradient(chain, x.to(f32)).to(dtype))) << chain;
    EXPECT_LT(norm(chain(x).to(f32)).item<double>(), inf);
  }
}

TEST(DecibelChain, RoundsOnceOnALoudToneAndOnFaintNoise) {
  const Tensor tone = sin(0.3 * arange(4096, f32)).unsqueeze(0);
  for (const Tensor& x : {tone, 1e-5 * randn({1, 4096}, f32, {}, Generator(2))}) {
    check_rounds_once({Spectrogram({.n_fft = 2048}), AmplitudeToDB()}, x);
    check_rounds_once({MelSpectrogram({.n_fft = 1024, .n_mels = 8}), AmplitudeToDB({.top_db = 80})}, x);
    check_rounds_once({Identity(), Sequential{Identity(), Spectrogram({.n_fft = 1024})}, AvgPool1d(2),
                       Sequential{AmplitudeToDB(), Identity()}},
                      x);
  }
}

TEST(DecibelChain, RoundsOnceOnSpeech) {
  const std::filesystem::path path = data_path("speech/198-209-0000.ogg");
  if (path.empty()) GTEST_SKIP() << "ARGAND_DATA has no speech/198-209-0000.ogg";
  check_rounds_once({Spectrogram({.n_fft = 512}), AmplitudeToDB()}, read_audio(path, {.num_frames = 16000}).samples);
}

TEST(DecibelChain, HandsOnSixteenBitsAlsoInAStream) {
  Sequential net{Spectrogram({.n_fft = 64}), AmplitudeToDB(), Conv1d(33, 2, 1)};
  net.to(device());
  net.to(f16);
  net.eval();
  const Tensor x = 100 * noise(256, f16).unsqueeze(0);
  const Tensor whole = net(x);
  EXPECT_TRUE(equal(whole, net[2](amplitude_to_db(net[0](x.to(f32))).to(f16))));
  SignalStream stream(net, x.slice(1, 0, 100));
  const Tensor streamed =
      cat({stream.process(x.slice(1, 0, 100)), stream.process(x.slice(1, 100)), stream.flush()}, -1);
  EXPECT_EQ(streamed.dtype(), f16);
  EXPECT_LT(relative_error(streamed, whole), 0x1p-10);
}

TEST(DecibelChain, PowersThatWereRoundedToHalfPrecisionAreRefused) {
  const Tensor levels = make({100}, f16);
  EXPECT_TRUE(throws<TypeError>([&] { AmplitudeToDB()(levels); }, {"AmplitudeToDB: ", "f16", "one Sequential"}));
  EXPECT_TRUE(holds(AmplitudeToDB({.stype = SpectrumType::magnitude})(levels), {40}));
}

TEST(InverseStft, SixteenBitsGiveRoundingOrTheRemedyAtEveryLength) {
  const Tensor window = hann_window(64, {.device = device()});
  for (const DType dtype : {f16, bf16}) {
    for (int64_t length = 128; length < 160; ++length) {
      const Tensor x = noise(length, dtype);
      const Tensor spectra = stft(x, 64, {.hop_length = 32, .window = window});
      const auto back = [&] { return istft(spectra, 64, {.hop_length = 32, .window = window, .length = length}); };
      // The last 5 samples of the window are below an eighth of its root mean square.
      if (length > 155) {
        EXPECT_TRUE(throws(back, {"istft: ", "too coarse", "sample 155", "pad the signal"})) << length;
      } else {
        EXPECT_LT(max(abs(back() - x)).item<double>(), 16 * (dtype == f16 ? 0x1p-11 : 0x1p-8)) << length;
      }
    }
  }
}

TEST(InverseStft, TheRemediesForACoarseSpectrumWork) {
  constexpr int64_t length = 16'383;
  const Tensor x = noise(length, f16);
  const auto error = [&](const Tensor& signal, int64_t hop, int64_t zeros) {
    const Tensor spectra = spectrogram(signal, {.n_fft = 512, .hop_length = hop, .pad = zeros, .power = std::nullopt});
    const Tensor back = inverse_spectrogram(spectra, length, {.n_fft = 512, .hop_length = hop, .pad = zeros});
    return max(abs(back - x)).item<double>();
  };
  EXPECT_TRUE(throws([&] { error(x, 256, 0); }, {"inverse_spectrogram: ", "cf16", "hop_length 256", "32 bits"}));
  EXPECT_LT(error(x, 128, 0), 0x1p-8);
  EXPECT_LT(error(x, 256, 256), 0x1p-8);
  EXPECT_LT(error(pad(x, {0, 1}), 256, 0), 0x1p-8);
  EXPECT_LT(error(x.to(f32), 256, 0), 0x1p-8);

  InverseSpectrogram layer({.n_fft = 512});
  layer.to(device());
  const Autocast scope(f16);
  EXPECT_TRUE(throws([&] { layer(ones({257, 2}, cf16, device()), 511); }, {"InverseSpectrogram: ", "too coarse"}));
}

}  // namespace
}  // namespace argand::testing
