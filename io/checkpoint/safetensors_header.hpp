#pragma once

#include <argand/io/file.hpp>
#include <argand/io/numpy/npy_header.hpp>

#include <map>
#include <optional>
#include <string>
#include <string_view>

// The header is the JSON text that stands between a safetensors file's first eight bytes and its data.
namespace argand::detail {

inline constexpr int64_t longest_safetensors_header = int64_t{8} << 20;

struct StoredTensor {
  /// The dtype as the format names it, such as F32.
  std::string type;
  /// The items are those of a little-endian NumPy array. If the type is not supported, only their shape is known.
  NpyHeader items;
  bool is_supported = true;
  /// The offset counts from the start of the data.
  int64_t offset = 0;
  int64_t bytes = 0;
  /// Other programs' files have none, and nor have those of the first release.
  std::optional<std::uint64_t> checksum{};

  /// Returns the sizes as the header lists them, such as "3,2".
  std::string stated_shape() const;
};

struct SafetensorsLayout {
  std::map<std::string, StoredTensor> tensors;
  /// This holds only the user's metadata.
  std::map<std::string, std::string> metadata;
};

/// Reads the header between these offsets. Checks that the tensors fill exactly the rest of the file, and the header's
/// checksum.
SafetensorsLayout read_safetensors_layout(const File& input, int64_t begin, int64_t end);

/// Returns how a tensor is written, but for its offset and checksum.
StoredTensor stored_as(DType dtype, const Shape& shape);
/// The header is padded so that the data are aligned to 8 bytes. Its length does not depend on the checksums.
std::string encode_safetensors_header(std::string_view op, const SafetensorsLayout& layout);

}  // namespace argand::detail
