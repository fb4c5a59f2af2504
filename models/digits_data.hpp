#pragma once

#include <argand/tensor/tensor.hpp>

#include <filesystem>
#include <string>

namespace argand::models {

inline constexpr int64_t digit_sample_rate = 8000;
/// What the network hears of a recording.
inline constexpr int64_t clip_samples = 6144;
/// How far training moves a clip to each side.
inline constexpr int64_t clip_margin = 512;

struct DigitClips {
  /// f32 [count, clip_samples + 2 clip_margin], each around the loudest part of its recording and with a peak of 1.
  Tensor waveforms;
  /// i64 [count].
  Tensor labels;
};

struct DigitData {
  DigitClips train;
  DigitClips test;
  /// The DataDigest of all that was read; empty for simulated data.
  std::string digest{};
};

/// One row of `waveforms`, centred on the centre of energy of a recording [samples] at `digit_sample_rate`.
Tensor digit_clip(const Tensor& recording);

/// Reads recordings named DIGIT_SPEAKER_INDEX. Indices 0 to 4 are the test split.
DigitData load_digit_data(const std::filesystem::path& folder);

/// Ten made-up words. Always the same samples.
DigitData simulate_digit_data();

}  // namespace argand::models
