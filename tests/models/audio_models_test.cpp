#include <argand/io/audio.hpp>
#include <argand/models/digits.hpp>
#include <argand/models/speech.hpp>
#include <argand/models/vqvae.hpp>
#include <argand/tests/support/machines.hpp>
#include <argand/tests/support/testing.hpp>

#include <numbers>

namespace argand::testing {
namespace {

using namespace models;

Tensor test_tone(double hertz, int64_t sample_rate) {
  return polar(1, arange(sample_rate / 10, f64) * (2 * std::numbers::pi * hertz / static_cast<double>(sample_rate)))
      .real();
}

TEST(Speech, ResamplingKeepsWhatBothRatesHold) {
  EXPECT_LT(
      relative_error(resampled(test_tone(440, 44100) + test_tone(5000, 44100), 44100, 8000), test_tone(440, 8000)),
      1e-12);
  EXPECT_LT(relative_error(resampled(test_tone(440, 8000), 8000, 22050), test_tone(440, 22050)), 1e-12);
}

TEST(Digits, SixteenBitsTakeAtMostSixTenthsOfTheMemory) {
  const DigitClips clips{randn({32, clip_samples + 2 * clip_margin}), randint(10, {32})};
  const auto peak = [&](DType dtype) {
    return static_cast<double>(train_digits(clips, {.dtype = dtype, .steps = 2}).peak_activation_bytes);
  };
  for_each_machine([&] { EXPECT_LE(peak(cf16) / peak(cf32), 0.6); });
}

TEST(Digits, TheNamesGiveTheLabelsAndTheSplit) {
  const TemporaryFolder folder;
  const auto write = [&](const char* name, const Tensor& samples) { write_audio(folder.path() / name, samples, 8000); };
  write("7_a_4.wav", zeros({0}));
  EXPECT_TRUE(throws<FileError>([&] { load_digit_data(folder.path()); }, {"nothing to train on"}));
  write("2_a_5.wav", pad(full({3}, 0.25), {30000, 10}));
  const DigitData data = load_digit_data(folder.path());
  EXPECT_TRUE(holds(data.test.labels, {7}));
  EXPECT_TRUE(holds(data.train.labels, {2}));
  EXPECT_TRUE(holds(data.train.waveforms[0][clip_margin + clip_samples / 2], {1}));
  write("2_a_6.wav", full({3}, inf));
  EXPECT_TRUE(throws<FileError>([&] { load_digit_data(folder.path()); }, {"2_a_6.wav", "infinite"}));
  write("1_a_x.wav", ones({3}));
  EXPECT_TRUE(throws<FileError>([&] { load_digit_data(folder.path()); }, {"1_a_x.wav", "DIGIT_SPEAKER_INDEX"}));
  write_audio(folder.path() / "1_b_9.wav", ones({3}), 16000);
  EXPECT_TRUE(throws<FileError>([&] { load_digit_data(folder.path()); }, {"sample rate", "8000", "16000"}));
}

TEST(VqVae, HoldsOutWholeRecordings) {
  const TemporaryFolder folder;
  const auto write = [&](int i, int64_t length) {
    write_audio(folder.path() / (std::to_string(i) + ".wav"), full({length}, i / 8.0), 8000);
  };
  write(0, 9000);
  EXPECT_TRUE(throws<FileError>([&] { load_audio_corpus(folder.path(), {}); }, {"4096", "7200 and 1800"}));
  write(0, 30000);
  EXPECT_TRUE(throws<FileError>([&] { load_audio_corpus(folder.path(), {}); }, {"silent"}));
  for (int i = 1; i < 7; ++i) write(i, 5000);
  const AudioCorpus corpus = load_audio_corpus(folder.path(), {});
  EXPECT_TRUE(holds(corpus.test, Numbers(5000, 0.5)));
  EXPECT_TRUE(holds(sum(corpus.train == 0.5), {0}));
  EXPECT_EQ(corpus.train.numel(), 55000);
}

}  // namespace
}  // namespace argand::testing
