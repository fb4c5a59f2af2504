#include <argand/core/check.hpp>
#include <argand/core/dtype.hpp>
#include <argand/core/precision.hpp>

#include <array>
#include <ostream>

namespace argand {
namespace {

constexpr std::array<std::string_view, 11> names = {"f16",  "bf16", "f32", "f64", "cf16",   "cbf16",
                                                    "cf32", "cf64", "i32", "i64", "boolean"};

}  // namespace

DType promote_types(DType a, DType b) {
  if (a == b) return a;
  if (is_floating(a) != is_floating(b)) return is_floating(a) ? a : b;
  if (!is_floating(a)) return a == i64 || b == i64 ? i64 : i32;
  DType precision = real_dtype(a);
  if (precision != real_dtype(b)) precision = precision == f64 || real_dtype(b) == f64 ? f64 : f32;
  return detail::with_domain(precision, is_complex(a) || is_complex(b));
}

std::string_view to_string(DType dtype) { return names.at(static_cast<std::size_t>(dtype)); }

DType parse_dtype(std::string_view name) {
  std::string known;
  for (std::size_t i = 0; i < names.size(); ++i) {
    if (names[i] == name) return static_cast<DType>(i);
    known += fmt::format("{}{}", i == 0 ? "" : ", ", names[i]);
  }
  detail::fail("dtype", "'{}' is not one of {}", name, known);
}

std::ostream& operator<<(std::ostream& stream, DType dtype) { return stream << to_string(dtype); }

}  // namespace argand
