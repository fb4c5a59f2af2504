#pragma once

#include <argand/core/arguments.hpp>
#include <argand/core/device.hpp>
#include <argand/core/dtype.hpp>
#include <argand/core/handle.hpp>
#include <argand/core/scalar.hpp>
#include <argand/core/shape.hpp>
#include <argand/tensor/reduce_options.hpp>

#include <cmath>
#include <iosfwd>
#include <limits>
#include <memory>
#include <optional>
#include <ranges>
#include <string>
#include <vector>

namespace argand {

class Operand;
struct ValuesAndIndices;

namespace detail {
struct TensorImpl;

template <class T>
concept SmallInteger = OneOf<T, std::int8_t, std::uint8_t, std::int16_t, std::uint16_t>;

/// A recorded sample of 8 or 16 bits, or an I/Q pair of them. It has no dtype of its own.
template <class T>
concept SmallSample =
    SmallInteger<T> || (SmallInteger<typename T::value_type> && OneOf<T, std::complex<typename T::value_type>>);

template <class T>
concept ElementOrSample = Element<T> || SmallSample<T>;

template <class R>
concept ValueRange = std::ranges::contiguous_range<R> && ElementOrSample<std::ranges::range_value_t<R>>;

/// Truncates and saturates, as any conversion to an integer does.
template <SmallSample T>
T to_sample(std::complex<double> value) {
  if constexpr (SmallInteger<T>) {
    using Limits = std::numeric_limits<T>;
    return static_cast<T>(std::isnan(value.real()) ? 0
                                                   : std::clamp<double>(value.real(), Limits::min(), Limits::max()));
  } else {
    return {to_sample<typename T::value_type>(value.real()), to_sample<typename T::value_type>(value.imag())};
  }
}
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
  /// The distance between neighbours along each dimension, in elements.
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
  /// The entries that Python's start:end:step selects along one dimension, for a positive step.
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
  // These are the functions of the same names below.
  std::vector<Tensor> split(int64_t size, int64_t dim = 0) const;
  std::vector<Tensor> split(const std::vector<int64_t>& sizes, int64_t dim = 0) const;
  std::vector<Tensor> split(std::initializer_list<int64_t> sizes, int64_t dim = 0) const;
  template <std::integral T>
  std::vector<Tensor> split(const std::vector<T>& sizes, int64_t dim = 0) const {
    return split(std::vector<int64_t>(sizes.begin(), sizes.end()), dim);
  }
  std::vector<Tensor> chunk(int64_t chunks, int64_t dim = 0) const;
  std::vector<Tensor> unbind(int64_t dim = 0) const;

  // `x.f(...)` is the function `f(x, ...)` of ops/.

  Tensor abs() const;
  Tensor angle() const;
  Tensor conj() const;
  Tensor sgn() const;
  Tensor neg() const;
  Tensor exp() const;
  Tensor log() const;
  Tensor sqrt() const;
  Tensor square() const;
  Tensor log10() const;
  Tensor log1p() const;
  Tensor expm1() const;
  Tensor floor() const;
  Tensor round() const;
  Tensor isnan() const;
  Tensor isfinite() const;
  Tensor sin() const;
  Tensor cos() const;
  Tensor tanh() const;
  Tensor sigmoid() const;
  Tensor relu() const;
  Tensor pow(const Operand& exponent) const;
  Tensor clamp(const std::optional<Operand>& min) const;
  Tensor clamp(const std::optional<Operand>& min, const std::optional<Operand>& max) const;
  Tensor matmul(const Tensor& other) const;
  Tensor softmax(int64_t dim) const;
  Tensor log_softmax(int64_t dim) const;
  Tensor sum(const Dims& dims = {}, const ReduceOptions& options = {}) const;
  Tensor mean(const Dims& dims = {}, const ReduceOptions& options = {}) const;
  Tensor var(const Dims& dims = {}, const VarOptions& options = {}) const;
  Tensor std(const Dims& dims = {}, const VarOptions& options = {}) const;
  Tensor prod(const Dims& dims = {}, const ReduceOptions& options = {}) const;
  Tensor logsumexp(const Dims& dims = {}, const ReduceOptions& options = {}) const;
  Tensor any(const Dims& dims = {}, const ReduceOptions& options = {}) const;
  Tensor all(const Dims& dims = {}, const ReduceOptions& options = {}) const;
  Tensor norm(const NormOptions& options = {}) const;
  Tensor max() const;
  Tensor min() const;
  Tensor argmax() const;
  Tensor argmin() const;
  ValuesAndIndices max(int64_t dim, const ReduceOptions& options = {}) const;
  ValuesAndIndices min(int64_t dim, const ReduceOptions& options = {}) const;
  Tensor argmax(int64_t dim, const ReduceOptions& options = {}) const;
  Tensor argmin(int64_t dim, const ReduceOptions& options = {}) const;
  Tensor cumsum(int64_t dim) const;
  Tensor cumprod(int64_t dim) const;
  Tensor flip(const Dims& dims) const;
  Tensor roll(const Dims& shifts, const Dims& dims = {}) const;
  Tensor repeat(const Dims& repeats) const;
  Tensor unfold(int64_t dim, int64_t size, int64_t step) const;
  Tensor masked_fill(const Tensor& mask, const Operand& value) const;
  Tensor adjoint() const;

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

  // Reading. Values are converted to T and come in logical order, whatever the strides and the device. Samples such as
  // int16_t and std::complex<int16_t> are truncated and saturated.

  template <detail::ElementOrSample T>
  T item() const {
    T value{};
    read("item", &value, 1);
    return value;
  }

