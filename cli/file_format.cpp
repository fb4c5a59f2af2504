#include <argand/cli/file_format.hpp>
#include <argand/core/check.hpp>
#include <argand/io/audio/audio_container.hpp>
#include <argand/io/foreign_format.hpp>
#include <argand/io/iq/iq_samples.hpp>

#include <algorithm>

namespace argand::cli {

FileFormat format_of(const std::filesystem::path& path, const std::optional<std::string>& datatype) {
  using enum FileFormat::Kind;
  const std::string extension = detail::extension_of(path);
  // Raw samples can start with any bytes, so their name decides.
  if (datatype) return {raw, detail::checked_datatype("--datatype", *datatype).name()};
  if (const auto named_type = detail::datatype_of_extension(path)) return {raw, named_type->name()};
  if (extension.starts_with(".sigmf") || (!exists(path) && std::filesystem::exists(path.string() + ".sigmf-meta"))) {
    return {sigmf};
  }

  const detail::InputFile file(path);
  detail::refuse_foreign_format(file);
  const std::string start = file.read(0, 512);
  const auto starts = [&](auto... magic) { return (start.starts_with(magic) || ...); };
  const auto named = [&](auto... wanted) { return ((extension == wanted) || ...); };
  if (starts("\x93NUMPY")) return {npy};
  if ((starts("PK\3\4") && start.find(".npy") != std::string::npos) || named(".npz")) return {npz};
  if (starts("RIFF", "RIFX", "RF64", "fLaC", "OggS", "ID3") || detail::has_audio_extension(path)) return {audio};
  if (named(".npy")) return {npy};
  // The format has no magic number: a short length, and then JSON.
  if (named(".safetensors") || start.find(std::string_view("\0\0\0\0{", 5)) == 4) return {safetensors};
  const bool is_binary = std::ranges::any_of(start, [](char c) { return c >= 0 && c < '\t'; });
  if (named(".bin", ".iq", ".raw") || (is_binary && !starts("\xFF\xFE", "\xFE\xFF"))) {
    detail::fail<FileError>(file.name(), "the format is unknown: the file starts with {}; {}",
                            detail::quoted_text(start.substr(0, 12)),
                            starts("PK\3\4") ? "if it is a spreadsheet, save it as CSV; else unpack this zip archive"
                                             : "if it is raw I/Q, give --datatype, such as cf32, ci16, ci8 or cu8");
  }
  return {table};
}

}  // namespace argand::cli
