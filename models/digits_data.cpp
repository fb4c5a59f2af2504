#include <argand/argand.hpp>
#include <argand/io/audio.hpp>
#include <argand/io/data_digest.hpp>
#include <argand/models/digits_data.hpp>
#include <argand/models/speech.hpp>

#include <fmt/core.h>

#include <array>
#include <charconv>

namespace argand::models {
namespace {

constexpr int64_t stored_samples = clip_samples + 2 * clip_margin;
constexpr int64_t test_indices = 5;

class Split {
 public:
  void add(const Tensor& recording, int64_t digit) {
    clips_.push_back(digit_clip(recording));
    labels_.push_back(digit);
  }
  bool empty() const { return clips_.empty(); }
  DigitClips finish() const { return {stack(clips_), tensor(labels_)}; }

 private:
  std::vector<Tensor> clips_;
  std::vector<int64_t> labels_;
};

/// The digit and the index.
std::array<int64_t, 2> numbers_in(const std::filesystem::path& path) {
  const std::string name = path.stem().string();
  const std::size_t last = name.rfind('_');
  const char* end = name.data() + name.size();
  int64_t index = -1;
  if (name.size() >= 5 && name[0] >= '0' && name[0] <= '9' && name[1] == '_' && last > 2 &&
      std::from_chars(name.data() + last + 1, end, index).ptr == end && index >= 0) {
    return {name[0] - '0', index};
  }
  throw FileError(fmt::format("{}: the name must be DIGIT_SPEAKER_INDEX, as in 7_jackson_32.wav", path.string()));
}

}  // namespace

Tensor digit_clip(const Tensor& recording) {
  const double peak = recording.numel() > 0 ? max(abs(recording)).item<double>() : 0;
  if (peak == 0) return zeros({stored_samples});
  const Tensor signal = recording / peak;
  const Tensor energy = signal * signal;
  const auto centre = (sum(energy * arange(signal.numel(), f32)) / sum(energy)).item<int64_t>();
  return pad(signal, {stored_samples / 2, stored_samples / 2}).slice(0, centre, centre + stored_samples).clone();
}

DigitData load_digit_data(const std::filesystem::path& folder) {
  const AudioFolder files = read_audio_folder(folder);
  Split train;
  Split test;
  DataDigest digest;
  for (std::size_t i = 0; i < files.paths.size(); ++i) {
    const auto [digit, index] = numbers_in(files.paths[i]);
    const Tensor recording =
        resampled(mono(files.samples[i], files.paths[i].string()), files.sample_rate, digit_sample_rate);
    (index < test_indices ? test : train).add(recording, digit);
    digest.add_text(fmt::format("{} {}", index < test_indices ? "test" : "train", digit)).add_file(files.paths[i]);
  }
  if (train.empty() || test.empty()) {
    throw FileError(
        fmt::format("{}: there is nothing to {} on; indices below {} are the test split, and the rest train",
                    folder.string(), train.empty() ? "train" : "test", test_indices));
  }
  return {train.finish(), test.finish(), digest.finish()};
}

DigitData simulate_digit_data() {
  const Generator generator(1);
  const auto split = [&](int64_t count) {
    Split words;
    for (int64_t i = 0; i < count; ++i) words.add(simulate_word(i % 10, generator), i % 10);
    return words.finish();
  };
  return {split(400), split(100)};
}

}  // namespace argand::models
