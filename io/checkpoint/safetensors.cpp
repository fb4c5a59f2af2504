#include <argand/io/checkpoint/safetensors_checksum.hpp>
#include <argand/io/checkpoint/safetensors_file.hpp>
#include <argand/io/foreign_format.hpp>
#include <argand/io/numpy/npy_array.hpp>
#include <argand/io/safetensors.hpp>
#include <argand/tensor/impl.hpp>

#include <bit>

namespace argand {

using namespace detail;

namespace {

static_assert(std::endian::native == std::endian::little, "Tensors are read and written as they lie in memory");

constexpr int length_bytes = 8;

}  // namespace

SafetensorsFile::SafetensorsFile(const std::filesystem::path& path) : file_(path) {
  refuse_foreign_format(file_);
  const std::string start = file_.read(0, length_bytes);
  if (file_.size() < length_bytes) fail<FileError>(name(), "{} bytes are too few for safetensors", file_.size());
  const std::uint64_t length = decode_unsigned(start);
  if (std::cmp_greater(length, longest_safetensors_header)) {
    fail<FileError>(name(), "this is no safetensors file, or its header of {} bytes is beyond the limit of {}", length,
                    longest_safetensors_header);
  }
  data_start_ = length_bytes + static_cast<int64_t>(length);
  if (data_start_ > file_.size()) {
    fail<FileError>(name(), "the file is truncated: its header ends at byte {}, but there are {}", data_start_,
                    file_.size());
  }
  layout_ = read_safetensors_layout(file_, length_bytes, data_start_);
}

Tensor SafetensorsFile::read(const std::string& tensor_name) const {
  require_supported(tensor_name);
  const StoredTensor& stored = layout_.tensors.at(tensor_name);
  int64_t position = data_start_ + stored.offset;
  if (!is_floating(stored.items.dtype)) {
    verify(tensor_name);  // first, since the items are converted as they are read
    const auto next = [&](void* target, int64_t bytes) { position += file_.read(position, target, bytes); };
    return read_npy_items({name(), stored.bytes, next}, stored.items);
  }
  // Threads share the clearing and filling of new pages, and hash each piece while it is in the cache.
  Tensor tensor = allocate(name(), stored.items.shape, stored.items.dtype, {});
  const auto fill = [&](int64_t offset, int64_t bytes, std::string& /*buffer*/) {
    void* piece = view_of(tensor).data + offset;
    file_.read(position + offset, piece, bytes);
    return piece;
  };
  const std::uint64_t checksum = tensor_checksum(stored.bytes, fill);
  if (stored.checksum.value_or(checksum) != checksum) fail_on_checksum(name(), quoted_text(tensor_name));
  return tensor;
}

void SafetensorsFile::verify(const std::string& tensor_name) const {
  const StoredTensor& stored = layout_.tensors.at(tensor_name);
  const auto read_piece = [&](int64_t offset, int64_t bytes, std::string& buffer) {
    buffer.resize(bytes);
    file_.read(data_start_ + stored.offset + offset, buffer.data(), bytes);
    return buffer.data();
  };
  if (stored.checksum && *stored.checksum != tensor_checksum(stored.bytes, read_piece)) {
    fail_on_checksum(name(), quoted_text(tensor_name));
  }
}

void SafetensorsFile::require_supported(const std::string& tensor_name) const {
  const StoredTensor& stored = layout_.tensors.at(tensor_name);
  if (stored.is_supported) return;
  fail<FileError>(name(),
                  "{} has the dtype {}, which is not supported; convert it to F16, BF16 or F32, or read only the other "
                  "tensors, by their names",
                  quoted_text(tensor_name), quoted_text(stored.type));
}

SafetensorsHeader read_safetensors_header(const std::filesystem::path& path) {
  const SafetensorsFile file(path);
  SafetensorsHeader header{{}, file.layout().metadata};
  for (const auto& [name, stored] : file.layout().tensors) {
    if (stored.is_supported) {
      header.tensors[name] = {stored.items.dtype, stored.items.shape};
    } else {
      header.unsupported[name] = stored.type;
    }
  }
  return header;
}

std::map<std::string, Tensor> read_safetensors(const std::filesystem::path& path,
                                               const ReadSafetensorsOptions& options) {
  const SafetensorsFile file(path);
  const std::map<std::string, StoredTensor>& stored = file.layout().tensors;
  std::map<std::string, Tensor> tensors;
  for (const std::string& name : options.names) {
    if (!stored.contains(name)) fail<FileError>(file.name(), "there is no tensor named {}", quoted_text(name));
    tensors.try_emplace(name);
  }
  if (options.names.empty()) {
    for (const auto& [name, tensor] : stored) tensors.try_emplace(name);
  }
  for (const auto& [name, tensor] : tensors) file.require_supported(name);
  for (auto& [name, tensor] : tensors) tensor = file.read(name);
  return tensors;
}

void write_safetensors(const std::filesystem::path& path, const std::map<std::string, Tensor>& tensors,
                       const WriteSafetensorsOptions& options) {
  constexpr std::string_view op = "write_safetensors";
  SafetensorsLayout layout{{}, options.metadata};
  // With the widest items first, all are aligned for readers that map the file.
  std::multimap<int64_t, std::string, std::greater<>> names_by_width;
  for (const auto& [name, tensor] : tensors) {
    if (!tensor.defined()) fail(op, "the tensor {} is undefined", quoted_text(name));
    names_by_width.emplace(element_size(tensor.dtype()), name);
  }
  int64_t data_bytes = 0;
  for (const auto& [width, name] : names_by_width) {
    StoredTensor& stored = layout.tensors[name] = stored_as(tensors.at(name).dtype(), tensors.at(name).shape());
    stored.offset = data_bytes;
    if (__builtin_add_overflow(data_bytes, stored.bytes, &data_bytes)) fail(op, "the tensors exceed 2^63 bytes");
  }
  // The checksums are known only after the data, but the header's length and its faults are known now.
  const int64_t data_start = length_bytes + std::ssize(encode_safetensors_header(op, layout));

  AtomicFile file(path);
  for (const auto& [width, name] : names_by_width) {
    const Tensor items = tensors.at(name).detach().to(Device::cpu()).contiguous();
    const auto* data = view_of(items).data;
    StoredTensor& stored = layout.tensors.at(name);
    stored.checksum =
        tensor_checksum(stored.bytes, [&](int64_t offset, int64_t, std::string&) { return data + offset; });
    file.write(data_start + stored.offset, data, stored.bytes);
  }
  const std::string header = encode_safetensors_header(op, layout);
  const std::string start = encode_unsigned(header.size(), length_bytes) + header;
  file.write(0, start.data(), std::ssize(start));
  file.commit();
}

}  // namespace argand
