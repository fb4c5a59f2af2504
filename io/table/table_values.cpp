#include <argand/io/table/decimal_marks.hpp>
#include <argand/io/table/table_cells.hpp>
#include <argand/io/table/table_values.hpp>
#include <argand/tensor/impl.hpp>
#include <argand/tensor/narrowing.hpp>

#include <charconv>
#include <cmath>

namespace argand::detail {
namespace {

/// Every integer below this is a double.
constexpr double exact_integers = 0x1p53;

/// The digits of a cell that is written as an integer, also with a fraction of zeros; else nothing.
std::string_view integer_digits(std::string_view cell) {
  const std::size_t first = std::min(cell.find_first_of("123456789"), cell.size());
  const std::size_t end = std::min(cell.find_first_of(".,"), cell.size());
  if (first >= end || cell.find_first_not_of('0', end + 1) != std::string_view::npos) return {};
  const std::string_view digits = cell.substr(first, end - first);
  return is_digits(digits) ? digits : std::string_view();
}

bool is_rounded_integer(std::string_view cell, double value) {
  if (std::abs(value) < exact_integers) return false;
  const std::string_view digits = integer_digits(cell);
  return !digits.empty() && digits != fmt::format("{:.0f}", std::abs(value));
}

}  // namespace

std::optional<std::string> TableValues::add(std::string_view cell) {
  const std::optional<CellValue> parsed = parse_cell(cell);
  if (!parsed) return looks_grouped(cell) ? "is not a number; do not group thousands" : "is not a number";
  if (!parsed->is_in_range) return "is beyond the range of f64";
  const std::array parts = {parsed->number.real(), parsed->number.imag()};
  if (dtype_) {
    if (parsed->is_complex && !is_complex(*dtype_)) return fmt::format("is complex, but the dtype is {}", *dtype_);
    if (!is_floating(*dtype_)) return add_integer(cell, parts[0], *dtype_);
    if (find_overflow(parts, *dtype_)) return fmt::format("is too large for {}; read it in a wider dtype", *dtype_);
  } else if (is_rounded_integer(cell, parts[0])) {
    return "would lose digits in f64; read this column with the dtype i64, or ask for f64 to have it rounded";
  }
  if (parsed->is_complex) {
    imaginaries_.resize(reals_.size());
    imaginaries_.push_back(parts[1]);
  }
  reals_.push_back(parts[0]);
  return std::nullopt;
}

std::optional<std::string> TableValues::add_integer(std::string_view cell, double rounded, DType dtype) {
  bool fits = rounded == std::floor(rounded);
  int64_t value = 0;
  if (std::abs(rounded) < exact_integers) {
    value = static_cast<int64_t>(rounded);
  } else {
    const std::string digits = (rounded < 0 ? "-" : "") + std::string(integer_digits(cell));
    fits = std::from_chars(digits.data(), digits.data() + digits.size(), value).ec == std::errc();
  }
  if (dtype == i32) fits = fits && std::in_range<std::int32_t>(value);
  if (dtype == boolean) fits = fits && (value == 0 || value == 1);
  if (!fits) return fmt::format("is not an integer that {} holds exactly", dtype);
  integers_.push_back(value);
  return std::nullopt;
}

Tensor TableValues::take(const Shape& shape) const {
  const DType dtype = dtype_.value_or(imaginaries_.empty() ? f64 : cf64);
  const DType held = !is_floating(dtype) ? i64 : (imaginaries_.empty() ? f64 : cf64);
  const Tensor values = allocate("read_table", shape, held, {});
  std::byte* const data = view_of(values).data;
  if (held == i64) {
    std::ranges::copy(integers_, reinterpret_cast<int64_t*>(data));
  } else if (held == f64) {
    std::ranges::copy(reals_, reinterpret_cast<double*>(data));
  } else {
    auto* numbers = reinterpret_cast<std::complex<double>*>(data);
    for (std::size_t i = 0; i < reals_.size(); ++i) {
      numbers[i] = {reals_[i], i < imaginaries_.size() ? imaginaries_[i] : 0};
    }
  }
  return values.to(dtype);
}

}  // namespace argand::detail
