#include <argand/core/check.hpp>
#include <argand/io/foreign_format.hpp>
#include <argand/io/table/column_picker.hpp>
#include <argand/io/table/decimal_marks.hpp>
#include <argand/io/table/records.hpp>
#include <argand/io/table/table_values.hpp>

namespace argand {

using namespace detail;

namespace {

void check_table_options(const ReadTableOptions& options) {
  constexpr std::string_view op = "read_table";
  if (!options.columns.empty() && !options.positions.empty()) fail(op, "give columns or positions, but not both");
  if (!options.columns.empty() && options.header == false) fail(op, "columns have no names if header is false");
  if (options.skip_lines < 0 || options.num_rows < -1) {
    fail(op, "skip_lines must be 0 or more, and num_rows too or -1 for all, but they are {} and {}", options.skip_lines,
         options.num_rows);
  }
  const char decimal = options.decimal.value_or('.');
  if (decimal != '.' && decimal != ',') fail(op, "decimal must be '.' or ',', but is {}", quoted_text({&decimal, 1}));
  const char separator = options.separator.value_or(';');
  if ((options.separator && options.separator == options.decimal) || is_digit(separator) || is_letter(separator) ||
      std::string_view("\0\n\r\"'+-.", 8).find(separator) != std::string_view::npos) {
    fail(op, "{} can be part of a cell or end a line, so it cannot be the separator", quoted_text({&separator, 1}));
  }
}

class TableRows {
 public:
  TableRows(const File& file, const ReadTableOptions& options)
      : file_(file),
        options_(options),
        head_(read_table_head(file, options)),
        columns_(pick_columns(file, head_, options)),
        values_(options.dtype) {}

  NumericTable read() {
    Records records(file_, options_.skip_lines);
    while (count_ != options_.num_rows) {
      const std::optional<Line> record = records.next();
      if (!record) break;
      if (record->number >= head_.start) add(*record);
    }
    check_whole();
    NumericTable table{values_.take({count_, std::ssize(columns_)}), {}};
    if (head_.names.empty()) return table;
    for (const std::size_t column : columns_) table.names.push_back(head_.names[column]);
    return table;
  }

 private:
  static constexpr int64_t rows_that_show_marks = 100;

  void add(const Line& row) {
    split(row.text, head_.separator, cells_);
    if (is_filler(row.text, cells_)) return;
    while (cells_.size() > head_.width && cells_.back().empty()) cells_.pop_back();
    if (cells_.size() != head_.width) refuse_ragged(row);
    for (const std::size_t column : columns_) add_cell(row, column);
    if (count_ < rows_that_show_marks) note_all_marks(row);
    split_numbers_.note(row.number, cells_);
    const bool is_total =
        !cells_[0].empty() && is_letter(cells_[0][0]) && is_among(cells_[0], {"total", "totals", "grand total", "sum"});
    totals_ += is_total ? 1 : 0;
    last_total_ = is_total ? row.number : 0;
    ++count_;
  }

  /// A column that is not picked may show that the 1.234 of a picked one has its thousands grouped.
  void note_all_marks(const Line& row) {
    if (columns_.size() == head_.width) return;
    for (const std::string_view cell : cells_) {
      if (is_number(cell)) all_marks_.note(row.number, cell);
    }
  }

  void add_cell(const Line& row, std::size_t column) {
    const std::string_view cell = cells_[column];
    if (cell.empty()) refuse(row, called(column) + " is empty; write nan for a missing value");
    std::optional<std::string> fault = values_.add(cell);
    if (!fault && options_.decimal && cell.find(options_.decimal == '.' ? ',' : '.') != std::string_view::npos) {
      fault = fmt::format("does not have the decimal mark '{}'; do not group thousands", *options_.decimal);
    }
    if (fault) refuse(row, fmt::format("{} holds {}, which {}", called(column), quoted_text(cell), *fault));
    if (const auto mixed = marks_.note(row.number, cell)) fail_at(file_, row.number, called(column) + ": " + *mixed);
  }

  /// Refuses what only the table as a whole shows.
  void check_whole() const {
    if (count_ == 0 && options_.num_rows != 0) fail<FileError>(file_.name(), "the file holds no rows of numbers");
    if (!options_.decimal) {
      marks_.refuse_ambiguity(file_, all_marks_.likely_mark(head_.separator), ", or set the option decimal");
    }
    const bool may_be_split = head_.separator == ',' && head_.names.empty() && !options_.separator && !options_.decimal;
    if (may_be_split && split_numbers_.are_possible() && count_ > 0) {
      if (const int64_t line = std::max(split_numbers_.evidence(), head_.lone_title); line > 0) {
        fail_at(file_, line,
                "the table is ambiguous: it may have two columns, or one with decimal commas; set the option decimal");
      }
    }
    if (last_total_ > 0 && totals_ == 1 && count_ > 1 && options_.num_rows < 0) {
      fail_at(file_, last_total_,
              fmt::format("the last row looks like totals; set the option num_rows to {} to leave it out, or to {} to "
                          "read it",
                          count_ - 1, count_));
    }
  }

  /// Messages count columns from 1, as they do lines.
  std::string called(std::size_t column) const {
    const bool has_name = column < head_.names.size() && !head_.names[column].empty();
    return fmt::format("column {}{}", column + 1, has_name ? " (" + quoted_text(head_.names[column]) + ")" : "");
  }

  [[noreturn]] void refuse_ragged(const Line& row) const {
    const bool is_short = cells_.size() < head_.width;
    const bool may_be_decimals = !is_short && head_.separator == ',' && cells_.size() <= 2 * head_.width &&
                                 row.text.find('.') == std::string_view::npos;
    refuse(row, fmt::format("the table is ragged: {} has the width {}, but the {} on line {} has {}, so {} is {}{}",
                            quoted_text(row.text), cells_.size(), head_.names.empty() ? "row" : "header", head_.line,
                            head_.width, called(std::min(cells_.size(), head_.width)), is_short ? "missing" : "extra",
                            may_be_decimals ? "; with decimal commas, separate the columns by semicolons" : ""));
  }

  /// In the first row, the fault may be one of the layout.
  [[noreturn]] void refuse(const Line& row, std::string fault) const {
    if (count_ == 0) {
      const bool has_picks = !options_.columns.empty() || !options_.positions.empty();
      if (!has_picks && cells_.size() == head_.width) fault += "; to leave out a column, pick the others";
      if (head_.names.empty()) {
        fault += "; if this line is a header or a title, set the option header or skip_lines";
      } else if (cells_.size() != head_.width) {
        fault += fmt::format("; if line {} is a title, set the option skip_lines", head_.line);
      }
    }
    fail_at(file_, row.number, fault);
  }

  const File& file_;
  const ReadTableOptions& options_;
  TableHead head_;
  Columns columns_;
  TableValues values_;
  Cells cells_;
  /// The marks of the picked columns, and those of all columns in the first rows.
  DecimalMarks marks_;
  DecimalMarks all_marks_;
  SplitNumbers split_numbers_;
  int64_t count_ = 0;
  /// How many rows are labelled as totals, and the last row's line if it is one of them.
  int64_t totals_ = 0;
  int64_t last_total_ = 0;
};

}  // namespace

NumericTable read_table(const std::filesystem::path& path, const ReadTableOptions& options) {
  check_table_options(options);
  const InputFile file(path);
  refuse_foreign_format(file);
  return TableRows(file, options).read();
}

}  // namespace argand
