#include <argand/io/iq/table_header.hpp>

#include <algorithm>

namespace argand::detail {
namespace {

using Words = std::initializer_list<std::string_view>;

/// In lower case, without a comment's mark and units in brackets.
std::string names_in(std::string_view line) {
  if (trimmed(line).starts_with('#') || trimmed(line).starts_with('%')) line = trimmed(line).substr(1);
  if (line.starts_with('(')) return lower_case(line);
  std::string names;
  bool in_unit = false;
  for (const char c : lower_case(line)) {
    in_unit = in_unit || c == '(' || c == '[';
    if (!in_unit) names += c;
    in_unit = in_unit && c != ')' && c != ']';
  }
  return names;
}

bool has_word(std::string_view name, Words words) {
  return std::ranges::any_of(words, [&](std::string_view word) {
    for (std::size_t at = name.find(word); at != std::string_view::npos; at = name.find(word, at + 1)) {
      const std::size_t end = at + word.size();
      if ((at == 0 || !is_letter(name[at - 1])) && (end == name.size() || !is_letter(name[end]))) return true;
    }
    return false;
  });
}

/// What people record in two columns, other than I and Q.
bool names_quantity(std::string_view name) {
  return has_word(name,
                  {"abs",     "amp",       "amplitude", "angle", "arg",     "current", "db",     "dbm", "deg",
                   "f",       "freq",      "frequency", "gain",  "index",   "left",    "level",  "mag", "magnitude",
                   "modulus", "n",         "phase",     "power", "right",   "sample",  "signal", "t",   "theta",
                   "time",    "timestamp", "v",         "value", "voltage", "x",       "y"});
}

/// A setting such as "gain: 3", or a sentence, is no column's name.
bool may_be_name(std::string_view cell) {
  constexpr std::size_t most_words = 2;
  const Cells words = split(cell, ' ');
  return words.size() <= most_words && cell.find_first_of(":=") == std::string_view::npos &&
         std::ranges::any_of(cell, is_letter) && std::ranges::none_of(words, is_number);
}

Cells filled_cells(std::string_view text, char separator) {
  Cells cells = split(text, separator);
  std::erase(cells, std::string_view());
  return cells;
}

}  // namespace

bool IqHeader::fits(const Line& row) const {
  const Cells cells = split(row.text, separator_for(row));
  return cells.size() >= width && width_of(cells) <= width &&
         (is_number(cells[in_phase[0]]) || is_number(cells[quadrature[0]]));
}

std::optional<IqHeader> as_iq_header(const Line& line) {
  const std::string names = names_in(line.text);
  const char separator = separator_of(names);
  const Cells cells = split(names, separator);
  const auto named = [&](Words in_phase, Words quadrature) -> std::optional<IqHeader> {
    const auto columns = [&](Words wanted, Words other) {
      return columns_where(cells,
                           [&](std::string_view name) { return has_word(name, wanted) && !has_word(name, other); });
    };
    IqHeader header = {line, separator, width_of(cells), columns(in_phase, quadrature), columns(quadrature, in_phase)};
    return header.in_phase.empty() || header.quadrature.empty() ? std::nullopt : std::optional(std::move(header));
  };
  if (std::optional<IqHeader> header =
          named({"i", "inphase", "in-phase", "in_phase", "in phase"}, {"q", "quadrature"})) {
    return header;
  }
  return named({"re", "real"}, {"im", "imag", "imaginary"});
}

bool names_two_columns(std::string_view line, char separator, bool is_last) {
  const std::string text = names_in(line);
  if (!is_comment(line) && filled_cells(text, separator).size() == 2) return true;
  // A label may come first, as in "columns: time voltage".
  const std::size_t colon = text.find(": ");
  const std::string_view names = std::string_view(text).substr(colon == std::string::npos ? 0 : colon + 2);
  const char own_separator = separator_of(names);
  const Cells cells = filled_cells(names, own_separator);
  if (cells.size() != 2) return false;
  if (std::ranges::all_of(cells, names_quantity) && names.find_first_of("0123456789") == std::string_view::npos)
    return true;
  if (colon != std::string::npos) return false;
  // Instruments write a quantity and then a channel's long name, as in "Frequency,S21 Log Mag".
  if (own_separator != ' ' && names_quantity(cells[0]) && may_be_name(cells[0]) && is_letter(cells[1].front()))
    return true;
  // Two words are a title, unless they stand as the values below them do.
  return is_last && (own_separator != ' ' || separator == ' ') && std::ranges::all_of(cells, may_be_name);
}

}  // namespace argand::detail
