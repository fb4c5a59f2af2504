#pragma once

#include <argand/io/file.hpp>

namespace argand::detail {

/// A Patch holds bytes to read in place of the file's own.
struct Patch {
  int64_t offset = 0;
  std::string bytes{};
};

/// Says how to present a file to libsndfile.
struct AudioLayout {
  /// The file starts past any leading tag, with which libsndfile would cut a WAV short.
  int64_t start = 0;
  /// The patch gives a WAV its true size, and a FLAC the length with the spare frame.
  Patch patch{};
  /// Whether libsndfile is told of one frame more than the file states. It never reads beyond the length that it is
  /// told, so only that way can it find that the length is stale.
  bool has_spare_frame = false;
};

/// Returns whether the extension is one that `find_audio_files` lists, in any letter case.
bool has_audio_extension(const std::filesystem::path& path);

/// Checks that a file is WAV, FLAC or Ogg, and holds what its container promises: libsndfile would return a part
/// without a word.
AudioLayout check_audio_container(const File& file);

}  // namespace argand::detail
