#pragma once

#include <argand/io/file.hpp>

#include <zip.h>

#include <functional>
#include <memory>

// These adapters run libzip on our own files and buffers.
namespace argand::detail {

/// The most that an archive's table of contents may take, which is enough for about 100,000 arrays.
inline constexpr int64_t longest_zip_directory = int64_t{8} << 20;

/// Answers the commands of one libzip source, but for those about errors and its lifetime. It may throw.
using ZipHandler = std::function<int64_t(zip_source_cmd_t command, void* data, int64_t length)>;

/// Answers ZIP_SOURCE_STAT.
int64_t report_size(void* data, int64_t size);
/// Returns the position that ZIP_SOURCE_SEEK asks for, or -1 if it is outside the source.
int64_t sought_position(void* data, int64_t length, int64_t position, int64_t size);

class ZipArchive {
 public:
  /// `name` starts each message, and `flags` are zip_open's.
  ZipArchive(std::string name, int flags, ZipHandler file);
  ZipArchive(const ZipArchive&) = delete;
  ZipArchive& operator=(const ZipArchive&) = delete;

  zip_t* get() const { return handle_.get(); }
  /// Returns the index of the new member.
  int64_t add(const std::string& member, ZipHandler contents);
  /// Writes the members.
  void close();
  /// Throws what a handler threw, if any did, and else `error`: by default the archive's last.
  [[noreturn]] void fail_at(const std::string& place, zip_error_t* error = nullptr) const;

 private:
  using Source = std::unique_ptr<zip_source_t, void (*)(zip_source_t*)>;
  Source make_source(ZipHandler handler);

  std::string name_;
  bool reading_;
  CallbackError error_;
  std::unique_ptr<zip_t, void (*)(zip_t*)> handle_{nullptr, zip_discard};
};

}  // namespace argand::detail
