#pragma once

#include <argand/core/error.hpp>
#include <argand/tensor/tensor.hpp>

#include <filesystem>
#include <map>
#include <string>
#include <vector>

// Named tensors in the safetensors format; for a model and its training, see Checkpoint. Readers give tensors on the
// host, and throw FileError for a file that is damaged. Files that are written here carry checksums.
namespace argand {

struct SafetensorsHeader {
  /// A tensor as `read_safetensors` would give it.
  struct Entry {
    DType dtype = f32;
    Shape shape{};
  };

  std::map<std::string, Entry> tensors;
  /// Without the keys that begin with "argand.", which belong to the format.
  std::map<std::string, std::string> metadata;
  /// The other tensors, which no dtype holds, each with its type in the file, such as F8_E4M3.
  std::map<std::string, std::string> unsupported{};
};

/// Checks and describes a file without reading its tensors.
SafetensorsHeader read_safetensors_header(const std::filesystem::path& path);

struct ReadSafetensorsOptions {
  /// The tensors to read, which must exist; by default all.
  std::vector<std::string> names{};
};

/// Integers of 1 and 2 bytes become i32, and unsigned ones of 4 and 8 bytes i64.
std::map<std::string, Tensor> read_safetensors(const std::filesystem::path& path,
                                               const ReadSafetensorsOptions& options = {});

struct WriteSafetensorsOptions {
  /// UTF-8 text. No key may begin with "argand.".
  std::map<std::string, std::string> metadata{};
};

/// Takes any dtype, strides and device, and replaces a file only once it is complete. The format lacks cf16, cbf16 and
/// cf64, so other programs see them as real, with a last dimension of 2.
void write_safetensors(const std::filesystem::path& path, const std::map<std::string, Tensor>& tensors,
                       const WriteSafetensorsOptions& options = {});

}  // namespace argand
