#pragma once

#include <argand/io/audio/audio_container.hpp>

namespace argand::detail {

/// Checks that the size of the samples in a WAV file, which begins at `start`, accounts for the whole file. Gives the
/// true size where the header has a placeholder.
Patch check_wav(const File& file, int64_t start);

}  // namespace argand::detail
