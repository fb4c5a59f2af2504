#pragma once

#include <argand/io/table/text_lines.hpp>

namespace argand::detail {

/// Reads the records of a table. A record is a line that is not empty, or several if a cell in double quotes has line
/// breaks. A remark such as "# warm" after a row of numbers is cut off.
class Records {
 public:
  Records(const File& file, int64_t skipped_lines);

  /// Returns nothing at the end of the file. A record has the number of its first line, and is valid until the next
  /// call.
  std::optional<Line> next();

 private:
  Line joined_with_next(const Line& first);

  const File& file_;
  TextLines lines_;
  int64_t skipped_lines_;
  std::string joined_;
};

}  // namespace argand::detail
