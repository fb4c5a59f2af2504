#include <argand/io/file.hpp>
#include <argand/io/table/table_cells.hpp>

#include <algorithm>
#include <charconv>
#include <limits>
#include <string>

namespace argand::detail {
namespace {

constexpr std::size_t none = std::string_view::npos;

bool is_space(char c) { return c == ' ' || c == '\t'; }
bool is_quote(char c) { return c == '"' || c == '\''; }

/// Where the quote that the text starts with is closed; else 0. A doubled quote closes nothing.
std::size_t closing_quote(std::string_view text) {
  if (text.empty() || !is_quote(text[0])) return 0;
  std::size_t end = text.find(text[0], 1);
  while (end != none && end + 1 < text.size() && text[end + 1] == text[0]) end = text.find(text[0], end + 2);
  return end == none ? 0 : end;
}

std::string_view inside(std::string_view text) { return trimmed(text.substr(1, text.size() - 2)); }

bool all_numbers(const Cells& cells) {
  return std::ranges::all_of(cells, [](std::string_view cell) { return cell.empty() || parse_cell(cell); });
}

/// Reads a sum of a real and an imaginary term, or one of them.
class NumberParser {
 public:
  explicit NumberParser(std::string_view text) : rest_(text) {}

  std::optional<CellValue> parse() {
    const bool bracketed = accept("(");
    const std::optional<Term> first = term(false);
    if (!first) return std::nullopt;
    CellValue value = first->is_imaginary ? CellValue{{0, first->value}, true} : CellValue{first->value, false};
    if (!first->is_imaginary && !rest_.empty()) {
      const std::optional<Term> second = term(true);
      if (!second || !second->is_imaginary) return std::nullopt;
      value = {{first->value, second->value}, true};
    }
    // A real number in brackets is negative to an accountant.
    if (bracketed && !(value.is_complex && accept(")"))) return std::nullopt;
    value.is_in_range = is_in_range_;
    return rest_.empty() ? std::optional(value) : std::nullopt;
  }

 private:
  struct Term {
    double value;
    bool is_imaginary;
  };

  std::optional<Term> term(bool is_second) {
    const bool plus = accept("+");
    const bool minus = (!plus || is_second) && (accept("-") || accept("\u2212"));  // "%g+%gj" prints 1+-2j
    if (is_second && !plus && !minus) return std::nullopt;
    std::optional<double> size = magnitude();
    const bool is_imaginary = accept("im") || accept("i") || accept("j") || accept("I") || accept("J");
    if (!size && is_imaginary && is_second) size = magnitude();
    // Without a sign, a lone i is more likely the name of a column.
    if (!size && !(is_imaginary && (plus || minus))) return std::nullopt;
    return Term{minus ? -size.value_or(1) : size.value_or(1), is_imaginary};
  }

  std::optional<double> magnitude() {
    if (rest_.starts_with('-')) return std::nullopt;
    double value = std::numeric_limits<double>::quiet_NaN();  // which stays if it is out of range
    const auto [end, error] = std::from_chars(std::to_address(rest_.begin()), std::to_address(rest_.end()), value);
    if (error == std::errc::invalid_argument) return std::nullopt;
    is_in_range_ = is_in_range_ && error == std::errc();
    rest_ = trimmed({end, std::to_address(rest_.end())});
    return value;
  }

  bool accept(std::string_view token) {
    if (!rest_.starts_with(token)) return false;
    rest_ = trimmed(rest_.substr(token.size()));
    return true;
  }

  std::string_view rest_;
  bool is_in_range_ = true;
};

}  // namespace

std::string_view trimmed(std::string_view text) {
  while (!text.empty() && is_space(text.front())) text.remove_prefix(1);
  while (!text.empty() && is_space(text.back())) text.remove_suffix(1);
  return text;
}

bool is_blank(std::string_view line) {
  return std::ranges::all_of(line, [](char c) { return is_space(c) || c == ',' || c == ';' || c == '"'; });
}

bool is_comment(std::string_view line) {
  line = trimmed(line);
  return (line.starts_with('#') || line.starts_with('%')) && (line.size() == 1 || line[1] == ' ');
}

void split(std::string_view line, char separator, Cells& cells) {
  cells.clear();
  // C++ prints a complex number as (1,2).
  if (line.starts_with('(') && line.find(')') == line.size() - 1 && line.find(',') != none) line = inside(line);
  if (separator == ' ') line = trimmed(line);
  while (true) {
    while (line.starts_with(' ') || (separator != '\t' && line.starts_with('\t'))) line.remove_prefix(1);
    const std::size_t closing = closing_quote(line);
    const std::size_t end = separator == ' ' ? std::find_if(line.begin() + closing, line.end(), is_space) - line.begin()
                                             : std::min(line.find(separator, closing), line.size());
    const std::string_view cell = trimmed(line.substr(0, end));
    cells.push_back(closing > 0 && closing == cell.size() - 1 ? inside(cell) : cell);
    if (end == line.size()) return;
    line.remove_prefix(end + 1);
  }
}

Cells split(std::string_view line, char separator) {
  Cells cells;
  split(line, separator, cells);
  return cells;
}

char separator_of(std::string_view line) {
  line = trimmed(line);
  const auto divides = [&](char separator) { return split(line, separator).size() > 1; };
  if (divides(';')) return ';';
  if (divides(',') && all_numbers(split(line, ','))) return ',';
  if (divides('\t') && line.find(",\t") == none) return '\t';
  if (const std::optional<CellValue> whole = parse_cell(split(line, ';')[0]); whole && whole->is_complex) return ';';
  return !divides(',') || (divides(' ') && all_numbers(split(line, ' '))) ? ' ' : ',';
}

Columns columns_where(const Cells& cells, const std::function<bool(std::string_view)>& holds) {
  Columns columns;
  for (std::size_t i = 0; i < cells.size(); ++i) {
    if (holds(cells[i])) columns.push_back(i);
  }
  return columns;
}

std::size_t width_of(const Cells& cells) {
  std::size_t width = cells.size();
  while (width > 0 && cells[width - 1].empty()) --width;
  return width;
}

std::optional<CellValue> parse_cell(std::string_view cell) {
  if (cell.find(',') == none) return NumberParser(cell).parse();
  std::string text(cell);
  for (std::size_t i = 0; i + 1 < text.size(); ++i) {
    if (text[i] == ',' && text[i + 1] >= '0' && text[i + 1] <= '9') text[i] = '.';
  }
  return NumberParser(text).parse();
}

bool is_among(std::string_view text, std::initializer_list<std::string_view> words) {
  return std::ranges::find(words, lower_case(text)) != words.end();
}

bool is_unit(std::string_view cell) {
  const bool bracketed = cell.starts_with('[') || cell.starts_with('(');
  if (bracketed) return std::ranges::none_of(cell, is_digit);
  return is_among(cell, {"-", "v", "mv", "uv", "\u00b5v", "volt", "volts", "a.u.", "lsb", "counts"});
}

bool is_digits(std::string_view text) { return !text.empty() && std::ranges::all_of(text, is_digit); }

}  // namespace argand::detail
