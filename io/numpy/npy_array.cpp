#include <argand/io/numpy/npy_array.hpp>
#include <argand/kernels/copy.hpp>
#include <argand/tensor/impl.hpp>

#include <cstring>

namespace argand::detail {
namespace {

Shape order_of(const NpyHeader& header) {
  Shape order = row_major_order(header.shape.size());
  if (header.fortran_order) std::ranges::reverse(order);
  return order;
}

bool is_swapped(const NpyHeader& header) { return header.big_endian != (std::endian::native == std::endian::big); }

template <int width>
void reverse_each(char* data, int64_t bytes) {
  for (int64_t i = 0; i < bytes; i += width) std::reverse(data + i, data + i + width);
}

void swap_bytes(const NpyHeader& header, char* data, int64_t bytes) {
  const int64_t width = header.kind == 'c' ? header.item_size / 2 : header.item_size;
  if (width == 2) reverse_each<2>(data, bytes);
  if (width == 4) reverse_each<4>(data, bytes);
  if (width == 8) reverse_each<8>(data, bytes);
}

/// In place and from the back, so that no item is overwritten before it is read.
template <class From, class To>
void convert(char* data, int64_t count) {
  for (int64_t i = count - 1; i >= 0; --i) {
    From item;
    std::memcpy(&item, data + i * sizeof(From), sizeof(From));
    const auto value = static_cast<To>(item);  // NOLINT(bugprone-signed-char-misuse): int8 is a number here
    std::memcpy(data + i * sizeof(To), &value, sizeof(To));
  }
}

void require_int64(const std::string& name, const char* data, int64_t count) {
  for (int64_t i = 0; i < count; ++i) {
    std::uint64_t item = 0;
    std::memcpy(&item, data + i * sizeof(item), sizeof(item));
    if (!std::in_range<int64_t>(item)) fail<FileError>(name, "the uint64 value {} does not fit i64", item);
  }
}

/// Turns the file's items into the dtype's.
void decode(const std::string& name, const NpyHeader& header, char* data, int64_t count) {
  if (is_swapped(header)) swap_bytes(header, data, count * header.item_size);
  const auto is = [&](char kind, int64_t size) { return header.kind == kind && header.item_size == size; };
  if (is('b', 1)) convert<std::uint8_t, bool>(data, count);  // NumPy takes any byte but 0 as true
  if (is('i', 1)) convert<std::int8_t, std::int32_t>(data, count);
  if (is('i', 2)) convert<std::int16_t, std::int32_t>(data, count);
  if (is('u', 1)) convert<std::uint8_t, std::int32_t>(data, count);
  if (is('u', 2)) convert<std::uint16_t, std::int32_t>(data, count);
  if (is('u', 4)) convert<std::uint32_t, int64_t>(data, count);
  if (is('u', 8)) require_int64(name, data, count);
}

/// On the host, in the file's dtype and order.
Tensor items_of(const Tensor& array, const NpyHeader& header) {
  Tensor host = array.to(Device::cpu());
  if (host.dtype() == header.dtype && view_of(host).is_dense(order_of(header))) return host;
  Tensor items = allocate("write_npy", header.shape, header.dtype, {}, order_of(header));
  kernels::copy(view_of(host), view_of(items));
  return items;
}

}  // namespace

Tensor read_npy_items(const NpyInput& input, const NpyHeader& header) {
  Tensor array = allocate(input.name, header.shape, header.dtype, {}, order_of(header));
  const int64_t width = element_size(header.dtype);
  for (int64_t first = 0; first < array.numel(); first += npy_block / width) {
    const int64_t count = std::min(npy_block / width, array.numel() - first);
    char* block = reinterpret_cast<char*>(view_of(array).data) + first * width;
    input.read(block, count * header.item_size);
    decode(input.name, header, block, count);
  }
  return array;
}

NpyEncoder::NpyEncoder(std::string_view op, const Tensor& array, const WriteNpyOptions& options) {
  const View& view = view_of(op, array);
  array_ = array.detach();
  header_ = make_npy_header(view.dtype, view.shape, options.fortran_order, options.byte_order == std::endian::big);
  encoded_header_ = encode_npy_header(header_);
}

int64_t NpyEncoder::size() const { return std::ssize(encoded_header_) + array_.numel() * header_.item_size; }

std::string_view NpyEncoder::next_block() {
  if (position_ == 0) {
    position_ = std::ssize(encoded_header_);
    return encoded_header_;
  }
  if (position_ == size()) {
    items_ = Tensor();
    std::string().swap(swapped_);
    return {};
  }
  if (!items_.defined()) items_ = items_of(array_, header_);
  const char* first = reinterpret_cast<const char*>(view_of(items_).data) + (position_ - std::ssize(encoded_header_));
  const std::string_view block(first, std::min(npy_block, size() - position_));
  position_ += std::ssize(block);
  if (!is_swapped(header_)) return block;
  swapped_ = block;
  swap_bytes(header_, swapped_.data(), std::ssize(swapped_));
  return swapped_;
}

}  // namespace argand::detail
