#include <argand/io/audio.hpp>
#include <argand/io/data_digest.hpp>
#include <argand/models/denoise_data.hpp>
#include <argand/models/recording_split.hpp>
#include <argand/models/speech.hpp>
#include <argand/models/training.hpp>

#include <fmt/core.h>

#include <algorithm>
#include <cctype>
#include <numbers>
#include <random>
#include <set>

namespace argand::models {
namespace {

namespace fs = std::filesystem;

/// The least that a split can be. One that is too short for its use is repeated.
constexpr int64_t least_samples = 1024;

struct SpeechAndNoisePaths {
  std::vector<fs::path> speech;
  std::vector<fs::path> noise;
};

bool is_named_noise(const fs::path& name) {
  return std::ranges::any_of(name, [](const fs::path& part) {
    return std::ranges::equal(part.string().substr(0, 5), std::string_view("noise"), {},
                              [](unsigned char letter) { return std::tolower(letter); });
  });
}

/// Either folder may lie in the other, but no file is both speech and noise.
SpeechAndNoisePaths find_paths(const DenoiseFiles& files) {
  SpeechAndNoisePaths paths;
  for (const fs::path& path : find_audio_files(files.speech)) {
    (is_named_noise(path.lexically_relative(files.speech)) ? paths.noise : paths.speech).push_back(path);
  }
  if (files.noise) {
    paths.noise = is_regular_file(*files.noise) ? std::vector{*files.noise} : find_audio_files(*files.noise);
    const bool speech_is_inner = lies_within(files.speech, *files.noise);
    std::set<fs::path> taken;
    for (const fs::path& path : speech_is_inner ? paths.speech : paths.noise) taken.insert(weakly_canonical(path));
    std::erase_if(speech_is_inner ? paths.noise : paths.speech,
                  [&](const fs::path& path) { return taken.contains(weakly_canonical(path)); });
  }
  if (paths.speech.empty()) {
    throw FileError(
        fmt::format("{}: there is no speech, since every recording counts as noise", files.speech.string()));
  }
  if (paths.noise.empty()) {
    throw FileError(
        fmt::format("{}: there is no noise; name another folder with --noise, or add files or a folder whose names "
                    "begin with 'noise'",
                    files.noise.value_or(files.speech).string()));
  }
  return paths;
}

Tensor at_unit_power(const Tensor& sound) { return sound / rms(sound); }

/// Without its constant offset, and near 1 whatever the file's units.
Tensor centred(const Tensor& recording) {
  if (recording.numel() == 0 || (max(recording) == min(recording)).item<bool>()) return zeros({0});
  const Tensor scaled = recording / max(abs(recording));
  return scaled - mean(scaled);
}

/// At unit power, or empty if it is silent. SI-SNR means nothing without sound, so silences are cut to a length that
/// no excerpt fits into.
Tensor sound_in(const Tensor& recording) {
  constexpr int64_t block = 256;
  constexpr int64_t kept_around_sound = 8;
  constexpr double silence = 1e-4;
  if (recording.numel() == 0 || rms(recording) == 0) return zeros({0});
  const Tensor signal = at_unit_power(recording);
  const Tensor power = avg_pool1d(pad(signal * signal, {0, block - 1}).unsqueeze(0), block);
  const std::vector<double> loudest_nearby =
      max_pool1d(power, 2 * kept_around_sound + 1, {.stride = 1, .padding = kept_around_sound}).to_vector<double>();
  std::vector<Tensor> kept;
  for (int64_t i = 0; i < std::ssize(loudest_nearby); ++i) {
    if (loudest_nearby[i] > silence) kept.push_back(signal.slice(0, i * block, (i + 1) * block));
  }
  return at_unit_power(cat(kept));
}

Tensor read_sound(const fs::path& path, int64_t sample_rate, int64_t most_seconds) {
  const int64_t rate = read_audio(path, {.num_frames = 0}).sample_rate;
  const Tensor channels = read_audio(path, {.num_frames = most_seconds * rate}).samples;
  Tensor sound = sound_in(resampled(centred(mono(channels, path.string())), rate, sample_rate));
  if (sound.numel() == 0) throw FileError(path.string() + ": the recording is silent or empty; remove it");
  return sound;
}

void require_enough(const Sounds& sounds, std::string_view kind, const fs::path& source, int64_t sample_rate) {
  if (std::min(sounds.train.numel(), sounds.test.numel()) >= least_samples) return;
  throw FileError(fmt::format(
      "{}: at least {} samples of {} at {} Hz are needed to train on and to hold out, but there are {} and {} ({})",
      source.string(), least_samples, kind, sample_rate, sounds.train.numel(), sounds.test.numel(), sounds.held_out));
}

Tensor simulate_noise(int64_t samples, const Generator& generator) {
  const auto low_passed = [&](double hertz) {
    const Tensor spectrum = rfft(randn({samples}, f32, {}, generator));
    const Tensor frequencies = arange(spectrum.numel(), f32) * simulated_sample_rate / (hertz * samples);
    return at_unit_power(irfft(spectrum / (1 + frequencies * frequencies), {.n = samples}));
  };
  const Tensor hum = polar(1, arange(samples, f32) * (2 * std::numbers::pi * 100 / simulated_sample_rate)).real();
  const Tensor hiss = low_passed(1500);
  return hiss * exp(0.4 * low_passed(1)) + 0.5 * hum;
}

}  // namespace

Sounds with_last_fifth_held_out(const Tensor& sound, const std::string& name) {
  const int64_t cut = held_out_from(sound);
  return {sound_in(sound.slice(0, 0, cut)), sound_in(sound.slice(0, cut)), "the last fifth of " + name};
}

Sounds read_split(const RecordingSplit& split, const DenoiseFiles& files) {
  int64_t unread_files = 0;
  DataDigest digest;
  const auto read_some = [&](std::vector<fs::path> paths, int64_t seconds) {
    std::shuffle(paths.begin(), paths.end(), std::mt19937());
    std::vector<Tensor> sounds;
    for (int64_t wanted = seconds * files.sample_rate; wanted > 0 && !paths.empty(); paths.pop_back()) {
      wanted -= sounds.emplace_back(read_sound(paths.back(), files.sample_rate, seconds)).numel();
      digest.add_file(paths.back());
    }
    digest.add_text("the end of a split");
    unread_files += std::ssize(paths);
    return cat(sounds);
  };
  return {read_some(split.train, files.enough_seconds), read_some(split.test, (files.enough_seconds + 3) / 4),
          split.held_out, unread_files, digest.finish()};
}

Sounds read_noise(const std::vector<fs::path>& paths, const DenoiseFiles& files) {
  if (paths.size() > 1) return read_split(split_by_recording(paths, files.noise.value_or(files.speech)), files);
  Sounds noise = with_last_fifth_held_out(read_sound(paths[0], files.sample_rate, files.enough_seconds),
                                          paths[0].filename().string());
  noise.digest = DataDigest().add_file(paths[0]).finish();
  return noise;
}

DenoiseData load_denoise_data(const DenoiseFiles& files) {
  const SpeechAndNoisePaths paths = find_paths(files);
  DenoiseData data{read_split(split_by_speaker(paths.speech, files.speech), files), read_noise(paths.noise, files),
                   files.sample_rate};
  require_enough(data.speech, "speech", files.speech, files.sample_rate);
  require_enough(data.noise, "noise", files.noise.value_or(files.speech), files.sample_rate);
  return data;
}

DenoiseData simulate_denoise_data() {
  const Generator generator(3);
  std::vector<Tensor> words(100);
  for (int64_t i = 0; i < std::ssize(words); ++i) words[i] = pad(simulate_word(i % 10, generator), {0, 1000});
  return {with_last_fifth_held_out(cat(words), "the words"),
          with_last_fifth_held_out(simulate_noise(20 * simulated_sample_rate, generator), "the noise"),
          simulated_sample_rate};
}

}  // namespace argand::models
