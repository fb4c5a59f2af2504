#pragma once

#include <argand/tensor/tensor.hpp>

#include <initializer_list>
#include <memory>

namespace argand {

/// A tensor whose elements are not initialised.
Tensor empty(const Shape& shape, DType dtype = f32, Device device = {});
Tensor zeros(const Shape& shape, DType dtype = f32, Device device = {});
Tensor ones(const Shape& shape, DType dtype = f32, Device device = {});
Tensor full(const Shape& shape, const Scalar& value, DType dtype = f32, Device device = {});
Tensor zeros_like(const Tensor& model);
Tensor ones_like(const Tensor& model);

/// The numbers 0, 1, ..., count - 1. By default they are i64.
Tensor arange(int64_t count, std::optional<DType> dtype = {}, Device device = {});
void arange(detail::NotInteger auto count, std::optional<DType> dtype = {}, Device device = {}) = delete;
/// The numbers start, start + step, ... that come before `end`. By default they are i64 if all three arguments are
/// integers, and else f32.
Tensor arange(const Scalar& start, const Scalar& end, const Scalar& step = 1, std::optional<DType> dtype = {},
              Device device = {});
Tensor arange(const Scalar& start, const Scalar& end, std::optional<DType> dtype, Device device = {});
/// `steps` evenly spaced numbers, from exactly `start` to exactly `end`. By default they are f32, or cf32 if an end is
/// complex.
Tensor linspace(const Scalar& start, const Scalar& end, int64_t steps, std::optional<DType> dtype = {},
                Device device = {});
void linspace(const Scalar& start, const Scalar& end, detail::NotInteger auto steps, std::optional<DType> dtype = {},
              Device device = {}) = delete;

struct BlobOptions {
  /// The strides, in elements. None may be negative, and an empty list means row-major.
  Shape strides{};
  /// An owner of the memory, which is held for as long as any tensor uses the memory.
  std::shared_ptr<void> owner{};
  /// The device that the memory is on.
  Device device{};
};

/// A tensor on memory that the caller provides, without a copy.
Tensor from_blob(void* data, const Shape& shape, DType dtype, const BlobOptions& options = {});

template <detail::Element T>
  requires(!std::is_const_v<T>)
Tensor from_blob(T* data, const Shape& shape, const BlobOptions& options = {}) {
  return from_blob(static_cast<void*>(data), shape, detail::dtype_of<T>(), options);
}

namespace detail {

Tensor copy_values(const void* values, int64_t count, DType dtype, const Shape& shape);

template <class T>
Tensor copy_values(const T* values, int64_t count, const Shape& shape) {
  if constexpr (Element<T>) {
    return copy_values(values, count, dtype_of<T>(), shape);
  } else if constexpr (SmallInteger<T>) {
    return copy_values(std::vector<int>(values, values + count).data(), count, shape);
  } else {
    std::vector<std::complex<float>> pairs;
    pairs.reserve(static_cast<std::size_t>(count));
    for (int64_t i = 0; i < count; ++i) pairs.emplace_back(values[i].real(), values[i].imag());
    return copy_values(pairs.data(), count, shape);
  }
}

}  // namespace detail

/// A copy of a vector, span or array, in the dtype of its elements. One size may be -1. Samples of 8 or 16 bits become
/// i32, and a std::complex of them becomes cf32, with their values unchanged.
template <detail::ValueRange R>
Tensor tensor(const R& values, const Shape& shape = {-1}) {
  return detail::copy_values(std::ranges::data(values), std::ranges::ssize(values), shape);
}

template <detail::ElementOrSample T>
Tensor tensor(std::initializer_list<T> values, const Shape& shape = {-1}) {
  return detail::copy_values(values.begin(), std::ranges::ssize(values), shape);
}

// These convert the values to a dtype. Its type is deduced so that `{}` in its place still means a shape.
template <detail::ValueRange R>
Tensor tensor(const R& values, std::same_as<DType> auto dtype, Device device = {}) {
  return argand::tensor(values).to(dtype).to(device);
}

template <detail::ElementOrSample T>
Tensor tensor(std::initializer_list<T> values, std::same_as<DType> auto dtype, Device device = {}) {
  return argand::tensor(values).to(dtype).to(device);
}

/// A 0-dimensional tensor. By default its dtype is that of the C++ type, as for a list.
template <class T>
  requires detail::Element<T> || detail::SmallInteger<T>
Tensor tensor(T value, std::optional<DType> dtype = {}, Device device = {}) {
  using Held = std::conditional_t<detail::SmallInteger<T>, int, T>;
  return full({}, value, dtype.value_or(detail::dtype_of<Held>()), device);
}

}  // namespace argand
