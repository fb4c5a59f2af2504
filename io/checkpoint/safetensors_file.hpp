#pragma once

#include <argand/io/checkpoint/safetensors_header.hpp>
#include <argand/io/file.hpp>
#include <argand/tensor/tensor.hpp>

namespace argand::detail {

/// An open file whose header is checked. It stays the same file if a writer replaces the path.
class SafetensorsFile {
 public:
  explicit SafetensorsFile(const std::filesystem::path& path);

  const std::string& name() const { return file_.name(); }
  const SafetensorsLayout& layout() const { return layout_; }
  /// Gives one of the layout's tensors, row-major and on the host, once it matches its checksum.
  Tensor read(const std::string& tensor_name) const;
  /// Only compares the tensor with its checksum, if it has one.
  void verify(const std::string& tensor_name) const;
  /// Throws if no dtype holds the tensor.
  void require_supported(const std::string& tensor_name) const;

 private:
  InputFile file_;
  int64_t data_start_ = 0;
  SafetensorsLayout layout_;
};

}  // namespace argand::detail
