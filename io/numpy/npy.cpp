#include <argand/io/file.hpp>
#include <argand/io/foreign_format.hpp>
#include <argand/io/numpy/npy_array.hpp>

namespace argand {

using namespace detail;

Tensor read_npy(const std::filesystem::path& path) {
  const InputFile file(path);
  refuse_foreign_format(file);
  int64_t position = 0;
  const NpyInput input = {file.name(), file.size(),
                          [&](void* target, int64_t bytes) { position += file.read(position, target, bytes); }};
  return read_npy_items(input, read_npy_header(input));
}

void write_npy(const std::filesystem::path& path, const Tensor& array, const WriteNpyOptions& options) {
  NpyEncoder encoder("write_npy", array, options);
  AtomicFile file(path);
  while (file.size() < encoder.size()) {
    const std::string_view block = encoder.next_block();
    file.write(file.size(), block.data(), std::ssize(block));
  }
  file.commit();
}

}  // namespace argand
