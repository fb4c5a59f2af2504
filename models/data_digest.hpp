#pragma once

#include <argand/io/digest.hpp>
#include <argand/tensor/tensor.hpp>

#include <filesystem>

namespace argand::models {

/// A SHA-256 hash that tells one data set from another. It is given what was read, before any arithmetic, since
/// machines round differently.
class DataDigest {
 public:
  /// Says what follows, such as its split or its label.
  DataDigest& add_text(std::string_view text);
  /// Of a tensor on the host.
  DataDigest& add_values(const Tensor& values);
  /// The contents, and not the name. Throws FileError.
  DataDigest& add_file(const std::filesystem::path& path);
  std::string finish() { return digest_.finish(); }

 private:
  detail::Digest digest_{detail::Digest::Algorithm::sha256};
};

}  // namespace argand::models
