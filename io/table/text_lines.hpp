#pragma once

#include <argand/io/file.hpp>

#include <iconv.h>

#include <memory>
#include <optional>

namespace argand::detail {

struct Line {
  /// Lines are numbered from 1.
  int64_t number;
  std::string_view text;
};

/// Reads the lines of a file of UTF-8, or of UTF-16 with a byte-order mark. They end in LF, CRLF or CR.
class TextLines {
 public:
  /// A line of more than `longest` bytes is an error.
  TextLines(const File& file, std::size_t longest);

  /// Returns nothing at the end of the file. The text is UTF-8, and valid until the next call.
  std::optional<Line> next();

 private:
  void fill();
  void convert(std::string_view utf16);

  const File& file_;
  std::size_t longest_;
  int64_t position_ = 0;
  std::unique_ptr<std::remove_pointer_t<iconv_t>, int (*)(iconv_t)> converter_{nullptr, iconv_close};
  std::string buffer_;
  std::size_t used_ = 0;
  int64_t number_ = 0;
};

/// Throws a FileError that starts with the file's name and the line's number.
[[noreturn]] void fail_at(const File& file, int64_t line, const std::string& fault);

}  // namespace argand::detail
