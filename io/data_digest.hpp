#pragma once

#include <argand/tensor/tensor.hpp>

#include <filesystem>
#include <memory>
#include <string>
#include <string_view>

namespace argand {
namespace detail {
class Digest;
}

/// A DataDigest computes a SHA-256 hash that identifies a data set. Give it the data as it was read, before any
/// arithmetic, since machines round differently.
class DataDigest {
 public:
  DataDigest();
  DataDigest(const DataDigest&) = delete;
  DataDigest& operator=(const DataDigest&) = delete;
  ~DataDigest();

  /// Adds text that says what follows, such as its split or its label.
  DataDigest& add_text(std::string_view text);
  /// Adds a tensor's elements, in row-major order.
  DataDigest& add_values(const Tensor& values);
  /// Adds a file's contents, and not its name. Throws FileError.
  DataDigest& add_file(const std::filesystem::path& path);
  /// Returns the hash in hexadecimal. Nothing may be added afterwards.
  std::string finish();

 private:
  std::unique_ptr<detail::Digest> digest_;
};

}  // namespace argand
