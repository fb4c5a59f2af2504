#include <argand/core/check.hpp>
#include <argand/io/iq/table_header.hpp>
#include <argand/io/iq/table_layout.hpp>

namespace argand::detail {
namespace {

bool is_complex_number(std::string_view cell) { return parse_cell(cell).value_or(CellValue{}).is_complex; }
/// What stands where a number should, or is one that we cannot tell from a name.
bool is_placeholder(std::string_view cell) {
  return is_among(cell, {"na", "n/a", "null", "none", "i", "j"}) ||
         (cell.starts_with('#') && cell.find_first_of("abcdefghijklmnopqrstuvwxyz") == std::string_view::npos);
}

std::size_t count_filled(const Cells& cells) { return std::ranges::count_if(cells, is_filled); }

/// Whether the line is a sample by its looks alone.
bool is_plain_row(const Line& line) {
  const char separator = separator_of(line.text);
  const Cells cells = split(line.text, separator);
  const std::size_t numbers = std::ranges::count_if(cells, is_number);
  if (numbers >= 2 && numbers == count_filled(cells)) return true;
  return separator != ' ' && std::ranges::any_of(cells, is_complex_number);
}

bool may_be_row(const Line& line, char separator) {
  const Cells cells = split(line.text, separator);
  const std::size_t values = std::ranges::count_if(cells, [](auto c) { return is_number(c) || is_placeholder(c); });
  const bool has_words = std::ranges::adjacent_find(
                             line.text, [](char a, char b) { return is_letter(a) && is_letter(b); }) != line.text.end();
  return 2 * values >= count_filled(cells) || (!has_words && std::ranges::any_of(line.text, is_digit));
}

/// By default pandas numbers its columns from 0, and leaves the cell above its index empty.
bool may_be_column_numbers(const Line& line, const Line& next, const TableLayout& layout) {
  Cells cells = split(line.text, layout.separator);
  const bool is_above_index = cells[0].empty() && is_filled(split(next.text, layout.separator)[0]);
  std::erase(cells, std::string_view());
  const Cells numbers = layout.second ? Cells{"0", "1"} : Cells{"0"};
  return cells == numbers || (is_above_index && cells.size() == numbers.size());
}

class LayoutFinder {
 public:
  LayoutFinder(const File& file, std::span<const Line> head) : file_(file), head_(head) {
    for (const Line& line : head) {
      if (!is_comment(line.text)) lines_.push_back(line);
    }
    for (const Line& line : head) {
      if (!is_comment(line.text)) {
        if ((header_ && header_->fits(line)) || is_plain_row(line)) break;
        ++row_;
      }
      std::optional<IqHeader> header = as_iq_header(line);
      if (header && (!header_ || header_->may_be_prose() || !header->may_be_prose())) header_ = std::move(header);
    }
  }

  TableLayout find() const {
    const bool has_row = row_ < lines_.size();
    if (header_ && (!header_->may_be_prose() || (has_row && header_->fits(lines_[row_])))) return under(*header_);
    if (!has_row) fail_without_rows();
    if (header_ && header_->quadrature[0] < header_->in_phase[0]) {
      refuse(header_->line, "names Q before I, but does not match the columns; make it a header such as Q,I");
    }
    const Line& row = lines_[row_];
    TableLayout layout = {.separator = separator_of(row.text)};
    const Cells cells = split(row.text, layout.separator);
    layout.width = width_of(cells);
    if (std::ranges::any_of(cells, is_complex_number)) return of_complex_cells(layout, cells);
    const Columns columns = columns_where(cells, is_filled);
    if (columns.size() != 2) {
      refuse(row, fmt::format("has {} values, and no header says which are I and Q{}", columns.size(),
                              layout.separator == ',' ? "; with decimal commas, separate them by semicolons" : ""));
    }
    layout.first = columns[0];
    layout.second = columns[1];
    return below_titles(layout);
  }

