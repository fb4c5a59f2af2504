#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>

namespace argand::cli {

struct FileFormat {
  enum Kind : std::uint8_t { audio, npy, npz, raw, safetensors, sigmf, table };

  Kind kind;
  /// Only for raw I/Q.
  std::string datatype{};
};

/// Goes by the name for SigMF and raw I/Q, and else by the contents. The flag `--datatype` makes any file raw I/Q,
/// whose reader then refuses one that is plainly in another format.
FileFormat format_of(const std::filesystem::path& path, const std::optional<std::string>& datatype);

}  // namespace argand::cli
