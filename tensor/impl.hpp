#pragma once

#include <argand/core/check.hpp>
#include <argand/core/recycler.hpp>
#include <argand/core/storage.hpp>
#include <argand/tensor/tensor.hpp>

#include <atomic>
#include <memory>
#include <string_view>

namespace argand::detail {

struct Node;

struct TensorImpl {
  TensorImpl(std::shared_ptr<Storage> memory, const View& elements) : storage(std::move(memory)), view(elements) {}

  static Tensor wrap(std::shared_ptr<Storage> storage, const View& view) {
    Tensor tensor;
    tensor.impl_ = Handle(make_recycled<TensorImpl>(std::move(storage), view));
    if (is_traced()) [[unlikely]]
      report_made(unreported(tensor));
    return tensor;
  }
  /// Null for an undefined tensor.
  static const std::shared_ptr<TensorImpl>& of(const Tensor& tensor) {
    if (is_traced()) [[unlikely]]
      report_use(unreported(tensor));
    return unreported(tensor);
  }

  // While any thread captures a step, tensors report to that thread's StepTrace.
  static inline std::atomic<int> open_traces = 0;
  static bool is_traced() { return open_traces.load(std::memory_order_relaxed) > 0; }
  static const std::shared_ptr<TensorImpl>& unreported(const Tensor& tensor) { return tensor.impl_.shared(); }
  [[gnu::cold]] static void report_made(const std::shared_ptr<TensorImpl>& tensor);
  [[gnu::cold]] static void report_use(const std::shared_ptr<TensorImpl>& tensor);

  std::shared_ptr<Storage> storage;
  View view;
  bool requires_grad = false;
  /// The operation that made it, or null for a leaf, and which of that operation's results it is.
  std::shared_ptr<Node> node;
  std::size_t output = 0;
  Tensor grad;
  /// How many backward passes have added to `grad`, and how many had when it was last undefined.
  int64_t grad_additions = 0;
  int64_t grad_origin = 0;
};

inline TensorImpl& impl_of(std::string_view op, const Tensor& tensor) {
  if (!tensor.defined()) fail(op, "a tensor is undefined: it was default-constructed, or is a missing gradient");
  return *TensorImpl::of(tensor);
}

inline const View& view_of(std::string_view op, const Tensor& tensor) { return impl_of(op, tensor).view; }

/// For a tensor that is known to be defined, or is optional: an undefined one gives an empty view.
inline const View& view_of(const Tensor& tensor) {
  static constexpr View none;
  return tensor.defined() ? TensorImpl::of(tensor)->view : none;
}

/// Other elements of the same storage, without history.
inline Tensor alias(const Tensor& base, const View& view) {
  return TensorImpl::wrap(TensorImpl::of(base)->storage, view);
}

/// Uninitialised, and dense in `order`.
Tensor allocate(std::string_view op, const Shape& shape, DType dtype, Device device, const Shape& order);
Tensor allocate(std::string_view op, const Shape& shape, DType dtype, Device device);
Tensor allocate_like(const View& model, DType dtype);
Tensor allocate_zeros(const Shape& shape, DType dtype, Device device, const Shape& order);

/// A copy in the same memory order, without history. Complex to real keeps the real part.
Tensor converted(const View& source, DType dtype);

void require_same_device(std::string_view op, const View& a, const View& b);
void require_floating(std::string_view op, DType dtype);
/// `remedy` says what to use for complex values.
void require_real(std::string_view op, DType dtype, std::string_view remedy);
void require_convertible(std::string_view op, DType from, DType to);
void require_unfrozen(std::string_view op, const Tensor& target);

/// Checks that the library may overwrite the tensor, and counts the write.
const View& begin_write(std::string_view op, const Tensor& target);

}  // namespace argand::detail
