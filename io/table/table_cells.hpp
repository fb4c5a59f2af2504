#pragma once

#include <complex>
#include <functional>
#include <optional>
#include <string_view>
#include <vector>

// These functions parse one line of a text table, on its own.
namespace argand::detail {

using Cells = std::vector<std::string_view>;
/// Columns are indices of cells.
using Columns = std::vector<std::size_t>;

/// Returns the text without the spaces and tabs at its ends.
std::string_view trimmed(std::string_view text);

/// Whether the line has nothing but separators.
bool is_blank(std::string_view line);
/// A comment starts with "# " or "% ". The space tells it from a spreadsheet's #N/A.
bool is_comment(std::string_view line);

/// Fills `cells`, without their padding and quotes. A separator ' ' stands for any run of spaces and tabs.
void split(std::string_view line, char separator, Cells& cells);
Cells split(std::string_view line, char separator);
/// Returns a semicolon, a tab, a comma or ' '. A line that is one complex number gives a semicolon.
char separator_of(std::string_view line);

Columns columns_where(const Cells& cells, const std::function<bool(std::string_view)>& holds);
/// Returns the number of cells, without the empty ones at the end.
std::size_t width_of(const Cells& cells);

struct CellValue {
  /// May be infinite or NaN.
  std::complex<double> number;
  /// Whether it is written with an imaginary unit.
  bool is_complex;
  /// False if a part overflows or underflows a double. That part is then NaN.
  bool is_in_range = true;
};

/// Reads 1.5, 1,5, 1e-3, 1+2j, (1 - 2i), 1+j2, 2im and the like.
std::optional<CellValue> parse_cell(std::string_view cell);

/// Whether the text is one of these lower-case words, in any letter case.
bool is_among(std::string_view text, std::initializer_list<std::string_view> words);
/// Whether the cell is a unit of a sample, or anything in brackets that has no digit.
bool is_unit(std::string_view cell);
bool is_digits(std::string_view text);

inline std::string_view without_sign(std::string_view cell) { return cell.substr(cell.starts_with('-') ? 1 : 0); }
inline bool is_digit(char c) { return c >= '0' && c <= '9'; }
inline bool is_letter(char c) { return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z'); }
inline bool is_filled(std::string_view cell) { return !cell.empty(); }
inline bool is_number(std::string_view cell) { return parse_cell(cell).has_value(); }

}  // namespace argand::detail
