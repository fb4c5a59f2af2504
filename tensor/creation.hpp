#pragma once

#include <argand/tensor/tensor.hpp>

#include <initializer_list>
#include <memory>

namespace argand {

/// Uninitialised.
Tensor empty(const Shape& shape, DType dtype = f32, Device device = {});
Tensor zeros(const Shape& shape, DType dtype = f32, Device device = {});
Tensor ones(const Shape& shape, DType dtype = f32, Device device = {});
Tensor full(const Shape& shape, const Scalar& value, DType dtype = f32, Device device = {});
Tensor zeros_like(const Tensor& model);
Tensor ones_like(const Tensor& model);
/// 0, 1, ..., count - 1.
Tensor arange(int64_t count, DType dtype = i64, Device device = {});
void arange(detail::NotInteger auto count, DType dtype = i64, Device device = {}) = delete;

struct BlobOptions {
  /// In elements, none negative; row-major if empty.
  Shape strides{};
  /// Held for as long as any tensor uses the memory.
  std::shared_ptr<void> owner{};
  /// Where the memory is.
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
}

/// A copy of a vector, span or array, in the dtype of its elements. One size may be -1.
template <detail::ElementRange R>
Tensor tensor(const R& values, const Shape& shape = {-1}) {
  return detail::copy_values(std::ranges::data(values), std::ranges::ssize(values),
                             detail::dtype_of<std::ranges::range_value_t<R>>(), shape);
}

template <detail::Element T>
Tensor tensor(std::initializer_list<T> values, const Shape& shape = {-1}) {
  return detail::copy_values(values.begin(), std::ranges::ssize(values), detail::dtype_of<T>(), shape);
}

}  // namespace argand
