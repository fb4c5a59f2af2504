#include <argand/core/check.hpp>
#include <argand/io/table/text_lines.hpp>

namespace argand::detail {

TextLines::TextLines(const File& file, std::size_t longest) : file_(file), longest_(longest) {
  const std::string start = file.read(0, 3);
  if (start == "\xEF\xBB\xBF") position_ = 3;
  if (start.starts_with("\xFF\xFE") || start.starts_with("\xFE\xFF")) {
    position_ = 2;
    iconv_t converter = iconv_open("UTF-8", start[0] == '\xFF' ? "UTF-16LE" : "UTF-16BE");
    if (reinterpret_cast<std::intptr_t>(converter) == -1) {
      fail<FileError>(file.name(), "this system cannot convert UTF-16; save the file as UTF-8");
    }
    converter_.reset(converter);
  }
  fill();
  if (buffer_.find('\0') < 512) {
    fail<FileError>(file.name(), "not a text table: it starts with {}", quoted_text(buffer_.substr(0, 12)));
  }
}

std::optional<Line> TextLines::next() {
  std::string_view rest;
  std::size_t length = 0;
  while (true) {
    rest = std::string_view(buffer_).substr(used_);
    while (length < rest.size() && rest[length] != '\n' && rest[length] != '\r') ++length;
    // The byte after the end tells CRLF from CR.
    if (length + 1 < rest.size() || length > longest_ || position_ >= file_.size()) break;
    fill();
  }
  if (rest.empty()) return std::nullopt;
  ++number_;
  if (length > longest_) {
    fail_at(file_, number_,
            fmt::format("the line exceeds the limit of {} bytes; give each sample a row of its own", longest_));
  }
  used_ += std::min(rest.size(), length + (rest.substr(length).starts_with("\r\n") ? 2 : 1));
  return Line{number_, rest.substr(0, length)};
}

void TextLines::fill() {
  buffer_.erase(0, std::exchange(used_, 0));
  const std::string block = file_.read(position_, std::min(int64_t{1} << 17, file_.size() - position_));
  if (converter_) return convert(block);
  buffer_ += block;
  position_ += std::ssize(block);
}

/// Leaves a character that the block cuts in two for the next.
void TextLines::convert(std::string_view utf16) {
  std::string utf8(2 * utf16.size(), '\0');
  char* source = const_cast<char*>(utf16.data());
  char* target = utf8.data();
  std::size_t unread = utf16.size();
  std::size_t room = utf8.size();
  iconv(converter_.get(), &source, &unread, &target, &room);
  if (unread > 0 && unread == utf16.size()) {
    fail<FileError>(file_.name(), "the UTF-16 text is truncated or corrupt at byte {}", position_);
  }
  buffer_.append(utf8.data(), target);
  position_ += source - utf16.data();
}

void fail_at(const File& file, int64_t line, const std::string& fault) {
  fail<FileError>(fmt::format("{}, line {}", file.name(), line), "{}", fault);
}

}  // namespace argand::detail
