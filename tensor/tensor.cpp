#include <argand/kernels/copy.hpp>
#include <argand/kernels/transfer.hpp>
#include <argand/tensor/apply.hpp>
#include <argand/tensor/recomputation.hpp>

namespace argand {

using namespace detail;

namespace {

/// A copy in another dtype or memory order.
struct Copy {
  static constexpr std::string_view name = "copy";
  DType dtype = f32;
  bool row_major = false;
  Fields fields() { return {{"dtype", dtype}, {"row_major", row_major}}; }

  TensorSpec infer(const Inputs& in) const {
    const View& x = in.view(0);
    require_convertible(in.op(), x.dtype, dtype);
    return {x.shape, dtype, x.device, row_major ? Shape() : x.order()};
  }
  static void run(const Inputs& in, const Tensor& out) { kernels::copy(in.view(0), view_of(out)); }
  /// The backward pass converts every gradient to its input's dtype.
  static Gradients gradient(const GradientContext& back) { return {back.grad()}; }
};

/// A copy on another device.
struct Transfer {
  static constexpr std::string_view name = "transfer";
  Device device;
  Fields fields() { return {{"device", device}}; }

  TensorSpec infer(const Inputs& in) const {
    const View& x = in.view(0);
    return {x.shape, x.dtype, device, x.order()};
  }
  static void run(const Inputs& in, const Tensor& out) { kernels::transfer(in.view(0), view_of(out)); }
  static Gradients gradient(const GradientContext& back) { return {back.grad().to(back.input_spec(0).device)}; }
};

void require_unrecorded(std::string_view op, const Tensor& target, const Tensor& source) {
  if (needs_record(target, source)) {
    fail<GradientError>(op,
                        "writing is not recorded, but the {} requires a gradient; write inside a NoGrad scope, or "
                        "build a new tensor with cat or where",
                        target.requires_grad() ? "target" : "source");
  }
}

void refuse_dry_run(std::string_view op) {
  if (is_dry_run()) fail(op, "the result depends on the values of a tensor, which a dry run does not have");
}

void* exposed_data(std::string_view op, const Tensor& tensor) {
  const TensorImpl& impl = impl_of(op, tensor);
  if (impl.storage->frozen()) {
    fail(op, "a frozen tensor ({} {}) gives no writable pointer; read it with data<const T>(), or unfreeze() it",
         impl.view.dtype, impl.view.shape);
  }
  impl.storage->expose();
  return impl.view.data;
}

}  // namespace

const Shape& Tensor::shape() const& { return view_of("shape", *this).shape; }
Shape Tensor::strides() const { return view_of("strides", *this).strides; }
int64_t Tensor::size(int64_t dim) const { return shape()[checked_dim("size", dim, this->dim())]; }
int64_t Tensor::numel() const { return view_of("numel", *this).count(); }
DType Tensor::dtype() const { return view_of("dtype", *this).dtype; }
Device Tensor::device() const { return view_of("device", *this).device; }
bool Tensor::is_contiguous() const { return view_of("is_contiguous", *this).is_dense(row_major_order(dim())); }

Tensor Tensor::clone() const { return apply("clone", Copy{view_of("clone", *this).dtype}, *this); }

Tensor Tensor::contiguous() const {
  const DType dtype = view_of("contiguous", *this).dtype;
  return is_contiguous() ? *this : apply("contiguous", Copy{.dtype = dtype, .row_major = true}, *this);
}

Tensor Tensor::to(DType dtype) const {
  return view_of("to", *this).dtype == dtype ? *this : apply("to", Copy{dtype}, *this);
}

Tensor Tensor::to(Device device) const {
  return view_of("to", *this).device == device ? *this : apply("to", Transfer{device}, *this);
}

const Tensor& Tensor::copy_(const Tensor& source) const {
  const View& from = view_of("copy_", source);
  const View& to = view_of("copy_", *this);
  require_unrecorded("copy_", *this, source);
  require_convertible("copy_", from.dtype, to.dtype);
  if (!broadcasts_to(from.shape, to.shape)) {
    fail("copy_", "the source's shape {} does not broadcast to the target's {}", from.shape, to.shape);
  }
  if (Recomputation* const recomputation = Recomputation::current()) recomputation->note_read(source);
  const Tensor separate =
      Extent(from).overlaps(Extent(to)) ? converted(from, from.dtype).to(to.device) : source.to(to.device);
  kernels::copy(view_of(separate), begin_write("copy_", *this));
  return *this;
}

const Tensor& Tensor::fill_(const Scalar& value) const {
  require_convertible("fill_", value.dtype(), view_of("fill_", *this).dtype);
  require_unrecorded("fill_", *this, {});
  kernels::fill(begin_write("fill_", *this), value);
  return *this;
}

void Tensor::read(const char* op, void* target, DType dtype, int64_t count) const {
  const View& view = view_of(op, *this);
  require_convertible(op, view.dtype, dtype);
  if (count != view.count()) {
    fail(op, "the tensor has {} elements (shape {}), but {} are asked for", view.count(), view.shape, count);
  }
  refuse_dry_run(op);
  const View buffer = dense_view(target, dtype, {}, view.shape, row_major_order(view.rank()));
  if (!view.device.is_cpu()) return kernels::transfer(view, buffer);
  const Tensor separate = Extent(view).overlaps(Extent(buffer)) ? converted(view, view.dtype) : *this;
  kernels::copy(view_of(separate), buffer);
}

void* Tensor::checked_data(DType dtype, bool writable) const {
  const View& view = view_of("data", *this);
  refuse_dry_run("data");
  if (dtype != view.dtype) {
    fail<TypeError>("data", "the tensor holds {}, not {}; use to_vector() to convert", view.dtype, dtype);
  }
  if (!view.device.is_cpu()) fail<DeviceError>("data", "the tensor is on {}; use to_vector()", view.device);
  if (!is_contiguous()) {
    fail("data", "the tensor is not row-major (shape {}, strides {}); use contiguous() or to_vector()", view.shape,
         view.strides);
  }
  return writable ? exposed_data("data", *this) : view.data;
}

void* Tensor::raw_data() const { return exposed_data("raw_data", *this); }

Tensor Tensor::freeze() const {
  impl_of("freeze", *this).storage->set_frozen(true);
  return *this;
}

Tensor Tensor::unfreeze() const {
  impl_of("unfreeze", *this).storage->set_frozen(false);
  return *this;
}

bool Tensor::is_frozen() const { return impl_of("is_frozen", *this).storage->frozen(); }

}  // namespace argand
