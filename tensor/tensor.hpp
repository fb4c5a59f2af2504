#pragma once

#include <argand/core/arguments.hpp>
#include <argand/core/device.hpp>
#include <argand/core/dtype.hpp>
#include <argand/core/handle.hpp>
#include <argand/core/scalar.hpp>
#include <argand/core/shape.hpp>

#include <iosfwd>
#include <limits>
#include <memory>
#include <ranges>
#include <string>
#include <vector>

namespace argand {

namespace detail {
struct TensorImpl;

template <class R>
concept ElementRange = std::ranges::contiguous_range<R> && Element<std::ranges::range_value_t<R>>;
}  // namespace detail

/// A strided array with a run-time dtype. It is a handle: copies share the elements, `clone()` does not.
/// Dimensions and positions may be negative, and then count from the end.
class Tensor {
 public:
  /// An undefined tensor, which stands for "none".
  Tensor() = default;
  Tensor(const Tensor&) = default;
  Tensor(Tensor&&) = default;
  // Assignment rebinds the handle, so `x[0] = y` could have no effect and does not compile; use `copy_`.
  Tensor& operator=(const Tensor&) & = default;
  Tensor& operator=(Tensor&&) & = default;
  ~Tensor() = default;

  bool defined() const { return impl_.get() != nullptr; }
  const Shape& shape() const&;
  Shape shape() const&& { return shape(); }
  /// In elements.
  Shape strides() const;
  int64_t size(int64_t dim) const;
  int dim() const { return shape().size(); }
  int64_t numel() const;
  DType dtype() const;
  Device device() const;
  /// Whether the elements are packed in row-major order.
  bool is_contiguous() const;

  // Views share the elements and pass gradients on.

  /// One size may be -1. Copies only where the strides allow no view.
  Tensor reshape(const Shape& shape) const;
  Tensor flatten(int64_t start_dim = 0, int64_t end_dim = -1) const;
  Tensor permute(const Shape& dims) const;
  Tensor transpose(int64_t dim0, int64_t dim1) const;
  /// Python's start:end:step along one dimension, for a positive step.
  Tensor slice(int64_t dim, int64_t start, int64_t end = std::numeric_limits<int64_t>::max(), int64_t step = 1) const;
  /// One entry of a dimension, without that dimension.
  Tensor select(int64_t dim, int64_t index) const;
  Tensor operator[](int64_t index) const { return select(0, index); }
  Tensor unsqueeze(int64_t dim) const;
  /// Drops the dimension if its size is 1.
  Tensor squeeze(int64_t dim) const;
  /// Broadcasts. A size of -1 keeps the present one.
  Tensor expand(const Shape& shape) const;
  Tensor real() const;
  Tensor imag() const;

  // Copies pass gradients on. All but `clone` return the tensor itself when there is nothing to do.

  Tensor clone() const;
  Tensor contiguous() const;
  /// Complex to real is an error; take `real()` or `abs`. Conversion to integers truncates and saturates.
  Tensor to(DType dtype) const;
  Tensor to(Device device) const;

  // Writing is not recorded for gradients, so it needs a NoGrad scope if either side requires them.

  /// Broadcasts and converts `source`, which may be on another device.
  const Tensor& copy_(const Tensor& source) const;
  const Tensor& fill_(const Scalar& value) const;

  // Reading. Values are converted to T and come in logical order, whatever the strides and the device.

  template <detail::Element T>
  T item() const {
    T value{};
    read("item", &value, detail::dtype_of<T>(), 1);
    return value;
  }

  template <detail::Element T>
  std::vector<T> to_vector() const {
    std::vector<std::conditional_t<std::is_same_v<T, bool>, char, T>> values(static_cast<std::size_t>(numel()));
    read("to_vector", values.data(), detail::dtype_of<T>(), numel());
    if constexpr (std::is_same_v<T, bool>) {
      return {values.begin(), values.end()};
    } else {
      return values;
    }
  }

  /// `target` is a span, vector or array of exactly `numel()` elements.
  template <detail::ElementRange R>
  void copy_to(R&& target) const {
    read("copy_to", std::ranges::data(target), detail::dtype_of<std::ranges::range_value_t<R>>(),
         std::ranges::ssize(target));
  }

  /// The elements themselves. Throws unless they are row-major, on the host, and of type T, which may be const.
  /// The pointer lives no longer than the tensor, so keep the result of `contiguous()` in a variable.
  template <detail::Element T>
  T* data() const {
    return static_cast<T*>(checked_data(detail::dtype_of<T>(), !std::is_const_v<T>));
  }
  /// The first element, in any dtype and layout, and on any device.
  void* raw_data() const;

  /// Makes the memory behind this tensor and all its views read-only until `unfreeze`. Writing to it and asking for a
  /// writable pointer throw, and you promise not to write through a pointer that you already have. Convolutions may
  /// then keep what they derive from a borrowed weight, as they do for any other. It has no bearing on gradients: to
  /// keep a parameter out of training, use `requires_grad_(false)`.
  Tensor freeze() const;
  Tensor unfreeze() const;
  bool is_frozen() const;

  // Gradients: for a real loss L, dL/dRe + i dL/dIm.

  bool requires_grad() const;
  /// Only for a leaf: a tensor that no recorded operation made.
  Tensor requires_grad_(bool required = true) const;
  /// What `backward` has accumulated in this leaf; undefined before the first.
  Tensor grad() const;
  /// An undefined tensor clears it.
  void set_grad(const Tensor& gradient) const;
  /// Shares the elements, but not the history.
  Tensor detach() const;
  /// Adds to the `grad` of every leaf that led here. Only a real scalar can do without the cotangent `gradient`.
  void backward(const Tensor& gradient = {}, bool retain_graph = false) const;

  // Dimensions and positions are integers. A bool is no mask here, and `{}` is no open end.
  void size(detail::NotInteger auto dim) const = delete;
  void operator[](detail::NotInteger auto index) const = delete;
  void unsqueeze(detail::NotInteger auto dim) const = delete;
  void squeeze(detail::NotInteger auto dim) const = delete;
  template <class... T>
    requires detail::NotAllIntegers<T...>
  void flatten(T... dims) const = delete;
  template <class... T>
    requires detail::NotAllIntegers<T...>
  void transpose(T... dims) const = delete;
  template <class... T>
    requires detail::NotAllIntegers<T...>
  void select(T... positions) const = delete;
  template <class... T>
    requires detail::NotAllIntegers<T...>
  void slice(T... positions) const = delete;
  void slice(int64_t dim, int64_t start, detail::EmptyBraces end, int64_t step = 1) const = delete;

 private:
  friend struct detail::TensorImpl;

  void read(const char* op, void* target, DType dtype, int64_t count) const;
  void* checked_data(DType dtype, bool writable) const;

  detail::Handle<detail::TensorImpl> impl_;
};

inline Tensor real(const Tensor& x) { return x.real(); }
inline Tensor imag(const Tensor& x) { return x.imag(); }
/// A complex tensor as a real one with a last dimension of 2.
Tensor view_as_real(const Tensor& x);
/// The reverse. Copies only where the strides allow no view.
Tensor view_as_complex(const Tensor& x);

/// Large tensors show only their edges.
std::string to_string(const Tensor& x);
std::ostream& operator<<(std::ostream& stream, const Tensor& x);

}  // namespace argand
