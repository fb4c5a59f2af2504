#pragma once

#include <argand/tensor/tensor.hpp>

#include <filesystem>

namespace argand {

/// Reads a text table of two comma-separated columns as a cf64 vector. The columns are I then Q, unless a header names
/// them the other way round. Throws FileError with the file and the line.
Tensor read_iq_table(const std::filesystem::path& path);

}  // namespace argand
