#include <argand/io/table/records.hpp>
#include <argand/io/table/table_cells.hpp>

namespace argand::detail {
namespace {

/// A row of NumPy's has 25 bytes for each number, so this is room for half a million columns.
constexpr std::size_t longest_record = 16 << 20;

/// Whether a line ends within a quoted cell. A quote opens one only at the start of a cell, so an inch mark does not.
bool ends_in_quotes(std::string_view text, bool inside) {
  if (text.find('"') == std::string_view::npos) return inside;
  bool may_open = !inside;
  for (const char c : text) {
    if (c == '"' && (inside || may_open)) {
      // A doubled quote closes the cell and opens it again.
      inside = !inside;
      may_open = !inside;
    } else if (!inside && c != ' ') {
      may_open = c == ',' || c == ';' || c == '\t';
    }
  }
  return inside;
}

std::string_view without_remark(std::string_view text) {
  const std::size_t mark = text.find('#');
  if (mark == std::string_view::npos || mark < 2 || !is_comment(text.substr(mark))) return text;
  const std::string_view row = trimmed(text.substr(0, mark));
  const bool follows_numbers = !row.empty() && is_digit(row.back()) && text[mark - 1] != row.back() &&
                               row.find_first_not_of("0123456789+-.,;eE \t") == std::string_view::npos;
  return follows_numbers ? row : text;
}

}  // namespace

Records::Records(const File& file, int64_t skipped_lines)
    : file_(file), lines_(file, longest_record), skipped_lines_(skipped_lines) {}

std::optional<Line> Records::next() {
  while (const std::optional<Line> line = lines_.next()) {
    if (line->number <= skipped_lines_ || trimmed(line->text).empty()) continue;
    if (!is_comment(line->text) && ends_in_quotes(line->text, false)) return joined_with_next(*line);
    return Line{line->number, without_remark(line->text)};
  }
  return std::nullopt;
}

Line Records::joined_with_next(const Line& first) {
  joined_ = first.text;
  while (joined_.size() <= longest_record) {
    const std::optional<Line> line = lines_.next();
    if (!line) break;
    joined_.append(" ").append(line->text);
    if (!ends_in_quotes(line->text, true)) return {first.number, joined_};
  }
  fail_at(file_, first.number, "a quote is never closed in " + quoted_text(joined_));
}

}  // namespace argand::detail
