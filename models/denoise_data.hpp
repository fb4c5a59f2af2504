#pragma once

#include <argand/models/recording_split.hpp>
#include <argand/tensor/tensor.hpp>

#include <filesystem>
#include <optional>
#include <string>

namespace argand::models {

inline constexpr int64_t denoise_sample_rate = 16000;

/// Speech or noise. Each split has its recordings end to end, as f32 [samples] on the host: at unit power, and with
/// long silences cut short.
struct Sounds {
  Tensor train;
  Tensor test;
  /// What `test` is, in words: "speaker 5703".
  std::string held_out;
  /// How many files were not read, since there was enough without them.
  int64_t unread_files = 0;
  /// The DataDigest of all that was read; empty for simulated data.
  std::string digest{};
};

struct DenoiseData {
  Sounds speech;
  Sounds noise;
  int64_t sample_rate = 0;
};

struct DenoiseFiles {
  std::filesystem::path speech;
  /// A folder or one file. Without it, the noise is the files and folders in `speech` whose names begin with "noise".
  /// Those are never taken for speech.
  std::optional<std::filesystem::path> noise{};
  /// To which all recordings are converted.
  int64_t sample_rate = denoise_sample_rate;
  /// Files are drawn at random until there is so much speech to train on, and a quarter as much to hold out. Noise too.
  int64_t enough_seconds = 3600;
};

/// Reads as much of each side as `files` asks for. Throws FileError.
Sounds read_split(const RecordingSplit& split, const DenoiseFiles& files);
/// Holds out whole recordings, or the last fifth of a single one.
Sounds read_noise(const std::vector<std::filesystem::path>& paths, const DenoiseFiles& files);
Sounds with_last_fifth_held_out(const Tensor& sound, const std::string& name);

/// Holds out whole speakers, and whole recordings of noise or the last fifth of a single one. Throws FileError.
DenoiseData load_denoise_data(const DenoiseFiles& files);

/// Made-up words, and a swelling hiss with a hum. Always the same samples.
DenoiseData simulate_denoise_data();

}  // namespace argand::models
