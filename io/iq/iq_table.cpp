#include <argand/io/foreign_format.hpp>
#include <argand/io/iq/iq_samples.hpp>
#include <argand/io/iq/table_layout.hpp>
#include <argand/io/table/decimal_marks.hpp>
#include <argand/io/table/table_cells.hpp>
#include <argand/tensor/impl.hpp>

#include <cmath>
#include <deque>

namespace argand {

using namespace detail;

namespace {

using Sample = std::complex<double>;

constexpr std::size_t longest_line = 16384;
/// The samples must start within this many lines that are not blank, and this many bytes of them.
constexpr std::size_t head_lines = 500;
constexpr std::size_t head_bytes = 256 << 10;

bool is_finite(Sample sample) { return std::isfinite(sample.real()) && std::isfinite(sample.imag()); }

class RowReader {
 public:
  RowReader(const File& file, const TableLayout& layout) : file_(file), layout_(layout) {}

  void add(const Line& line) {
    if (line.number < layout_.start || is_blank(line.text) || is_comment(line.text)) return;
    split(line.text, layout_.separator, cells_);
    while (cells_.size() > layout_.width && cells_.back().empty()) cells_.pop_back();
    if (cells_.size() != layout_.width) fail_on_width(line);
    const Sample first = value(line, cells_[layout_.first]);
    samples_.push_back(layout_.second ? Sample(first.real(), value(line, cells_[*layout_.second]).real()) : first);
    if (!layout_.has_header && layout_.separator == ',') split_numbers_.note(line.number, cells_);
  }

  Tensor finish() const {
    if (samples_.empty()) fail<FileError>(file_.name(), "the file holds no samples");
    marks_.refuse_ambiguity(file_, marks_.likely_mark(layout_.separator));
    if (split_numbers_.evidence() > 0) {
      fail_at(file_, split_numbers_.evidence(),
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
    if (const std::optional<std::string> fault = marks_.note(line.number, cell)) refuse(line, *fault);
    return parsed->number;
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
  DecimalMarks marks_;
  SplitNumbers split_numbers_;
  // Unlike a vector, it grows without copying.
  std::deque<Sample> samples_;
};

}  // namespace

Tensor read_iq_table(const std::filesystem::path& path) {
  const InputFile file(path);
  refuse_foreign_format(file);
  TextLines lines(file, longest_line);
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