 private:
  TableLayout under(const IqHeader& header) const {
    if (header.in_phase.size() > 1 || header.quadrature.size() > 1) {
      refuse(header.line, "names more than one column of I or of Q; keep one signal in each file");
    }
    const std::size_t i = header.in_phase[0];
    const std::size_t q = header.quadrature[0];
    const char separator = row_ < lines_.size() ? header.separator_for(lines_[row_]) : header.separator;
    TableLayout layout = {separator, header.width, i, q, true, header.line.number + 1};
    const auto next = std::ranges::lower_bound(lines_, layout.start, {}, &Line::number);
    if (next == lines_.end()) return layout;
    const Cells units = split(next->text, separator);
    if (std::max(i, q) < units.size() && is_unit(units[i]) && is_unit(units[q])) layout.start = next->number + 1;
    return layout;
  }

  TableLayout of_complex_cells(TableLayout layout, const Cells& cells) const {
    const Columns columns = columns_where(cells, is_complex_number);
    if (columns.size() > 1) {
      refuse(lines_[row_], fmt::format("has {} complex values; give each sample a row of its own", columns.size()));
    }
    layout.first = columns[0];
    if (count_filled(cells) == 1) return below_titles(layout);
    // Among other columns, it takes a header to tell 0,5+2j from a decimal comma.
    const Cells names = row_ > 0 ? split(lines_[row_ - 1].text, layout.separator) : Cells();
    const bool is_named = width_of(names) == layout.width && !is_placeholder(names[layout.first]) &&
                          !is_number(names[layout.first == 0 ? layout.width - 1 : 0]);
    if (!is_named) {
      refuse(lines_[row_], "is ambiguous: name each column in a header, or put a cell with decimal commas in quotes");
    }
    layout.has_header = true;
    layout.start = lines_[row_].number;
    return layout;
  }

  TableLayout below_titles(TableLayout layout) const {
    std::size_t first = 0;
    while (first < row_ && !may_be_row(lines_[first], layout.separator)) ++first;
    const Line* last_text = nullptr;
    for (const Line& line : head_) {
      if (line.number < lines_[first].number && std::ranges::any_of(line.text, is_letter)) last_text = &line;
    }
    for (const Line& line : head_) {
      if (!layout.second || line.number >= lines_[first].number) break;
      if (!names_two_columns(line.text, layout.separator, &line == last_text)) continue;
      refuse(line, "is a header that does not name I and Q; call the columns I and Q, or real and imag");
    }
    if (first + 1 < lines_.size() && may_be_column_numbers(lines_[first], lines_[first + 1], layout)) {
      refuse(lines_[first],
             "may be a sample, or the column numbers that pandas writes, in a header that does not name I and Q; name "
             "the columns, or write 0 as 0.0");
    }
    layout.start = lines_[first].number;
    return layout;
  }

  [[noreturn]] void fail_without_rows() const {
    for (const Line& line : lines_) {
      if (!may_be_row(line, separator_of(line.text)) || std::ranges::none_of(line.text, is_digit)) continue;
      refuse(line, "is not two values, I and Q, nor one such as 1+2j, and no header names columns I and Q");
    }
    fail<FileError>(file_.name(), "the file holds no samples{}, as rows of I and Q or of numbers such as 1+2j",
                    lines_.size() > 1 ? fmt::format(" up to line {}", lines_.back().number) : "");
  }

  [[noreturn]] void refuse(const Line& line, const std::string& fault) const {
    fail_at(file_, line.number, quoted_text(line.text) + " " + fault);
  }

  const File& file_;
  std::span<const Line> head_;
  /// All but the comments.
  std::vector<Line> lines_;
  /// The first of them that is clearly a row.
  std::size_t row_ = 0;
  /// The last above that.
  std::optional<IqHeader> header_;
};

}  // namespace

TableLayout find_table_layout(const File& file, std::span<const Line> head) { return LayoutFinder(file, head).find(); }

}  // namespace argand::detail
