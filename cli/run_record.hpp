#pragma once

#include <argand/core/dtype.hpp>

#include <filesystem>
#include <map>
#include <string>

namespace argand::cli {

/// What `argand train` notes in a checkpoint's metadata, so that the run can be resumed and its model used.
struct RunRecord {
  /// Throws FileError for a file that `argand train` did not save.
  static RunRecord read(const std::filesystem::path& checkpoint);
  std::map<std::string, std::string> as_metadata() const;

  std::string model;
  /// Complex.
  DType dtype = cf32;
  std::uint64_t seed = 0;
  int64_t steps = 0;
  int64_t steps_done = 0;
  /// The training data in words, and its mean modulus.
  std::string data{};
  double data_level = 0;
  /// The hash of all the data. Simulated data has none, nor have the first release's checkpoints.
  std::string data_digest{};
  /// Only for vqvae and denoise.
  int64_t sample_rate = 0;
};

}  // namespace argand::cli
