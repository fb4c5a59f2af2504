#include <argand/core/error.hpp>
#include <argand/io/digest.hpp>

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <openssl/evp.h>

#include <array>

namespace argand::detail {
namespace {

void require_success(bool succeeded) {
  if (!succeeded) throw Error("OpenSSL's libcrypto cannot compute a SHA-2 checksum; check its configuration");
}

}  // namespace

Digest::Digest(Algorithm algorithm) : context_(EVP_MD_CTX_new(), EVP_MD_CTX_free) {
  if (!context_) throw std::bad_alloc();
  const EVP_MD* method = algorithm == Algorithm::sha256 ? EVP_sha256() : EVP_sha512();
  require_success(EVP_DigestInit_ex(context_.get(), method, nullptr) == 1);
}

void Digest::add(const void* data, std::size_t bytes) {
  require_success(EVP_DigestUpdate(context_.get(), data, bytes) == 1);
}

std::string Digest::finish() {
  std::array<unsigned char, EVP_MAX_MD_SIZE> hash{};
  unsigned length = 0;
  require_success(EVP_DigestFinal_ex(context_.get(), hash.data(), &length) == 1);
  return fmt::format("{:02x}", fmt::join(hash.begin(), hash.begin() + length, ""));
}

}  // namespace argand::detail
