#pragma once

#include <cstdint>
#include <exception>
#include <filesystem>
#include <string>
#include <string_view>
#include <utility>

// The readers and writers of all formats share these helpers. Failures are FileErrors that start with the file's name.
namespace argand::detail {

using std::int64_t;

/// Makes text fit for a message: control characters and bytes that are not UTF-8 become \xNN.
std::string printable(std::string_view text);
/// Does the same for text from inside a file, which is also cut short and put in quotes.
std::string quoted_text(std::string_view text);
/// Changes only ASCII letters, whatever the locale.
std::string lower_case(std::string_view text);
/// Returns the extension in lower case, with its dot.
std::string extension_of(const std::filesystem::path& path);

/// Returns the unsigned number that up to eight bytes encode.
std::uint64_t decode_unsigned(std::string_view bytes, bool big_endian = false);
std::string encode_unsigned(std::uint64_t value, int bytes, bool big_endian = false);

class File {
 public:
  File(const File&) = delete;
  File& operator=(const File&) = delete;

  /// Returns the path, fit for a message.
  const std::string& name() const { return name_; }
  int64_t size() const { return size_; }
  /// Returns how many bytes it read, which is fewer only at the end of the file.
  int64_t read(int64_t offset, void* target, int64_t bytes) const;
  std::string read(int64_t offset, int64_t bytes) const;

 protected:
  explicit File(const std::filesystem::path& path);
  ~File();

  /// Reports errno.
  [[noreturn]] void fail_to(std::string_view action) const;

  std::string name_;
  int descriptor_ = -1;
  int64_t size_ = 0;
};

/// An InputFile must be a regular file, so that its size bounds what its header may promise.
class InputFile : public File {
 public:
  explicit InputFile(const std::filesystem::path& path);
};

/// Replaces a file atomically. It writes a hidden file beside `path` that takes its place on `commit`, and is otherwise
/// removed. So `path` holds the old contents or all of the new, even after a crash. A symbolic link is written through,
/// and permissions are kept.
class AtomicFile : public File {
 public:
  explicit AtomicFile(const std::filesystem::path& path);
  ~AtomicFile();

  void write(int64_t offset, const void* source, int64_t bytes);
  void commit();

 private:
  std::filesystem::path target_;
  std::filesystem::path temporary_;
};

/// Carries the first exception of a callback across the C library that called it.
class CallbackError {
 public:
  template <class Callback>
  int64_t guard(int64_t on_failure, Callback callback) noexcept {
    try {
      return callback();
    } catch (...) {
      if (!error_) error_ = std::current_exception();
      return on_failure;
    }
  }

  void rethrow() const {
    if (error_) std::rethrow_exception(error_);
  }

 private:
  std::exception_ptr error_;
};

}  // namespace argand::detail
