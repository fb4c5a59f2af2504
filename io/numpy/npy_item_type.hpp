#pragma once

#include <argand/io/numpy/npy_header.hpp>

// These functions interpret the `descr` of a .npy header, which is anything that numpy.dtype() takes.
namespace argand::detail {

/// Sets the header's kind, item size, byte order and dtype. Throws a FileError that starts with `file`.
void set_item_type(const std::string& file, NpyHeader& header, std::string_view descr);
/// Sets the header's kind, item size and dtype for writing a dtype that NumPy has.
void set_item_type(NpyHeader& header, DType dtype);

}  // namespace argand::detail
