#pragma once

#include <argand/core/dtype.hpp>

namespace argand::detail {

/// Returns how many real numbers an element has.
constexpr int parts(DType dtype) { return is_complex(dtype) ? 2 : 1; }

constexpr bool is_16_bit(DType dtype) { return real_dtype(dtype) == f16 || real_dtype(dtype) == bf16; }

/// Returns the number of binary digits of a floating dtype, the implicit one included.
constexpr int significant_bits(DType dtype) {
  switch (real_dtype(dtype)) {
    case bf16: return 8;
    case f16: return 11;
    case f32: return 24;
    default: return 53;
  }
}

/// Returns the complex or the real dtype that has the precision of `precision`.
constexpr DType with_domain(DType precision, bool complex) {
  return complex ? complex_dtype(precision) : real_dtype(precision);
}

/// Returns the dtype in which arithmetic on `dtype` is done: 16-bit types are storage only, and integers compute in
/// i64.
constexpr DType widened(DType dtype) {
  if (!is_floating(dtype)) return i64;
  return is_16_bit(dtype) ? with_domain(f32, is_complex(dtype)) : dtype;
}

}  // namespace argand::detail
