#pragma once

#include <argand/core/error.hpp>
#include <argand/tensor/tensor.hpp>

#include <filesystem>
#include <map>
#include <string>
#include <vector>

// These functions read and write named tensors in the safetensors format; to save a model and its training state, use
// Checkpoint. Readers return tensors on the host, and throw FileError for a file that is damaged. Files that are
// written here carry checksums.
namespace argand {

/// The table of contents of a safetensors file.
struct SafetensorsHeader {
  /// An Entry describes a tensor as `read_safetensors` would return it.
  struct Entry {
    DType dtype = f32;
    Shape shape{};
  };

  std::map<std::string, Entry> tensors;
  /// The file's metadata, without the keys that begin with "argand.", which the library reserves.
  std::map<std::string, std::string> metadata;
  /// The tensors that no dtype can hold, each with its type in the file, such as F8_E4M3.
  std::map<std::string, std::string> unsupported{};
};

/// Checks and describes a file without reading its tensors.
SafetensorsHeader read_safetensors_header(const std::filesystem::path& path);

struct ReadSafetensorsOptions {
  /// The tensors to read, which must exist. By default all are read.
  std::vector<std::string> names{};
};

/// Reads tensors by name. Integers of 1 and 2 bytes become i32, and unsigned ones of 4 and 8 bytes become i64.
std::map<std::string, Tensor> read_safetensors(const std::filesystem::path& path,
                                               const ReadSafetensorsOptions& options = {});

struct WriteSafetensorsOptions {
  /// Keys and values are UTF-8 text. No key may begin with "argand.".
  std::map<std::string, std::string> metadata{};
};

/// Writes tensors of any dtype, strides and device, and replaces an existing file only once the new one is complete.
/// The format lacks cf16, cbf16 and cf64, so other programs see those as real, with a last dimension of 2.
void write_safetensors(const std::filesystem::path& path, const std::map<std::string, Tensor>& tensors,
                       const WriteSafetensorsOptions& options = {});

}  // namespace argand
