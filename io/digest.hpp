#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <string>
#include <string_view>

struct evp_md_ctx_st;

namespace argand::detail {

/// A SHA-2 hash of bytes that arrive in pieces.
class Digest {
 public:
  enum class Algorithm : std::uint8_t { sha256, sha512 };

  explicit Digest(Algorithm algorithm);

  void add(const void* data, std::size_t bytes);
  void add(std::string_view text) { add(text.data(), text.size()); }
  /// The hash in lower-case hexadecimal. Nothing may be added afterwards.
  std::string finish();

 private:
  std::unique_ptr<evp_md_ctx_st, void (*)(evp_md_ctx_st*)> context_;
};

}  // namespace argand::detail
