#pragma once

#include <argand/tensor/tensor.hpp>

#include <filesystem>
#include <optional>
#include <string>

namespace argand::models {

/// One training window, and the least that a split can be.
inline constexpr int64_t segment_samples = 4096;

/// Each split's recordings end to end, as f32 [samples] on the host.
struct AudioCorpus {
  Tensor train;
  Tensor test;
  int64_t sample_rate = 0;
  /// The DataDigest of all that was read; empty for simulated data.
  std::string digest{};
};

/// Holds out every fifth recording, or the last of fewer, or the last fifth of a single one. The recordings must share
/// a sample rate, unless one is given to convert them to.
AudioCorpus load_audio_corpus(const std::filesystem::path& folder, std::optional<int64_t> sample_rate);

/// Made-up words. Always the same samples.
AudioCorpus simulate_audio_corpus();

}  // namespace argand::models
