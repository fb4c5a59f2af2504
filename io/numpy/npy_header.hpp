#pragma once

#include <argand/core/dtype.hpp>
#include <argand/core/shape.hpp>

#include <functional>
#include <string>

namespace argand::detail {

/// Provides the bytes of one .npy array, in a file of its own or in an archive.
struct NpyInput {
  /// Starts each message.
  std::string name;
  int64_t size;
  /// Gives exactly the next `bytes`, or throws.
  std::function<void(void* target, int64_t bytes)> read;
};

struct NpyHeader {
  /// NumPy's letter: b, i, u, f or c.
  char kind = 'f';
  int64_t item_size = 4;
  bool big_endian = false;
  bool fortran_order = false;
  Shape shape{};
  /// The narrowest dtype that holds the items.
  DType dtype = f32;
};

/// Reads up to the first item, and checks that the rest of the input is exactly the items.
NpyHeader read_npy_header(const NpyInput& input);

/// Makes the header for an array of a dtype, which is widened if NumPy lacks it.
NpyHeader make_npy_header(DType dtype, const Shape& shape, bool fortran_order, bool big_endian);
/// Encodes the header as version 1.0, which every NumPy reads.
std::string encode_npy_header(const NpyHeader& header);

}  // namespace argand::detail
