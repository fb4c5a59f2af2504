#include <argand/io/safetensors.hpp>
#include <argand/models/denoise_settings.hpp>

namespace argand::models {

DenoiseSettings denoise_settings_of(const std::filesystem::path& checkpoint) {
  // The first release had these. Its checkpoints show it by their number of bins.
  constexpr DenoiseSettings long_window{.n_fft = 1024, .fastest = 2, .filters_noise = true};
  const auto tensors = read_safetensors_header(checkpoint).tensors;
  const auto heights = tensors.find("heights");
  const bool is_long = heights != tensors.end() && heights->second.shape == Shape({long_window.n_fft / 2 + 1, 1});
  return is_long ? long_window : DenoiseSettings();
}

}  // namespace argand::models