  template <detail::ElementOrSample T>
  std::vector<T> to_vector() const {
    if constexpr (std::is_same_v<T, bool>) {
      std::vector<char> values(static_cast<std::size_t>(numel()));
      read("to_vector", values.data(), boolean, numel());
      return {values.begin(), values.end()};
    } else {
      std::vector<T> values(static_cast<std::size_t>(numel()));
      read("to_vector", values.data(), numel());
      return values;
    }
  }

  /// `target` is a span, vector or array of exactly `numel()` elements.
  template <detail::ValueRange R>
  void copy_to(R&& target) const {
    read("copy_to", std::ranges::data(target), std::ranges::ssize(target));
  }

  /// A pointer to the elements. Throws unless they are row-major, on the host, and of type T, which may be const.
  /// The pointer lives no longer than the tensor, so keep the result of `contiguous()` in a variable.
  template <detail::Element T>
  T* data() const {
    return static_cast<T*>(checked_data(detail::dtype_of<T>(), !std::is_const_v<T>));
  }
  /// A pointer to the first element, in any dtype and layout, and on any device.
  void* raw_data() const;

  /// Makes the memory behind this tensor and all its views read-only until `unfreeze`. Writing to it and asking for a
  /// writable pointer throw, and you promise not to write through a pointer that you already have. Convolutions may
  /// then keep what they derive from a borrowed weight, as they do for any other. It has no bearing on gradients: to
  /// keep a parameter out of training, use `requires_grad_(false)`.
  Tensor freeze() const;
  Tensor unfreeze() const;
  bool is_frozen() const;

  // For a real loss L, the gradient of a complex tensor is dL/dRe + i dL/dIm.

  bool requires_grad() const;
  /// Turns the gradient of a leaf on or off. A leaf is a tensor that no recorded operation made.
  Tensor requires_grad_(bool required = true) const;
  /// The gradient that `backward` has accumulated in this leaf. It is undefined before the first pass.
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
  void split(detail::NotInteger auto size, int64_t dim = 0) const = delete;
  void chunk(detail::NotInteger auto chunks, int64_t dim = 0) const = delete;
  void unbind(detail::NotInteger auto dim) const = delete;
  void cumsum(detail::NotInteger auto dim) const = delete;
  void cumprod(detail::NotInteger auto dim) const = delete;
  template <class... T>
    requires detail::NotAllIntegers<T...>
  void unfold(T... integers) const = delete;
  void softmax(detail::NotInteger auto dim) const = delete;
  void log_softmax(detail::NotInteger auto dim) const = delete;
  void max(detail::NotInteger auto dim, const ReduceOptions& options = {}) const = delete;
  void min(detail::NotInteger auto dim, const ReduceOptions& options = {}) const = delete;
  void argmax(detail::NotInteger auto dim, const ReduceOptions& options = {}) const = delete;
  void argmin(detail::NotInteger auto dim, const ReduceOptions& options = {}) const = delete;
  void max(detail::EmptyBraces dim, const ReduceOptions& options = {}) const = delete;
  void min(detail::EmptyBraces dim, const ReduceOptions& options = {}) const = delete;
  void argmax(detail::EmptyBraces dim, const ReduceOptions& options = {}) const = delete;
  void argmin(detail::EmptyBraces dim, const ReduceOptions& options = {}) const = delete;

 private:
  friend struct detail::TensorImpl;

  void read(const char* op, void* target, DType dtype, int64_t count) const;
  template <class T>
  void read(const char* op, T* target, int64_t count) const {
    if constexpr (detail::Element<T>) {
      read(op, target, detail::dtype_of<T>(), count);
    } else {
      std::vector<std::conditional_t<detail::SmallInteger<T>, double, std::complex<double>>> values(
          static_cast<std::size_t>(count));
      read(op, values.data(), count);
      for (const auto& value : values) *target++ = detail::to_sample<T>(value);
    }
  }
  void* checked_data(DType dtype, bool writable) const;

  detail::Handle<detail::TensorImpl> impl_;
};

/// The extremes along a dimension, and their positions in it.
struct ValuesAndIndices {
  Tensor values;
  Tensor indices;
};

inline Tensor real(const Tensor& x) { return x.real(); }
inline Tensor imag(const Tensor& x) { return x.imag(); }
/// A complex tensor as a real one with a last dimension of 2.
Tensor view_as_real(const Tensor& x);
/// The reverse of `view_as_real`. It copies only where the strides allow no view.
Tensor view_as_complex(const Tensor& x);

/// Cuts a dimension into views of `size` entries. The last may be shorter.
std::vector<Tensor> split(const Tensor& x, int64_t size, int64_t dim = 0);
/// Cuts a dimension into views of these sizes, which must add up to it.
std::vector<Tensor> split(const Tensor& x, const std::vector<int64_t>& sizes, int64_t dim = 0);
std::vector<Tensor> split(const Tensor& x, std::initializer_list<int64_t> sizes, int64_t dim = 0);
template <std::integral T>
std::vector<Tensor> split(const Tensor& x, const std::vector<T>& sizes, int64_t dim = 0) {
  return x.split(sizes, dim);
}
/// Cuts a dimension into views of ceil(size / chunks) entries. As in PyTorch, that can give fewer than `chunks`.
std::vector<Tensor> chunk(const Tensor& x, int64_t chunks, int64_t dim = 0);
/// A view of each entry of a dimension, without that dimension.
std::vector<Tensor> unbind(const Tensor& x, int64_t dim = 0);
void split(const Tensor& x, detail::NotInteger auto size, int64_t dim = 0) = delete;
void chunk(const Tensor& x, detail::NotInteger auto chunks, int64_t dim = 0) = delete;
void unbind(const Tensor& x, detail::NotInteger auto dim) = delete;

/// The elements as text. Large tensors show only their edges.
std::string to_string(const Tensor& x);
std::ostream& operator<<(std::ostream& stream, const Tensor& x);

}  // namespace argand
