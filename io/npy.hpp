#pragma once

#include <argand/core/error.hpp>
#include <argand/tensor/tensor.hpp>

#include <bit>
#include <filesystem>
#include <map>
#include <optional>
#include <string>
#include <vector>

// These functions read and write NumPy's .npy and .npz files. Readers return tensors on the host, and throw FileError
// for a file that is damaged or holds anything but plain numbers. Writers accept any strides and device, and replace an
// existing file only once the new one is complete.
namespace argand {

/// Reads one array. Integers of 1 and 2 bytes become i32, and unsigned ones of 4 and 8 bytes become i64. An array in
/// Fortran order keeps its strides, so call `contiguous()` before `data()`.
Tensor read_npy(const std::filesystem::path& path);

struct ReadNpzOptions {
  detail::ByName by_name{};
  /// The most memory that the arrays may take together. Unless it is set, the file may inflate to no more than
  /// 256 MiB, or 20 times its size if that is more.
  detail::OptionalInteger max_bytes{};
  /// The arrays to read, which must exist. By default all are read. Arrays that are not read may hold anything.
  std::vector<std::string> names{};
};

/// Reads the arrays of an archive, and returns them by their names, without ".npy".
std::map<std::string, Tensor> read_npz(const std::filesystem::path& path, const ReadNpzOptions& options = {});

struct WriteNpyOptions {
  bool fortran_order = false;
  std::endian byte_order = std::endian::little;
};

/// Writes one array. NumPy has no bf16, cf16 or cbf16, so those are widened, exactly, to f32 and cf32.
void write_npy(const std::filesystem::path& path, const Tensor& array, const WriteNpyOptions& options = {});

struct WriteNpzOptions {
  bool fortran_order = false;
  std::endian byte_order = std::endian::little;
  /// Whether to compress the arrays with deflate, as numpy.savez_compressed does.
  bool compress = false;
};

/// Writes the arrays as an archive, each as `write_npy` would.
void write_npz(const std::filesystem::path& path, const std::map<std::string, Tensor>& arrays,
               const WriteNpzOptions& options = {});

}  // namespace argand
