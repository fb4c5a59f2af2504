#pragma once

#include <argand/core/error.hpp>
#include <argand/tensor/tensor.hpp>

#include <filesystem>
#include <optional>
#include <vector>

namespace argand {

struct Audio {
  /// [channels, frames], on the host. Integer files are scaled to [-1, 1).
  Tensor samples;
  int64_t sample_rate = 0;
};

struct ReadAudioOptions {
  detail::ByName by_name{};
  int64_t frame_offset = 0;
  /// The most frames to read; -1 for all.
  int64_t num_frames = -1;
  /// A real floating dtype. f64 holds every encoding exactly, f32 all but pcm32 and float64.
  DType dtype = f32;
};

/// Reads a WAV, FLAC or Ogg file, whatever its extension. One that is truncated, that holds more than its header
/// states, or that has a sample too large for the dtype throws FileError.
Audio read_audio(const std::filesystem::path& path, const ReadAudioOptions& options = {});

struct AudioFolder {
  /// Sorted; each starts with the folder as it was given.
  std::vector<std::filesystem::path> paths;
  /// [channels, frames] for each path.
  std::vector<Tensor> samples;
  int64_t sample_rate = 0;
};

/// Every .wav, .flac, .ogg, .oga and .opus file under a folder, sorted, but for hidden files and folders. Throws
/// FileError if there is none.
std::vector<std::filesystem::path> find_audio_files(const std::filesystem::path& folder);

/// Reads all of those. Throws FileError if one is damaged, or if their sample rates differ.
AudioFolder read_audio_folder(const std::filesystem::path& folder, const ReadAudioOptions& options = {});

enum class AudioEncoding : std::uint8_t { pcm8, pcm16, pcm24, pcm32, float32, float64, vorbis };

struct WriteAudioOptions {
  /// By default float32 for WAV (float64 for f64 samples), pcm24 for FLAC and vorbis for Ogg.
  std::optional<AudioEncoding> encoding{};
};

/// Writes real samples, [frames] or [channels, frames], as a .wav, .flac or .ogg file. All encodings but the floating
/// ones refuse NaN and samples outside [-1, 1]. The file is replaced only once it is complete.
void write_audio(const std::filesystem::path& path, const Tensor& samples, int64_t sample_rate,
                 const WriteAudioOptions& options = {});
void write_audio(const std::filesystem::path& path, const Tensor& samples, detail::NotInteger auto sample_rate,
                 const WriteAudioOptions& options = {}) = delete;

}  // namespace argand
