#include <argand/core/check.hpp>
#include <argand/io/iq_table.hpp>
#include <argand/tensor/creation.hpp>

#include <cerrno>
#include <charconv>
#include <cmath>
#include <fstream>
#include <optional>
#include <system_error>

namespace argand {
namespace {

using detail::fail;

std::string_view trimmed(std::string_view text, std::string_view characters = " \t\r") {
  text.remove_prefix(std::min(text.find_first_not_of(characters), text.size()));
  return text.substr(0, text.find_last_not_of(characters) + 1);
}

/// Keeps binary junk out of an error message.
std::string excerpt(std::string_view text) {
  constexpr std::size_t longest = 60;
  std::string shown(text.substr(0, longest));
  std::ranges::replace_if(shown, [](char c) { return c != '\t' && (c < ' ' || c > '~'); }, '?');
  return text.size() > longest ? shown + "..." : shown;
}

std::optional<double> finite_number(std::string_view cell) {
  if (cell.starts_with('+') && !cell.starts_with("+-")) cell.remove_prefix(1);
  double value = 0;
  const char* last = std::to_address(cell.end());
  const auto [end, error] = std::from_chars(std::to_address(cell.begin()), last, value);
  return error == std::errc() && end == last && std::isfinite(value) ? std::optional(value) : std::nullopt;
}

/// 0 for a name of the real part, 1 for one of the imaginary part.
std::optional<int> named_part(std::string_view cell) {
  std::string name(cell);
  for (char& c : name) c = c >= 'A' && c <= 'Z' ? static_cast<char>(c - 'A' + 'a') : c;
  if (name == "i" || name == "re" || name == "real") return 0;
  if (name == "q" || name == "im" || name == "imag") return 1;
  return std::nullopt;
}

class TableParser {
 public:
  explicit TableParser(std::string file) : file_(std::move(file)) {}

  void add_line(std::string_view line) {
    constexpr std::string_view byte_order_mark = "\xEF\xBB\xBF";
    if (++line_number_ == 1 && line.starts_with(byte_order_mark)) line.remove_prefix(byte_order_mark.size());
    line = trimmed(line);
    if (line.empty()) return;
    if (std::ranges::count(line, ',') != 1) {
      fail<FileError>(place(), "expected two values with a comma between them, I and Q, but found '{}'", excerpt(line));
    }
    const std::size_t comma = line.find(',');
    const std::array cells = {trimmed(line.substr(0, comma), " \t\""), trimmed(line.substr(comma + 1), " \t\"")};
    const std::array parts = {named_part(cells[0]), named_part(cells[1])};
    if (!std::exchange(started_, true) && parts[0] && parts[1] && parts[0] != parts[1]) {
      swapped_ = parts[0] == 1;
      return;
    }
    const std::array values = {number(cells[0]), number(cells[1])};
    samples_.emplace_back(values[swapped_ ? 1 : 0], values[swapped_ ? 0 : 1]);
  }

  Tensor samples() const {
    if (samples_.empty()) fail<FileError>(file_, "the file holds no samples");
    return tensor(samples_);
  }

 private:
  std::string place() const { return fmt::format("{}, line {}", file_, line_number_); }

  double number(std::string_view cell) const {
    const std::optional<double> value = finite_number(cell);
    if (!value) {
      fail<FileError>(place(), "'{}' is not a finite number{}", excerpt(cell),
                      samples_.empty() ? ", and a header must read I,Q" : "");
    }
    return *value;
  }

  std::string file_;
  int64_t line_number_ = 0;
  bool started_ = false;
  bool swapped_ = false;
  std::vector<std::complex<double>> samples_;
};

}  // namespace

Tensor read_iq_table(const std::filesystem::path& path) {
  std::ifstream file(path, std::ios::binary);
  TableParser parser(path.string());
  for (std::string line; std::getline(file, line);) parser.add_line(line);
  if (!file.eof()) fail<FileError>(path.string(), "cannot read the file: {}", std::generic_category().message(errno));
  return parser.samples();
}

}  // namespace argand
