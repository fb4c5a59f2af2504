#pragma once

#include <argand/core/dtype.hpp>

#include <complex>
#include <concepts>

namespace argand {

/// A Scalar holds any C++ number exactly, as a boolean, an i64, an f64 or a cf64.
class Scalar {
 public:
  Scalar() = default;
  template <std::integral T>
  Scalar(T value)
      : value_(static_cast<double>(value)),
        integer_(static_cast<int64_t>(value)),
        dtype_(std::same_as<T, bool> ? boolean : i64) {}
  template <std::floating_point T>
  Scalar(T value) : value_(static_cast<double>(value)), dtype_(f64) {}
  template <std::floating_point T>
  Scalar(std::complex<T> value) : value_(value), dtype_(cf64) {}

  DType dtype() const { return dtype_; }
  std::complex<double> value() const { return value_; }
  /// Returns the exact value of a boolean or i64 scalar.
  int64_t integer() const { return integer_; }

 private:
  std::complex<double> value_;
  int64_t integer_ = 0;
  DType dtype_ = i64;
};

}  // namespace argand
