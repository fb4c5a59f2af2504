#include <argand/core/check.hpp>
#include <argand/io/table/decimal_marks.hpp>
#include <argand/io/table/table_cells.hpp>
#include <argand/io/table/text_lines.hpp>

namespace argand::detail {

bool looks_grouped(std::string_view cell) {
  cell = without_sign(cell);
  const std::size_t mark = cell.find_first_not_of("0123456789");
  return mark > 0 && mark <= 3 && cell.size() > mark + 3 &&
         cell.find_first_not_of("0123456789.,' \u00a0\u202f") == std::string_view::npos;
}

void DecimalMarks::Mark::note(int64_t in_line, std::string_view in_cell) {
  if (line > 0 && !may_group) return;
  const std::string_view digits = without_sign(in_cell);
  const std::size_t at = digits.find(character);
  if (at == std::string_view::npos) return;
  if (line == 0) {
    line = in_line;
    cell = in_cell;
  }
  may_group = at <= 3 && digits.size() == at + 4 && digits[0] != '0' && is_digits(digits.substr(0, at)) &&
              is_digits(digits.substr(at + 1));
}

std::optional<std::string> DecimalMarks::note(int64_t line, std::string_view cell) {
  point_.note(line, cell);
  comma_.note(line, cell);
  if (point_.line == 0 || comma_.line == 0) return std::nullopt;
  return fmt::format("{} has a point, but {} has a comma; use one decimal mark, and do not group thousands",
                     quoted_text(point_.cell), quoted_text(comma_.cell));
}

char DecimalMarks::likely_mark(char separator) const {
  if (point_.may_group != comma_.may_group) return point_.may_group ? ',' : '.';
  return separator == ';' ? ',' : '.';
}

void DecimalMarks::refuse_ambiguity(const File& file, char likely, std::string_view remedy) const {
  const Mark& unusual = likely == ',' ? point_ : comma_;
  if (unusual.line == 0 || !unusual.may_group) return;
  fail_at(file, unusual.line,
          fmt::format("{} is ambiguous: '{}' may mark decimals or group thousands; save the numbers without grouping, "
                      "or with more than three decimals{}",
                      quoted_text(unusual.cell), unusual.character, remedy));
}

void SplitNumbers::note(int64_t line, std::span<const std::string_view> cells) {
  are_possible_ = are_possible_ && cells.size() == 2 && is_digits(without_sign(cells[0])) && is_digits(cells[1]);
  if (!are_possible_ || evidence_ > 0) return;
  // Nobody writes two integers as 1,05 or -0,5.
  if (cells[0] == "-0" || (cells[1].size() > 1 && cells[1][0] == '0')) evidence_ = line;
}

}  // namespace argand::detail
