#pragma once

#include <argand/io/table/table_cells.hpp>
#include <argand/io/table/text_lines.hpp>

// These functions find what a line above a table says about its columns.
namespace argand::detail {

/// A line that names a column of I and one of Q.
struct IqHeader {
  Line line;
  char separator;
  std::size_t width;
  Columns in_phase;
  Columns quadrature;

  /// A title or a comment may mention I and Q too.
  bool may_be_prose() const { return separator == ' ' || is_comment(line.text); }
  /// Programs that write the header as a comment do not give it the rows' separator.
  char separator_for(const Line& row) const { return is_comment(line.text) ? separator_of(row.text) : separator; }

  bool fits(const Line& row) const;
};

std::optional<IqHeader> as_iq_header(const Line& line);

/// Whether a title or a comment reads as the names of two columns, above rows with this separator. Any two words may be
/// names in the last line of text before the rows; further up, they must be those of quantities.
bool names_two_columns(std::string_view line, char separator, bool is_last);

}  // namespace argand::detail
