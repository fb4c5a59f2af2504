#pragma once

#include <argand/io/table.hpp>
#include <argand/io/table/table_cells.hpp>
#include <argand/io/table/text_lines.hpp>

namespace argand::detail {

/// What the first lines of a table of numbers say about the rest.
struct TableHead {
  char separator = ',';
  /// A row has this many cells, and then perhaps empty ones.
  std::size_t width = 0;
  /// The name of each column, or none if there is no header.
  std::vector<std::string> names{};
  /// The number of the header's line, or else of the first row's.
  int64_t line = 0;
  /// The number of the line from which all are rows or comments.
  int64_t start = 0;
  /// The line of a title that may instead be the header of a single column; else 0.
  int64_t lone_title = 0;
};

/// It passes over a line only if that cannot be a damaged row.
TableHead read_table_head(const File& file, const ReadTableOptions& options);

/// Whether a record, which has these cells, is a comment or an empty row.
bool is_filler(std::string_view text, const Cells& cells);

/// The columns that have this name or, if none does, the name in another letter case.
Columns columns_named(const std::vector<std::string>& names, const std::string& name);

}  // namespace argand::detail
