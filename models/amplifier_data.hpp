#pragma once

#include <argand/tensor/tensor.hpp>

#include <filesystem>
#include <string>

namespace argand::models {

/// A recording is cut from a longer signal, so the outputs at its ends depend on inputs that it lacks.
inline constexpr int64_t unscored_samples = 64;
/// One training window.
inline constexpr int64_t shortest_recording = 294;

/// Aligned I/Q into and out of an amplifier, as cf64 [L].
struct Recording {
  Tensor input;
  Tensor output;
};

struct AmplifierData {
  Recording train;
  Recording validation;
  Recording test;
  /// The DataDigest of all that was read; empty for simulated data.
  std::string digest{};
};

/// Reads {train,val,test}_{input,output}.csv.
AmplifierData load_amplifier_data(const std::filesystem::path& folder);

/// Band-limited noise through a filter, a saturating stage that turns the phase, and another filter, plus measurement
/// noise at -50 dB. Always the same samples.
AmplifierData simulate_amplifier_data();

}  // namespace argand::models
