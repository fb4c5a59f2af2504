#include <argand/core/check.hpp>
#include <argand/io/numpy/npy_array.hpp>
#include <argand/io/numpy/npz_source.hpp>

namespace argand {

using namespace detail;

namespace {

constexpr std::string_view op = "write_npz";

void check_names(const std::map<std::string, Tensor>& arrays) {
  constexpr int64_t longest_name = 1000;
  constexpr int64_t entry_overhead = 46 + 28 + 4;  // with zip64's sizes and ".npy"
  int64_t directory = 0;
  for (const auto& [name, array] : arrays) {
    if (std::ssize(name) > longest_name || printable(name) != name) {
      fail(op, "a name must be UTF-8 of at most {} bytes without control characters, but one is {}", longest_name,
           quoted_text(name));
    }
    if (!array.defined()) fail(op, "the tensor named {} is undefined", quoted_text(name));
    directory += entry_overhead + std::ssize(name);
  }
  if (directory > longest_zip_directory) {
    fail(op,
         "{} arrays would exceed the {} MiB that read_npz allows a table of contents; stack them, or split the file",
         arrays.size(), longest_zip_directory >> 20);
  }
}

/// An archive that starts empty and goes into `file`.
ZipHandler serve_output(AtomicFile& file) {
  return [&file, position = int64_t{0}](zip_source_cmd_t command, void* data, int64_t length) mutable -> int64_t {
    switch (command) {
      case ZIP_SOURCE_SUPPORTS: return ZIP_SOURCE_SUPPORTS_WRITABLE;
      case ZIP_SOURCE_STAT: return report_size(data, 0);
      case ZIP_SOURCE_TELL_WRITE: return position;
      case ZIP_SOURCE_SEEK_WRITE:
        position = sought_position(data, length, position, file.size());
        return std::min<int64_t>(position, 0);
      case ZIP_SOURCE_WRITE:
        file.write(position, data, length);
        position += length;
        return length;
      default: return 0;
    }
  };
}

ZipHandler serve_array(NpyEncoder array) {
  return [encoder = std::move(array), block = std::string_view()](zip_source_cmd_t command, void* data,
                                                                  int64_t length) mutable -> int64_t {
    switch (command) {
      case ZIP_SOURCE_SUPPORTS: return ZIP_SOURCE_SUPPORTS_READABLE;
      case ZIP_SOURCE_STAT: return report_size(data, encoder.size());
      case ZIP_SOURCE_READ: {
        if (block.empty()) block = encoder.next_block();
        const std::size_t count = block.copy(static_cast<char*>(data), length);
        block.remove_prefix(count);
        return static_cast<int64_t>(count);
      }
      default: return 0;
    }
  };
}

void write_members(AtomicFile& file, const std::map<std::string, Tensor>& arrays, const WriteNpzOptions& options) {
  constexpr int zlib_default_level = 6;  // libzip's own is 9, which is much slower for little gain
  constexpr int first_dos_date = 1 << 5 | 1;
  ZipArchive archive(file.name(), ZIP_CREATE | ZIP_TRUNCATE, serve_output(file));
  for (const auto& [name, array] : arrays) {
    const int64_t index =
        archive.add(name + ".npy", serve_array({op, array, {options.fortran_order, options.byte_order}}));
    // With a fixed date, the same arrays give the same file.
    if (zip_file_set_dostime(archive.get(), index, 0, first_dos_date, 0) != 0 ||
        zip_set_file_compression(archive.get(), index, options.compress ? ZIP_CM_DEFLATE : ZIP_CM_STORE,
                                 options.compress ? zlib_default_level : 0) != 0) {
      archive.fail_at(file.name());
    }
  }
  archive.close();
}

}  // namespace

void write_npz(const std::filesystem::path& path, const std::map<std::string, Tensor>& arrays,
               const WriteNpzOptions& options) {
  check_names(arrays);
  AtomicFile file(path);
  if (arrays.empty()) {
    // libzip writes no archive without members. It is the closing record alone.
    constexpr std::array<char, 22> closing_record = {'P', 'K', 5, 6};
    file.write(0, closing_record.data(), closing_record.size());
  } else {
    write_members(file, arrays, options);
  }
  file.commit();
}

}  // namespace argand
