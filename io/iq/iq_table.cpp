#include <argand/io/foreign_format.hpp>
#include <argand/io/iq/iq_samples.hpp>
#include <argand/io/iq/table_cells.hpp>
#include <argand/io/iq/table_layout.hpp>
#include <argand/tensor/impl.hpp>

#include <cmath>
#include <deque>

namespace argand {

using namespace detail;

namespace {

using Sample = std::complex<double>;

/// The samples must start within this many lines that are not blank, and this many bytes of them.
constexpr std::size_t head_lines = 500;
constexpr std::size_t head_bytes = 256 << 10;

bool is_finite(Sample sample) { return std::isfinite(sample.real()) && std::isfinite(sample.imag()); }

bool is_digits(std::string_view text) {
  return !text.empty() && std::ranges::all_of(text, [](char c) { return c >= '0' && c <= '9'; });
}

std::string_view without_sign(std::string_view cell) { return cell.substr(cell.starts_with('-') ? 1 : 0); }

/// As 1,234.5 and 1 234 do.
bool looks_grouped(std::string_view cell) {
  cell = without_sign(cell);
  const std::size_t mark = cell.find_first_not_of("0123456789");
  return mark > 0 && mark <= 3 && cell.size() > mark + 3 &&
         cell.find_first_not_of("0123456789.,' \u00a0\u202f") == std::string_view::npos;
}

/// How a table uses the point, or the comma, within its numbers.
struct Mark {
  char character;
  /// The first use; 0 if there is none.
  int64_t line = 0;
  std::string cell{};
  /// Whether each use could also group thousands, as in 1,234.
  bool may_group = true;

  void note(int64_t in_line, std::string_view in_cell) {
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
};

class RowReader {
 public:
  RowReader(const File& file, const TableLayout& layout)
      : file_(file), layout_(layout), may_be_one_column_(!layout.has_header && layout.separator == ',') {}

  void add(const Line& line) {
    if (line.number < layout_.start || is_blank(line.text) || is_comment(line.text)) return;
    split(line.text, layout_.separator, cells_);
    while (cells_.size() > layout_.width && cells_.back().empty()) cells_.pop_back();
    if (cells_.size() != layout_.width) fail_on_width(line);
    const Sample first = value(line, cells_[layout_.first]);
    samples_.push_back(layout_.second ? Sample(first.real(), value(line, cells_[*layout_.second]).real()) : first);
    if (may_be_one_column_) note_split_number(line);
  }

  Tensor finish() const {
    if (samples_.empty()) fail<FileError>(file_.name(), "the file holds no samples");
    // Semicolons go with decimal commas, and all other separators with points. Only the other mark is in doubt.
    const Mark& unusual = layout_.separator == ';' ? point_ : comma_;
    if (unusual.line > 0 && unusual.may_group) {
      fail_at(file_, unusual.line,
              fmt::format("{} is ambiguous: '{}' may mark decimals or group thousands; save the numbers without "
                          "grouping, or with more than three decimals",
                          quoted_text(unusual.cell), unusual.character));
    }
    if (may_be_one_column_ && split_number_ > 0) {
      fail_at(file_, split_number_,
              "the table is ambiguous: it looks like one real column with decimal commas; if it holds I and Q, add the "
              "header I,Q");
    }
    Tensor samples = allocate("read_iq_table", {std::ssize(samples_)}, cf64, {});
    std::ranges::copy(samples_, samples.data<Sample>());
    return samples;
  }

 private:
  Sample value(const Line& line, std::string_view cell) {
    const std::optional<CellValue> parsed = parse_cell(cell);
    if (!parsed || !is_finite(parsed->number) || (parsed->is_complex && layout_.second)) {
      refuse(line, fmt::format("{} is not a finite {}number{}", quoted_text(cell), layout_.second ? "real " : "",
                               looks_grouped(cell) ? "; do not group thousands" : ""));
    }
    point_.note(line.number, cell);
    comma_.note(line.number, cell);
    if (point_.line > 0 && comma_.line > 0) {
      refuse(line, fmt::format("{} has a point, but {} has a comma; use one decimal mark, and do not group thousands",
                               quoted_text(point_.cell), quoted_text(comma_.cell)));
    }
    return parsed->number;
  }

  /// Nobody writes two integers as 1,05 or -0,5.
  void note_split_number(const Line& line) {
    may_be_one_column_ = cells_.size() == 2 && is_digits(without_sign(cells_[0])) && is_digits(cells_[1]);
    if (!may_be_one_column_ || split_number_ > 0) return;
    if (cells_[0] == "-0" || (cells_[1].size() > 1 && cells_[1][0] == '0')) split_number_ = line.number;
  }

  [[noreturn]] void fail_on_width(const Line& line) const {
    const char separator = layout_.separator;
    const char* between = separator == ','    ? "commas"
                          : separator == ';'  ? "semicolons"
                          : separator == '\t' ? "tabs"
                                              : "spaces";
    const bool may_be_decimals = separator == ',' && cells_.size() > layout_.width;
    refuse(line, fmt::format("expected {}, but found {}{}",
                             layout_.width == 1 ? "one value"
                                                : fmt::format("{} values separated by {}", layout_.width, between),
                             quoted_text(line.text),
                             may_be_decimals ? "; with decimal commas, separate the values by semicolons" : ""));
  }

  [[noreturn]] void refuse(const Line& line, const std::string& fault) const {
    const bool may_be_title = samples_.empty() && !layout_.has_header;
    fail_at(file_, line.number, fault + (may_be_title ? "; if this line is a title, start it with '# '" : ""));
  }

  const File& file_;
  TableLayout layout_;
  Cells cells_;
  Mark point_{'.'};
  Mark comma_{','};
  bool may_be_one_column_;
  /// The first line that looks like one number.
  int64_t split_number_ = 0;
  // Unlike a vector, it grows without copying.
  std::deque<Sample> samples_;
};

}  // namespace

Tensor read_iq_table(const std::filesystem::path& path) {
  const InputFile file(path);
  refuse_foreign_format(file);
  TextLines lines(file);
  std::deque<std::string> texts;
  std::vector<Line> head;
  for (std::size_t bytes = 0; head.size() < head_lines && bytes < head_bytes;) {
    const std::optional<Line> line = lines.next();
    if (!line) break;
    if (is_blank(line->text)) continue;
    head.push_back({line->number, texts.emplace_back(line->text)});
    bytes += line->text.size();
  }
  RowReader rows(file, find_table_layout(file, head));
  for (const Line& line : head) rows.add(line);
  while (const std::optional<Line> line = lines.next()) rows.add(*line);
  return rows.finish();
}

void write_iq_table(const std::filesystem::path& path, const Tensor& samples) {
  constexpr int64_t block = 8192;
  check_samples("write_iq_table", samples, 1);
  const Tensor host = samples.detach().to(Device::cpu());
  AtomicFile file(path);
  std::string text = "I,Q\n";
  for (int64_t next = 0; next < host.numel();) {
    for (const Sample sample : host.slice(0, next, next + block).to_vector<Sample>()) {
      if (!is_finite(sample)) {
        fail("write_iq_table", "a table holds finite numbers, but sample {} is {}{:+}j", next, sample.real(),
             sample.imag());
      }
      text += fmt::format("{},{}\n", sample.real(), sample.imag());
      ++next;
    }
    file.write(file.size(), text.data(), std::ssize(text));
    text.clear();
  }
  file.commit();
}

}  // namespace argand
