#pragma once

#include <argand/core/device.hpp>
#include <argand/core/dtype.hpp>
#include <argand/core/geometry.hpp>

#include <cstddef>
#include <cstdint>

namespace argand::detail {

/// A View is a non-owning strided array, which is what kernels work on. Strides count elements, and may be zero or
/// negative. Nothing here checks its arguments.
struct View {
  std::byte* data = nullptr;
  DType dtype = f32;
  Device device{};
  Shape shape{};
  Shape strides{};

  /// Returns false for an absent optional operand, and for one without elements.
  explicit operator bool() const { return data != nullptr; }
  int rank() const { return shape.size(); }
  int64_t count() const { return product(shape); }
  Shape order() const { return memory_order(shape, strides); }
  bool is_dense(const Shape& in_order) const { return detail::is_dense(shape, strides, in_order); }
  /// Data is only guaranteed to be aligned to one real number, even if its elements are complex.
  bool is_aligned(int64_t bytes) const { return reinterpret_cast<std::intptr_t>(data) % bytes == 0; }

  /// Takes `length` entries of `dim` that start at `start` and lie `step` apart.
  View slice(int dim, int64_t start, int64_t length, int64_t step = 1) const;
  /// Takes entry `index` of `dim`, and removes that dimension.
  View select(int dim, int64_t index) const;
  View permute(const Shape& dims) const;
  View transpose(int a, int b) const;
  View unsqueeze(int dim) const;
  /// Replaces `dim` by two dimensions, the outer of size `outer`.
  View split(int dim, int64_t outer) const;
  /// Replaces the last dimension by two: the whole frames that start every `hop` entries, and their `length` entries.
  View frames(int64_t length, int64_t hop) const;
  View broadcast_to(const Shape& target) const;
  /// Returns the real (0) or imaginary (1) plane. A real view is its own plane 0.
  View plane(int index) const;
  /// Returns a complex view as a real one with a last dimension of 2.
  View as_real() const;
};

View dense_view(void* data, DType dtype, Device device, const Shape& shape, const Shape& order);

/// An Extent is the range of bytes from a view's lowest address to its highest.
struct Extent {
  explicit Extent(const View& view);
  bool overlaps(const Extent& other) const;

  std::byte* begin;
  std::byte* end;
};

}  // namespace argand::detail
