#pragma once

#include <argand/io/checkpoint/safetensors_header.hpp>

#include <functional>

// Argand keeps these checksums in a safetensors file's metadata. They are XXH3 hashes of 64 bits, which take less time
// than reading does. All of this is the stored format.
namespace argand::detail {

using Metadata = std::map<std::string, std::string>;

/// A tensor's bytes are hashed in pieces of this size, so that threads can share them.
inline constexpr int64_t checksum_piece_bytes = int64_t{2} << 20;

/// Gives the address of some of a tensor's bytes, which it may put in `buffer`. Several threads call it at once.
using PieceSource = std::function<const void*(int64_t offset, int64_t bytes, std::string& buffer)>;

std::uint64_t tensor_checksum(int64_t bytes, const PieceSource& source);

/// Adds the tensors' checksums to a file's complete metadata, and then that of the header.
void add_checksums(const std::map<std::string, StoredTensor>& tensors, Metadata& metadata);

/// If a file's complete metadata has checksums, verifies that of the header and gives each tensor its own.
void take_checksums(const std::string& file, std::map<std::string, StoredTensor>& tensors, const Metadata& metadata);

/// `what` is the header, or a tensor.
[[noreturn]] void fail_on_checksum(const std::string& file, std::string_view what);

}  // namespace argand::detail
