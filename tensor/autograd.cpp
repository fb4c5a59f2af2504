#include <argand/core/precision.hpp>
#include <argand/tensor/node.hpp>

namespace argand {

using namespace detail;

namespace {

thread_local bool grad_enabled = true;

}  // namespace

bool is_grad_enabled() { return grad_enabled; }
EnableGrad::EnableGrad(bool enabled) : was_enabled_(std::exchange(grad_enabled, enabled)) {}
EnableGrad::~EnableGrad() { grad_enabled = was_enabled_; }

bool Tensor::requires_grad() const { return defined() && TensorImpl::of(*this)->requires_grad; }

Tensor Tensor::requires_grad_(bool required) const {
  TensorImpl& impl = impl_of("requires_grad_", *this);
  if (required) require_floating("requires_grad_", impl.view.dtype);
  if (impl.node && !required) {
    fail<GradientError>("requires_grad_", "the tensor is the result of {}, not a leaf; use detach()", impl.node->name);
  }
  impl.requires_grad = required;
  return *this;
}

Tensor Tensor::grad() const {
  const TensorImpl& impl = impl_of("grad", *this);
  if (impl.node) {
    fail<GradientError>("grad", "only leaves keep a gradient, and this tensor is the result of {}", impl.node->name);
  }
  return impl.grad;
}

void Tensor::set_grad(const Tensor& gradient) const {
  TensorImpl& impl = impl_of("set_grad", *this);
  if (gradient.defined()) {
    require_same_device("set_grad", impl.view, view_of(gradient));
    if (gradient.shape() != shape()) {
      fail("set_grad", "the gradient has shape {}, but the tensor {}", gradient.shape(), shape());
    }
    if (gradient.dtype() != dtype() && !(is_16_bit(dtype()) && gradient.dtype() == widened(dtype()))) {
      fail<TypeError>("set_grad", "the gradient is {}, but the tensor {}", gradient.dtype(), dtype());
    }
  }
  impl.grad = gradient.defined() ? gradient.detach() : Tensor();
}

Tensor Tensor::detach() const { return alias(*this, view_of("detach", *this)); }

}  // namespace argand
