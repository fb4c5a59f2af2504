#include <argand/core/check.hpp>
#include <argand/io/audio.hpp>
#include <argand/io/audio/audio_container.hpp>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <set>

namespace argand {

using namespace detail;

namespace {

namespace fs = std::filesystem;

constexpr std::array<std::string_view, 5> audio_extensions = {".wav", ".flac", ".ogg", ".oga", ".opus"};

/// Links are followed, as data sets are often put together from them, but no folder is entered twice.
void find_audio(const fs::path& folder, std::set<fs::path>& visited, std::vector<fs::path>& found) {
  if (!visited.insert(fs::canonical(folder)).second) return;
  std::vector<fs::directory_entry> entries(fs::directory_iterator{folder}, {});
  std::ranges::sort(entries, {}, &fs::directory_entry::path);
  for (const fs::directory_entry& entry : entries) {
    if (entry.path().filename().string().starts_with('.')) continue;
    if (entry.is_directory()) {
      find_audio(entry.path(), visited, found);
    } else if (has_audio_extension(entry.path())) {
      found.push_back(entry.path());
    }
  }
}

}  // namespace

bool detail::has_audio_extension(const fs::path& path) {
  return std::ranges::count(audio_extensions, extension_of(path)) > 0;
}

std::vector<fs::path> find_audio_files(const fs::path& folder) {
  const std::string name = printable(folder.string());
  std::vector<fs::path> paths;
  try {
    std::set<fs::path> visited;
    find_audio(folder, visited, paths);
  } catch (const fs::filesystem_error& error) {
    fail<FileError>(error.path1().empty() ? name : printable(error.path1().string()), "cannot read the folder: {}",
                    error.code().message());
  }
  if (paths.empty()) {
    throw FileError(fmt::format("{}: the folder holds no audio files ({})", name, fmt::join(audio_extensions, ", ")));
  }
  return paths;
}

AudioFolder read_audio_folder(const fs::path& folder, const ReadAudioOptions& options) {
  AudioFolder result{find_audio_files(folder), {}};
  for (const fs::path& path : result.paths) {
    Audio audio = read_audio(path, options);
    if (!result.samples.empty() && audio.sample_rate != result.sample_rate) {
      fail<FileError>(printable(folder.string()),
                      "the files must share one sample rate, but {} has {} Hz and {} has {} Hz; resample first",
                      printable(result.paths.front().string()), result.sample_rate, printable(path.string()),
                      audio.sample_rate);
    }
    result.sample_rate = audio.sample_rate;
    result.samples.push_back(std::move(audio.samples));
  }
  return result;
}

}  // namespace argand
