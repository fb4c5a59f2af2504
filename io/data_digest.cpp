#include <argand/io/data_digest.hpp>
#include <argand/io/digest.hpp>
#include <argand/io/file.hpp>
#include <argand/tensor/impl.hpp>

namespace argand {

DataDigest::DataDigest() : digest_(std::make_unique<detail::Digest>(detail::Digest::Algorithm::sha256)) {}
DataDigest::~DataDigest() = default;

std::string DataDigest::finish() { return digest_->finish(); }

// Each piece begins with its size, so that no two sequences of pieces give the same bytes.

DataDigest& DataDigest::add_text(std::string_view text) {
  digest_->add(detail::encode_unsigned(text.size(), 8));
  digest_->add(text);
  return *this;
}

DataDigest& DataDigest::add_values(const Tensor& values) {
  const Tensor flat = values.detach().to(Device::cpu()).flatten().contiguous();
  const auto bytes = static_cast<std::size_t>(flat.numel() * element_size(flat.dtype()));
  return add_text({reinterpret_cast<const char*>(detail::view_of(flat).data), bytes});
}

DataDigest& DataDigest::add_file(const std::filesystem::path& path) {
  constexpr int64_t block = 1 << 16;
  const detail::InputFile file(path);
  digest_->add(detail::encode_unsigned(file.size(), 8));
  for (int64_t offset = 0; offset < file.size(); offset += block) digest_->add(file.read(offset, block));
  return *this;
}

}  // namespace argand
