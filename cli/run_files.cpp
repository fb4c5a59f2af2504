#include <argand/cli/console.hpp>
#include <argand/cli/run_files.hpp>
#include <argand/core/check.hpp>
#include <argand/io/audio.hpp>
#include <argand/io/file.hpp>
#include <argand/models/speech.hpp>

#include <algorithm>
#include <set>

namespace argand::cli {
namespace {

namespace fs = std::filesystem;
using detail::fail;
using detail::printable;
using Existing = OutputFile::Existing;

OutputFile plot_for(const TrainFlags& flags, const std::string& model) {
  // A link by the default name leads to a file that is not the command's own.
  const fs::path usual = model + ".svg";
  if (!flags.plot) return {"--plot", usual, is_symlink(usual) ? Existing::keep : Existing::replace};
  if (fs::path(*flags.plot).extension() == ".wav") {
    fail<FileError>("--plot", "'{}' is named like a recording; end it in .svg", printable(*flags.plot));
  }
  return {"--plot", *flags.plot, OutputFile::for_given_name(flags.force)};
}

std::optional<OutputFile> checkpoint_for(const TrainFlags& flags) {
  if (!flags.save) return std::nullopt;
  const fs::path path = *flags.save;
  // A later run's default plot could replace it, or a later run could take it for a recording.
  if (path.extension() == ".svg" || path.extension() == ".wav") {
    fail<FileError>("--save", "'{}' is named like a result; end it in .safetensors", printable(path.string()));
  }
  std::error_code missing;
  const bool continues = !flags.force && flags.resume && equivalent(path, *flags.resume, missing);
  return OutputFile("--save", path, continues ? Existing::continue_from : OutputFile::for_given_name(flags.force));
}

std::vector<OutputFile> sounds_for(const TrainFlags& flags, const std::string& model) {
  if (model != "vqvae" && model != "denoise") return {};
  const fs::path path = flags.output.value_or(model + ".wav");
  if (path.extension() != ".wav") fail<FileError>("--output", "'{}' must end in .wav", printable(path.string()));
  const auto named = [&](const char* ending) {
    return OutputFile("--output", path.parent_path() / (path.stem().string() + ending),
                      flags.output ? OutputFile::for_given_name(flags.force) : Existing::keep);
  };
  if (model == "vqvae") return {named(".wav")};
  return {named("-before.wav"), named("-after.wav")};
}

/// The files of --data or --noise that the model may read. The model itself reports a folder that it cannot use.
std::vector<fs::path> data_files(const fs::path& source, const std::string& model) {
  if (!is_directory(source)) return {source};
  if (model != "amplifier" && model != "darcy") return find_audio_files(source);
  std::vector<fs::path> paths;
  std::error_code unreadable;
  for (const fs::directory_entry& entry : fs::directory_iterator(source, unreadable)) {
    if (entry.path().extension() == (model == "darcy" ? ".npy" : ".csv")) paths.push_back(entry.path());
  }
  return paths;
}

/// A later run would train on a result that has joined the recordings.
void require_outside(const OutputFile& sound, const fs::path& source, const std::vector<fs::path>& recordings) {
  // Links can bring recordings into a folder from elsewhere.
  const auto is_joined = [&](const fs::path& recording) {
    return models::lies_within(sound.path(), recording.parent_path());
  };
  if (models::lies_within(sound.path(), source) ||
      (is_directory(source) && std::ranges::any_of(recordings, is_joined))) {
    fail<FileError>("--output", "'{}' lies among the recordings in '{}'; name a file elsewhere",
                    printable(sound.path().string()), printable(source.string()));
  }
}

}  // namespace

RunFiles::RunFiles(const TrainFlags& flags, const std::string& model)
    : plot(plot_for(flags, model)),
      plots_to_stream(is_other(plot.path())),
      checkpoint(checkpoint_for(flags)),
      sounds(sounds_for(flags, model)) {
  if (sounds.size() == 2) sounds[0].number_like(sounds[1]);
  for (const std::string& source : {flags.data.value_or(""), flags.noise.value_or("")}) {
    if (source.empty()) continue;
    const std::vector<fs::path> inputs = data_files(source, model);
    for (const OutputFile& sound : sounds) require_outside(sound, source, inputs);
    for (const OutputFile* file : all()) {
      for (const fs::path& input : inputs) file->require_not(input);
    }
  }
  std::set<fs::path> places;
  for (OutputFile* file : all()) {
    if (flags.resume && !(checkpoint && file == &*checkpoint)) file->require_not(*flags.resume);
    file->check();
    if (!places.insert(weakly_canonical(absolute(file->path()))).second) {
      fail<FileError>(file->flag(), "'{}' is also another result; name another file", printable(file->path().string()));
    }
  }
}

void RunFiles::announce() {
  if (checkpoint) say("The checkpoint goes to {}.\n", printable(checkpoint->path().string()));
  for (const OutputFile* file : all()) file->announce();
}

std::vector<OutputFile*> RunFiles::all() {
  std::vector<OutputFile*> files;
  if (!plots_to_stream) files.push_back(&plot);
  for (OutputFile& sound : sounds) files.push_back(&sound);
  if (checkpoint) files.push_back(&*checkpoint);
  return files;
}

}  // namespace argand::cli
