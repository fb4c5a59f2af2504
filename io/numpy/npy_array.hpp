#pragma once

#include <argand/io/npy.hpp>
#include <argand/io/numpy/npy_header.hpp>

namespace argand::detail {

/// Bytes are handled in blocks of this size, which stay in the cache from reading to converting.
inline constexpr int64_t npy_block = int64_t{1} << 18;

/// Reads what follows the header, straight into the tensor.
Tensor read_npy_items(const NpyInput& input, const NpyHeader& header);

/// Serves the bytes of a tensor's .npy file. It holds a copy only if the tensor needs converting, and only while the
/// items are being served.
class NpyEncoder {
 public:
  NpyEncoder(std::string_view op, const Tensor& array, const WriteNpyOptions& options);

  int64_t size() const;
  /// Returns the next block, which is empty at the end. It is valid until the next call.
  std::string_view next_block();

 private:
  Tensor array_;
  NpyHeader header_;
  std::string encoded_header_;
  int64_t position_ = 0;
  Tensor items_;
  std::string swapped_;
};

}  // namespace argand::detail
