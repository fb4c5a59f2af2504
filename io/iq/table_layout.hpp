#pragma once

#include <argand/io/table/text_lines.hpp>

#include <span>

namespace argand::detail {

struct TableLayout {
  char separator = ',';
  /// A row has this many cells, and then perhaps empty ones.
  std::size_t width = 0;
  /// The column of I, or of complex numbers if there is no column of Q.
  std::size_t first = 0;
  std::optional<std::size_t> second{};
  bool has_header = false;
  /// The number of the line from which all are rows or comments.
  int64_t start = 0;
};

/// Detects the layout from the first lines that are not blank. It skips a line only if that cannot be a damaged row.
TableLayout find_table_layout(const File& file, std::span<const Line> head);

}  // namespace argand::detail
