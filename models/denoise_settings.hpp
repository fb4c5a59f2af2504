#pragma once

#include <cstdint>
#include <filesystem>

namespace argand::models {

/// The settings that `denoise_study.cpp` chooses on validation mixtures. These are its choice for the default split.
struct DenoiseSettings {
  /// The STFT's window. A longer one parts the harmonics of a deeper voice, and follows changes more slowly.
  std::int64_t n_fft = 512;
  /// Training plays each excerpt at a speed between this and its inverse. At most 2.
  double fastest = 1.4;
  /// Whether training takes infrasound out of the noise, of whose power it can hold most.
  bool filters_noise = true;
};

/// Those that the run in a checkpoint has. Throws FileError.
DenoiseSettings denoise_settings_of(const std::filesystem::path& checkpoint);

}  // namespace argand::models
