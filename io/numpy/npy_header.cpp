#include <argand/core/check.hpp>
#include <argand/core/geometry.hpp>
#include <argand/io/file.hpp>
#include <argand/io/numpy/npy_header.hpp>
#include <argand/io/numpy/npy_item_type.hpp>

#include <charconv>
#include <set>

namespace argand::detail {
namespace {

constexpr std::string_view magic = "\x93NUMPY";
/// NumPy's own limit. The header of a plain array needs less than 400 bytes.
constexpr int64_t longest_header = 10000;

/// The header is a Python dictionary. Those of plain arrays never nest, so neither does this.
class Parser {
 public:
  Parser(const std::string& name, std::string_view text) : name_(name), rest_(text) {}

  NpyHeader parse() {
    std::set<std::string_view> keys;
    expect("{");
    for_each_until("}", [&] {
      const std::string_view key = string();
      if (!keys.insert(key).second) fail<FileError>(name_, "the header has the key {} twice", quoted_text(key));
      expect(":");
      parse_value(key);
    });
    skip_spaces();
    if (!rest_.empty()) fail_expecting("its end");
    for (const std::string_view key : {"descr", "fortran_order", "shape"}) {
      if (!keys.contains(key)) fail<FileError>(name_, "the header lacks the key '{}'", key);
    }
    return header_;
  }

 private:
  void parse_value(std::string_view key) {
    if (key == "descr") {
      parse_type();
    } else if (key == "fortran_order") {
      header_.fortran_order = accept("True");
      if (!header_.fortran_order && !accept("False")) fail_expecting("True or False");
    } else if (key == "shape") {
      expect("(");
      for_each_until(")", [&] { parse_size(); });
    } else {
      fail<FileError>(name_, "the header has the unknown key {}", quoted_text(key));
    }
  }

  void parse_type() {
    if (accept("[") || accept("(") || accept("{")) {
      fail<FileError>(name_, "the array is structured; save each field as an array of its own");
    }
    set_item_type(name_, header_, string());
  }

  void parse_size() {
    skip_spaces();
    int64_t size = 0;
    const auto [end, error] = std::from_chars(std::to_address(rest_.begin()), std::to_address(rest_.end()), size);
    if (error == std::errc::invalid_argument) fail_expecting("a size");
    const std::string_view digits(std::to_address(rest_.begin()), end);
    if (digits.starts_with('-')) fail<FileError>(name_, "the shape has the negative size {}", quoted_text(digits));
    // Zeros are skipped, since the strides of an empty array must fit too.
    if (error != std::errc() || size > max_elements / span_) {
      fail<FileError>(name_, "the shape overflows the limit of 2^56 elements at the size {}", quoted_text(digits));
    }
    if (header_.shape.size() == Shape::max_rank) {
      fail<FileError>(name_, "the array has more than the {} dimensions that a tensor can have", Shape::max_rank);
    }
    span_ *= std::max<int64_t>(size, 1);
    header_.shape.push_back(size);
    rest_.remove_prefix(digits.size());
    accept("L");  // from Python 2
  }

  /// Items with commas between them, and perhaps one after the last.
  void for_each_until(std::string_view closing, const std::function<void()>& parse_item) {
    while (!accept(closing)) {
      parse_item();
      if (!accept(",")) return expect(closing);
    }
  }

  std::string_view string() {
    skip_spaces();
    const bool opens = rest_.starts_with('\'') || rest_.starts_with('"');
    const std::size_t end = opens ? rest_.find(rest_[0], 1) : std::string_view::npos;
    if (end == std::string_view::npos) fail_expecting("a string");
    const std::string_view text = rest_.substr(1, end - 1);
    rest_.remove_prefix(end + 1);
    return text;
  }

  void skip_spaces() { rest_.remove_prefix(std::min(rest_.find_first_not_of(" \t\r\n"), rest_.size())); }

  bool accept(std::string_view token) {
    skip_spaces();
    if (!rest_.starts_with(token)) return false;
    rest_.remove_prefix(token.size());
    return true;
  }

  void expect(std::string_view token) {
    if (!accept(token)) fail_expecting(quoted_text(token));
  }

  [[noreturn]] void fail_expecting(std::string_view what) const {
    fail<FileError>(name_, "the header is malformed: expected {}, but found {}", what,
                    quoted_text(rest_.substr(0, 20)));
  }

  const std::string& name_;
  std::string_view rest_;
  NpyHeader header_;
  int64_t span_ = 1;
};

[[noreturn]] void fail_not_npy(const std::string& name, std::string_view start) {
  if (start.starts_with("PK")) fail<FileError>(name, "this is a zip archive, not a .npy array; use read_npz");
  if (start.starts_with('\x80')) fail<FileError>(name, "this is a pickled Python object, which is never loaded");
  fail<FileError>(name, "not a .npy array: it starts with {}", quoted_text(start));
}

}  // namespace

NpyHeader read_npy_header(const NpyInput& input) {
  int64_t left = input.size;
  const auto next = [&](int64_t bytes) {
    if (bytes > left) fail<FileError>(input.name, "the header is truncated after {} bytes", input.size);
    std::string text(bytes, '\0');
    input.read(text.data(), bytes);
    left -= bytes;
    return text;
  };

  const std::string start = next(std::min(left, std::ssize(magic)));
  if (!magic.starts_with(start)) fail_not_npy(input.name, start);
  const std::string version = next(2);
  if (version[0] < 1 || version[0] > 3 || version[1] != 0) {
    fail<FileError>(input.name, "the format's version is {}.{}, but only 1.0, 2.0 and 3.0 are known", version[0] & 0xFF,
                    version[1] & 0xFF);
  }
  const auto length = static_cast<int64_t>(decode_unsigned(next(version[0] == 1 ? 2 : 4)));
  if (length > longest_header) {
    fail<FileError>(input.name, "the header has {} bytes, but the limit is {}", length, longest_header);
  }
  const NpyHeader header = Parser(input.name, next(length)).parse();
  const int64_t promised = product(header.shape) * header.item_size;
  if (promised != left) {
    fail<FileError>(input.name, "{}: the shape {} needs {} bytes, but {} follow the header",
                    promised > left ? "the array is truncated" : "the array has surplus bytes", header.shape, promised,
                    left);
  }
  return header;
}

NpyHeader make_npy_header(DType dtype, const Shape& shape, bool fortran_order, bool big_endian) {
  const DType stored = dtype == bf16 ? f32 : dtype == cf16 || dtype == cbf16 ? cf32 : dtype;
  NpyHeader header{.big_endian = big_endian, .fortran_order = fortran_order, .shape = shape};
  set_item_type(header, stored);
  return header;
}

std::string encode_npy_header(const NpyHeader& header) {
  const std::string sizes = to_string(header.shape);
  const char order = header.item_size == 1 ? '|' : header.big_endian ? '>' : '<';
  std::string text = fmt::format("{{'descr': '{}{}{}', 'fortran_order': {}, 'shape': ({}{}), }}", order, header.kind,
                                 header.item_size, header.fortran_order ? "True" : "False",
                                 sizes.substr(1, sizes.size() - 2), header.shape.size() == 1 ? "," : "");
  // Spaces and a newline align the items to 64 bytes.
  const int64_t prefix = std::ssize(magic) + 4;
  text.resize(round_up(prefix + std::ssize(text) + 1, 64) - prefix, ' ');
  text.back() = '\n';
  return std::string(magic) + '\1' + '\0' + encode_unsigned(text.size(), 2) + text;
}

}  // namespace argand::detail
