#include <argand/core/check.hpp>
#include <argand/io/table/records.hpp>
#include <argand/io/table/separator.hpp>
#include <argand/io/table/table_head.hpp>

#include <deque>
#include <map>
#include <ranges>
#include <set>
#include <span>

namespace argand::detail {
namespace {

/// What programs write for a number that they lack.
bool is_missing_value(std::string_view cell) {
  // A spreadsheet's errors are like #DIV/0! and #NAME?.
  if (cell.starts_with('#') && (cell.ends_with('!') || cell.ends_with('?'))) return true;
  return is_among(cell, {"na", "n/a", "#n/a", "null", "none", "?", "-"});
}

bool is_word(std::string_view cell) { return is_filled(cell) && !is_number(cell) && !is_missing_value(cell); }

bool is_header_mark(char c) { return c == '#' || c == '%'; }

std::vector<std::string> names_from(const Cells& cells, std::size_t width) {
  std::vector<std::string> names(cells.begin(), cells.begin() + static_cast<std::ptrdiff_t>(width));
  for (std::string& name : names) {
    for (std::size_t at = name.find("\"\""); at != std::string::npos; at = name.find("\"\"", at + 1)) name.erase(at, 1);
  }
  return names;
}

/// A record that is neither a comment nor empty, in cells.
struct HeadRow {
  HeadRow(const Line& record, Cells all)
      : line(record), cells(std::move(all)), width(width_of(cells)), numbers(columns_where(cells, is_number)) {}

  std::size_t filled() const { return std::ranges::count_if(cells, is_filled); }
  bool is_text() const { return numbers.empty() && std::ranges::any_of(cells, is_word); }
  bool is_all_numbers() const { return !numbers.empty() && numbers.size() == filled(); }
  /// Whether the cells from `first` on are 0, 1, 2 and so on, which is how pandas names columns by default.
  bool counts_from(std::size_t first) const {
    for (std::size_t i = first; i < width; ++i) {
      if (cells[i] != std::to_string(i - first)) return false;
    }
    return first < width;
  }

  Line line;
  Cells cells;
  std::size_t width;
  Columns numbers;
};

class HeadReader {
 public:
  HeadReader(const File& file, const ReadTableOptions& options) : file_(file), options_(options) {
    const std::vector<Line> records = first_records();
    if (separator_ == 0) separator_ = find_separator(records, options.decimal != ',');
    std::map<std::size_t, int64_t> rows_of_width;
    int64_t most = 0;
    for (const Line& record : records) {
      Cells cells = split(record.text, separator_);
      if (is_filler(record.text, cells)) {
        if (!is_blank(record.text)) comments_.push_back(record);
        continue;
      }
      const HeadRow& row = rows_.emplace_back(record, std::move(cells));
      if (row.numbers.empty() || ++rows_of_width[row.width] < most) continue;
      most = rows_of_width[row.width];
      model_ = rows_.size() - 1;
    }
    if (most == 0) fail_without_numbers();
    while (!is_surely_data(rows_[first_])) ++first_;
  }

  TableHead find() const {
    if (options_.header != false) {
      if (const std::optional<std::size_t> header = find_header()) return under_header(*header);
    }
    std::size_t first = 0;
    while (first < first_ && is_title(first)) ++first;
    const HeadRow& row = rows_[first];
    const std::size_t width = std::max(row.width, std::min(row.cells.size(), model().width));
    TableHead head{.separator = separator_, .width = width, .line = row.line.number, .start = row.line.number};
    if (options_.header == false) return head;
    if (!heads_numbers(first) && name_from_comment(head)) return head;
    if (options_.header == true || (row.is_text() && !lacks_its_numbers(row))) return under_header(first);
    refuse_column_numbers(first);
    // Unless columns are picked by position, the text of such a header is read as a number, and refused for that.
    if (!options_.positions.empty()) refuse_numeric_names(first);
    if (first > 0 && adjoins_next(first - 1)) head.lone_title = rows_[first - 1].line.number;
    return head;
  }

 private:
  /// Also takes the separator from the options, or from Excel's "sep=;".
  std::vector<Line> first_records() {
    constexpr std::size_t most_records = 500;
    constexpr std::size_t most_bytes = 256 << 10;
    // The rows of a wide table are long, and a few are needed to tell them from a header.
    constexpr std::size_t least_records = 4;
    separator_ = options_.separator.value_or(0);
    Records source(file_, options_.skip_lines);
    std::vector<Line> records;
    std::size_t count = 0;
    for (std::size_t bytes = 0; count < least_records || (count < most_records && bytes < most_bytes);) {
      const std::optional<Line> record = source.next();
      if (!record) break;
      const std::string_view text = texts_.emplace_back(record->text);
      if (record->number == 1 && text.size() == 5 && lower_case(text).starts_with("sep=")) {
        if (separator_ == 0 && text[4] != '"') separator_ = text[4];
        continue;
      }
      records.push_back({record->number, text});
      if (is_comment(text)) continue;
      ++count;
      bytes += text.size();
    }
    return records;
  }

