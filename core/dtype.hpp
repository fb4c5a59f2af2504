#pragma once

#include <complex>
#include <cstdint>
#include <iosfwd>
#include <string_view>
#include <type_traits>

namespace argand {

using std::int64_t;

/// The element type of a tensor. A complex dtype is named after the type of its parts, so cf32 is a pair of f32. The
/// parts are interleaved, as in std::complex.
enum class DType : std::uint8_t { f16, bf16, f32, f64, cf16, cbf16, cf32, cf64, i32, i64, boolean };
using enum DType;

constexpr bool is_complex(DType dtype) { return dtype >= cf16 && dtype <= cf64; }

/// Returns true for the eight floating-point dtypes, which include the complex ones.
constexpr bool is_floating(DType dtype) { return dtype <= cf64; }

/// Returns the dtype of a complex dtype's parts: cf32 gives f32. Other dtypes are unchanged.
constexpr DType real_dtype(DType dtype) {
  return is_complex(dtype) ? static_cast<DType>(static_cast<int>(dtype) - static_cast<int>(cf16)) : dtype;
}

/// Returns the complex dtype of the same precision. Integers give cf32.
constexpr DType complex_dtype(DType dtype) {
  return is_floating(dtype) ? static_cast<DType>(static_cast<int>(real_dtype(dtype)) + static_cast<int>(cf16)) : cf32;
}

/// Returns the size of one element in bytes.
constexpr int64_t element_size(DType dtype) {
  switch (dtype) {
    case boolean: return 1;
    case f16:
    case bf16: return 2;
    case f32:
    case i32:
    case cf16:
    case cbf16: return 4;
    case cf64: return 16;
    default: return 8;
  }
}

/// Returns the dtype of a result whose operands have these two. Precision and domain (real or complex) are promoted
/// separately: f32 with cf16 gives cf32, and f16 with bf16 gives f32.
DType promote_types(DType a, DType b);

std::string_view to_string(DType dtype);
DType parse_dtype(std::string_view name);
std::ostream& operator<<(std::ostream& stream, DType dtype);

namespace detail {

template <class T, class... Candidates>
concept OneOf = (std::is_same_v<std::remove_cv_t<T>, Candidates> || ...);

/// Matches the C++ types that have the memory layout of a dtype.
template <class T>
concept Element = OneOf<T, float, double, std::complex<float>, std::complex<double>, int, long, long long, bool>;

/// Returns the dtype that has the memory layout of T.
template <Element T>
constexpr DType dtype_of() {
  if (OneOf<T, float, double>) return sizeof(T) == 4 ? f32 : f64;
  if (OneOf<T, int, long, long long>) return sizeof(T) == 4 ? i32 : i64;
  if (OneOf<T, bool>) return boolean;
  return sizeof(T) == 8 ? cf32 : cf64;
}

}  // namespace detail
}  // namespace argand
