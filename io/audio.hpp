#pragma once

#include <argand/core/error.hpp>
#include <argand/tensor/tensor.hpp>

#include <filesystem>
#include <optional>
#include <vector>

namespace argand {

/// The decoded contents of an audio file.
struct Audio {
  /// The samples are [channels, frames], on the host. Those of an integer file are scaled to [-1, 1).
  Tensor samples;
  int64_t sample_rate = 0;
};

struct ReadAudioOptions {
  detail::ByName by_name{};
  /// The number of frames to skip. A frame holds one sample of each channel.
  int64_t frame_offset = 0;
  /// The most frames to read, or -1 to read all.
  int64_t num_frames = -1;
  /// The result's dtype, which must be real and floating. f64 holds every encoding exactly, and f32 all but pcm32 and
  /// float64.
  DType dtype = f32;
};

/// Reads a WAV, FLAC or Ogg file, whatever its extension. Throws FileError if the file is truncated, holds more than
/// its header states, or has a sample that is too large for the dtype.
Audio read_audio(const std::filesystem::path& path, const ReadAudioOptions& options = {});

/// The decoded contents of all the audio files under a folder.
struct AudioFolder {
  /// The paths are sorted, and each starts with the folder as it was given.
  std::vector<std::filesystem::path> paths;
  /// There is one tensor [channels, frames] for each path.
  std::vector<Tensor> samples;
  int64_t sample_rate = 0;
};

/// Lists every .wav, .flac, .ogg, .oga and .opus file under a folder in sorted order, skipping hidden files and
/// folders. Throws FileError if there is none.
std::vector<std::filesystem::path> find_audio_files(const std::filesystem::path& folder);

/// Reads the files that `find_audio_files` lists. Throws FileError if one is damaged, or if their sample rates differ.
AudioFolder read_audio_folder(const std::filesystem::path& folder, const ReadAudioOptions& options = {});

enum class AudioEncoding : std::uint8_t { pcm8, pcm16, pcm24, pcm32, float32, float64, vorbis };

struct WriteAudioOptions {
  /// The default is float32 for WAV (float64 for f64 samples), pcm24 for FLAC and vorbis for Ogg.
  std::optional<AudioEncoding> encoding{};
};

/// Writes real samples, [frames] or [channels, frames], as a .wav, .flac or .ogg file. All encodings but float32 and
/// float64 reject NaN and samples outside [-1, 1]. An existing file is replaced only once the new one is complete.
void write_audio(const std::filesystem::path& path, const Tensor& samples, int64_t sample_rate,
                 const WriteAudioOptions& options = {});
void write_audio(const std::filesystem::path& path, const Tensor& samples, detail::NotInteger auto sample_rate,
                 const WriteAudioOptions& options = {}) = delete;

}  // namespace argand