  /// A row of the commonest width among those with numbers.
  const HeadRow& model() const { return rows_[model_]; }
  bool fits(const HeadRow& row) const { return row.width >= model().width && row.width <= model().cells.size(); }
  bool adjoins_next(std::size_t i) const { return rows_[i].line.number + 1 == rows_[i + 1].line.number; }

  bool is_surely_data(const HeadRow& row) const {
    if (row.is_all_numbers() && row.numbers.size() > 1) return true;
    return row.width == model().width && std::ranges::includes(row.numbers, model().numbers);
  }

  bool is_title(std::size_t i) const {
    const HeadRow& row = rows_[i];
    if (!row.is_text() || std::ranges::none_of(row.line.text, is_letter)) return false;
    return (row.width == 1 && model().width > 1 && !is_digit(row.cells[0][0])) || !adjoins_next(i);
  }

  /// Whether the row marks a missing value wherever the others have numbers, as "cat,NA" does above "dog,2".
  bool lacks_its_numbers(const HeadRow& row) const {
    return std::ranges::all_of(model().numbers,
                               [&](std::size_t i) { return i < row.width && is_missing_value(row.cells[i]); });
  }

  /// Whether the row has a word right above a number.
  bool heads_numbers(std::size_t i) const {
    const HeadRow& row = rows_[i];
    const auto is_under_word = [&](std::size_t column) { return column < row.width && is_word(row.cells[column]); };
    return i + 1 < rows_.size() && std::ranges::any_of(rows_[i + 1].numbers, is_under_word);
  }

  bool has_wanted_names(const HeadRow& row) const {
    const std::vector<std::string> names = names_from(row.cells, row.width);
    return std::ranges::none_of(options_.columns, [&](const auto& name) { return columns_named(names, name).empty(); });
  }

  std::optional<std::size_t> find_header() const {
    // Names that the caller gives are the best evidence, and may even be numbers.
    for (std::size_t i = 0; !options_.columns.empty() && i < rows_.size(); ++i) {
      const HeadRow& row = rows_[i];
      if (fits(row) && (row.is_text() || i + 1 >= first_ || options_.columns.size() > 1) && has_wanted_names(row))
        return i;
      if (i >= first_ && row.is_all_numbers()) break;
    }
    // In the last block of text with the rows' width, a row of group names has fewer different ones than the header.
    std::optional<std::size_t> best;
    std::size_t most_names = 0;
    for (std::size_t i = 0; i < first_; ++i) {
      if (!rows_[i].is_text() || !fits(rows_[i]) || lacks_its_numbers(rows_[i])) continue;
      if (i == 0 || !adjoins_next(i - 1) || !rows_[i - 1].is_text()) most_names = 0;
      std::set<std::string_view> names(rows_[i].cells.begin(), rows_[i].cells.end());
      names.erase(std::string_view());
      if (names.size() > most_names) best = i;
      most_names = std::max(most_names, names.size());
    }
    if (best) return best;
    // pandas leaves the cell above its index empty.
    for (std::size_t i = 0; i <= first_ && i + 1 < rows_.size(); ++i) {
      const HeadRow& row = rows_[i];
      if (row.cells[0].empty() && row.counts_from(1) && is_filled(rows_[i + 1].cells[0])) return i;
      if (!row.is_text()) break;
    }
    return std::nullopt;
  }

  TableHead under_header(std::size_t i) const {
    const HeadRow& row = rows_[i];
    const Cells cells = separator_ == ' ' && !fits(row) ? with_units_attached(row.cells) : row.cells;
    const std::size_t width = std::max<std::size_t>(width_of(cells), 1);
    TableHead head{separator_, width, names_from(cells, width), row.line.number, row.line.number + 1};
    if (i + 1 < first_ && is_row_of_units(rows_[i + 1])) head.start = rows_[i + 1].line.number + 1;
    return head;
  }

  /// Where spaces separate the names, "time (s)" is still one of them.
  static Cells with_units_attached(const Cells& words) {
    Cells cells;
    for (const std::string_view word : words) {
      if (!cells.empty() && (word.starts_with('(') || word.starts_with('['))) {
        cells.back() = {std::to_address(cells.back().begin()), std::to_address(word.end())};
      } else {
        cells.push_back(word);
      }
    }
    return cells;
  }

  bool is_row_of_units(const HeadRow& row) const {
    const auto has_unit = [&](std::size_t i) {
      return i >= row.width || row.cells[i].empty() || is_unit(row.cells[i]) ||
             is_among(row.cells[i],
                      {"s",   "ms", "us", "\u00b5s", "ns", "hz",  "khz", "mhz", "ghz", "db", "dbm",     "deg",
                       "rad", "a",  "ma", "w",       "mw", "ohm", "m",   "mm",  "kg",  "k",  "\u00b0c", "%"});
    };
    // Without one real unit, it is a row whose numbers are missing.
    const auto has_word = [&](std::size_t i) { return i < row.width && is_word(row.cells[i]); };
    return row.is_text() && std::ranges::all_of(model().numbers, has_unit) &&
           std::ranges::any_of(model().numbers, has_word);
  }

