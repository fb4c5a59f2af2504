#include <argand/core/check.hpp>
#include <argand/io/checkpoint/safetensors_checksum.hpp>
#include <argand/io/file.hpp>
#include <argand/kernels/cpu/support/parallel.hpp>

#include <xxhash.h>

#include <charconv>

namespace argand::detail {
namespace {

// With two keys, damage to the name of one cannot make the file look like one without checksums.
constexpr const char* header_key = "argand.checksum.header";
constexpr const char* tensors_key = "argand.checksum.tensors";

constexpr std::size_t hex_digits = 16;

std::string in_hex(std::uint64_t checksum) { return fmt::format("{:0{}x}", checksum, hex_digits); }

/// It covers what the header means and not how it is spelled, so that other programs may copy a file in their own way.
/// A wrong offset shows in the tensor's checksum.
std::string header_checksum(const std::map<std::string, StoredTensor>& tensors, const Metadata& metadata) {
  std::string text;
  const auto add = [&](const std::string& field) {
    text.append(std::to_string(field.size())).append(":").append(field);
  };
  for (const auto& [key, value] : metadata) {
    if (key == header_key) continue;
    add(key);
    add(value);
  }
  for (const auto& [name, tensor] : tensors) {
    add(name);
    add(tensor.type);
    add(tensor.stated_shape());
  }
  return in_hex(XXH3_64bits(text.data(), text.size()));
}

}  // namespace

std::uint64_t tensor_checksum(int64_t bytes, const PieceSource& source) {
  namespace cpu = kernels::cpu;
  std::vector<std::uint64_t> hashes(ceil_div(bytes, checksum_piece_bytes));
  cpu::parallel_ranges(bytes, checksum_piece_bytes, hashes.size() > 1 ? cpu::thread_limit() : 1, [&](cpu::Range range) {
    std::string buffer;
    for (int64_t offset = range.begin; offset < range.end; offset += checksum_piece_bytes) {
      const int64_t count = std::min(checksum_piece_bytes, range.end - offset);
      hashes[offset / checksum_piece_bytes] = XXH3_64bits(source(offset, count, buffer), count);
    }
  });
  return XXH3_64bits(hashes.data(), hashes.size() * sizeof(std::uint64_t));
}

void add_checksums(const std::map<std::string, StoredTensor>& tensors, Metadata& metadata) {
  std::string& list = metadata[tensors_key];
  for (const auto& [name, tensor] : tensors) list += in_hex(tensor.checksum.value_or(0));
  metadata[header_key] = header_checksum(tensors, metadata);
}

void take_checksums(const std::string& file, std::map<std::string, StoredTensor>& tensors, const Metadata& metadata) {
  const auto header = metadata.find(header_key);
  const auto list = metadata.find(tensors_key);
  if (header == metadata.end() && list == metadata.end()) return;
  if (header == metadata.end() || list == metadata.end() || list->second.size() != hex_digits * tensors.size() ||
      header->second != header_checksum(tensors, metadata)) {
    fail_on_checksum(file, "the header");
  }
  const char* digits = list->second.data();
  for (auto& [name, tensor] : tensors) {
    std::from_chars(digits, digits + hex_digits, tensor.checksum.emplace(), 16);
    digits += hex_digits;
  }
}

void fail_on_checksum(const std::string& file, std::string_view what) {
  fail<FileError>(file,
                  "the file is damaged: {} does not match its checksum; if a program changed it on purpose, that must "
                  "leave out the metadata '{}' and '{}'",
                  what, header_key, tensors_key);
}

}  // namespace argand::detail
