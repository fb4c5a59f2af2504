#include <argand/core/dry_run.hpp>
#include <argand/kernels/copy.hpp>
#include <argand/tensor/impl.hpp>
#include <argand/tensor/placeholder.hpp>
#include <argand/tensor/recomputation.hpp>
#include <argand/tensor/step_trace.hpp>
#include <argand/tensor/write_log.hpp>

namespace argand::detail {
namespace {

void note_captured_write(const std::shared_ptr<Storage>& storage, Device device) {
  if (device.is_cpu()) return;
  if (Capture* const capture = capture_on(device)) capture->note_write(storage);
}

}  // namespace

Tensor placeholder(View layout) {
  layout.data = layout.count() > 0 ? placeholder_address() : nullptr;
  return TensorImpl::wrap(make_recycled<Storage>(0, Device::cpu()), layout);
}

Tensor allocate(std::string_view op, const Shape& shape, DType dtype, Device device, const Shape& order) {
  if (is_dry_run()) [[unlikely]] {
    checked_count(op, shape);
    return placeholder(dense_view(nullptr, dtype, device, shape, order));
  }
  auto storage = make_recycled<Storage>(checked_count(op, shape) * element_size(dtype), device);
  if (StepTrace* const trace = StepTrace::current()) trace->note_allocated(storage);
  if (Recomputation* const recomputation = Recomputation::current()) recomputation->note_allocated(storage);
  note_captured_write(storage, device);
  const View view = dense_view(storage->data(), dtype, device, shape, order);
  return TensorImpl::wrap(std::move(storage), view);
}

Tensor allocate(std::string_view op, const Shape& shape, DType dtype, Device device) {
  return allocate(op, shape, dtype, device, row_major_order(shape.size()));
}

Tensor allocate_like(const View& model, DType dtype) {
  return allocate("empty", model.shape, dtype, model.device, model.order());
}

Tensor allocate_zeros(const Shape& shape, DType dtype, Device device, const Shape& order) {
  Tensor result = allocate("zeros", shape, dtype, device, order);
  kernels::fill(view_of(result), 0);
  return result;
}

Tensor converted(const View& source, DType dtype) {
  Tensor result = allocate_like(source, dtype);
  kernels::copy(source, view_of(result));
  return result;
}

void require_same_device(std::string_view op, const View& a, const View& b) {
  if (a.device != b.device) {
    fail<DeviceError>(op, "tensors must share a device, but are on {} and {}; move one with to()", a.device, b.device);
  }
}

void require_floating(std::string_view op, DType dtype) {
  if (!is_floating(dtype)) fail<TypeError>(op, "a floating dtype is needed, not {}; convert with to(f32)", dtype);
}

void require_real(std::string_view op, DType dtype, std::string_view remedy) {
  if (is_complex(dtype)) fail<TypeError>(op, "not defined for complex values ({}); {}", dtype, remedy);
}

void require_convertible(std::string_view op, DType from, DType to) {
  if (is_complex(from) && !is_complex(to)) {
    fail<TypeError>(op, "converting {} to {} would drop the imaginary part; take real() or abs() first", from, to);
  }
}

void require_unfrozen(std::string_view op, const Tensor& target) {
  const TensorImpl& impl = impl_of(op, target);
  if (impl.storage->frozen()) {
    fail(op, "cannot write to a frozen tensor ({} {}); unfreeze() it first{}", impl.view.dtype, impl.view.shape,
         impl.requires_grad ? ", or keep it out of training with requires_grad_(false)" : "");
  }
}

const View& begin_write(std::string_view op, const Tensor& target) {
  require_unfrozen(op, target);
  const TensorImpl& impl = impl_of(op, target);
  const View& view = impl.view;
  int64_t reach = 0;
  for (const int64_t dim : view.order() | std::views::reverse) {
    if (view.shape[dim] <= 1) continue;
    if (view.strides[dim] <= reach && view.count() > 0) {
      fail(op, "cannot write to a tensor whose elements may share memory (shape {}, strides {}); clone() it first",
           view.shape, view.strides);
    }
    reach += (view.shape[dim] - 1) * view.strides[dim];
  }
  if (Recomputation* const recomputation = Recomputation::current()) recomputation->note_write(target);
  note_captured_write(impl.storage, view.device);
  if (!view.device.is_cpu()) WriteLog::note(impl.storage);
  impl.storage->note_write();
  return view;
}

}  // namespace argand::detail