  /// Takes the names from the last comment above the rows that has one for each column, as NumPy writes them.
  bool name_from_comment(TableHead& head) const {
    for (const Line& comment : std::views::reverse(comments_)) {
      if (comment.number > head.start) continue;
      const std::string_view text = trimmed(trimmed(comment.text).substr(1));
      for (const char separator : {separator_, ',', ' '}) {
        const Cells words = split(text, separator);
        const HeadRow row(comment, separator == ' ' ? with_units_attached(words) : words);
        // A setting such as "rate: high" is no pair of names.
        const bool is_setting = text.find_first_of(":=") != std::string_view::npos;
        if (row.width != head.width || !row.is_text() || is_setting || !has_wanted_names(row)) continue;
        head.names = names_from(row.cells, row.width);
        head.line = comment.number;
        return true;
      }
    }
    return false;
  }

  void refuse_column_numbers(std::size_t first) const {
    if (rows_[first].width < 2 || !rows_[first].counts_from(0)) return;
    const auto is_integer = [](std::string_view cell) { return cell.empty() || is_digits(without_sign(cell)); };
    const auto has_only_integers = [&](const HeadRow& row) { return std::ranges::all_of(row.cells, is_integer); };
    if (std::ranges::all_of(std::span(rows_).subspan(first), has_only_integers)) return;
    fail_at(file_, rows_[first].line.number,
            quoted_text(rows_[first].line.text) +
                " is ambiguous: it may be a row, or the column numbers that pandas writes; set the option header");
  }

  /// A first row such as "sample,400,410" may be a header. Its text is surely a value only if it recurs in its column,
  /// as a class does, or has a digit and stands above no number, as a date does.
  void refuse_numeric_names(std::size_t first) const {
    if (first + 1 == rows_.size()) return;
    const HeadRow& row = rows_[first];
    const auto is_value = [&](std::size_t column) {
      const std::string_view cell = row.cells[column];
      if (!is_word(cell)) return column > 0 || is_filled(cell) || rows_[first + 1].cells[0].empty();
      const auto repeats = [&](const HeadRow& other) { return column < other.width && other.cells[column] == cell; };
      return std::ranges::any_of(cell, is_digit) || std::ranges::any_of(std::span(rows_).subspan(first + 1), repeats);
    };
    bool is_row = !heads_numbers(first);
    for (std::size_t column = 0; column < row.width; ++column) is_row = is_row && is_value(column);
    if (is_row || row.numbers.empty()) return;
    fail_at(file_, row.line.number,
            quoted_text(row.line.text) +
                " is ambiguous: it may be a row, or a header with numbers among its names; set the option header");
  }

  [[noreturn]] void fail_without_numbers() const {
    if (rows_.size() < 2) fail<FileError>(file_.name(), "the file holds no rows of numbers");
    // The second line is the first that cannot be a header.
    const HeadRow& row = rows_[1];
    fail_at(file_, row.line.number,
            fmt::format("column 1 holds {}, which is not a number, and no other cell up to line {} is one; if the "
                        "table starts later or has another separator, set the option skip_lines or separator",
                        quoted_text(row.cells[0]), rows_.back().line.number));
  }

  const File& file_;
  const ReadTableOptions& options_;
  char separator_ = 0;
  std::deque<std::string> texts_;
  std::vector<Line> comments_;
  std::vector<HeadRow> rows_;
  std::size_t model_ = 0;
  /// No header or title comes after this row.
  std::size_t first_ = 0;
};

}  // namespace

TableHead read_table_head(const File& file, const ReadTableOptions& options) {
  return HeadReader(file, options).find();
}

bool is_filler(std::string_view text, const Cells& cells) {
  // pandas writes a missing value in a table of one column as "".
  if (is_blank(text) || width_of(cells) == 0) return cells.size() > 1 || trimmed(text) != "\"\"";
  if (is_comment(text)) return true;
  // Without a space after it, the mark may also start a label such as #12, or a spreadsheet's error.
  const auto is_value = [](std::string_view cell) { return is_number(cell) || is_missing_value(cell); };
  return is_header_mark(trimmed(text).front()) && std::ranges::none_of(cells, is_value);
}

Columns columns_named(const std::vector<std::string>& names, const std::string& name) {
  const Cells cells(names.begin(), names.end());
  const Columns exact = columns_where(cells, [&](std::string_view cell) { return cell == name; });
  const std::string lower = lower_case(name);
  return !exact.empty() ? exact
                        : columns_where(cells, [&](std::string_view cell) { return lower_case(cell) == lower; });
}

}  // namespace argand::detail
