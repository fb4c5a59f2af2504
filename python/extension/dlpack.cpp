#include <argand/python/extension/dlpack.hpp>
#include <argand/python/extension/gpu_memory.hpp>
#include <argand/tensor/impl.hpp>

#include <nanobind/ndarray.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/vector.h>

namespace argand::python {

using namespace detail;

namespace {

using Array = nb::ndarray<>;

constexpr nb::dlpack::dtype byte_encoding = nb::dtype<std::uint8_t>();

nb::dlpack::dtype encoding_of(DType dtype) {
  using enum nb::dlpack::dtype_code;
  const auto code = [&] {
    switch (dtype) {
      case bf16: return Bfloat;
      case cbf16: return UInt;
      case boolean: return Bool;
      case i32:
      case i64: return Int;
      default: return is_complex(dtype) ? Complex : Float;
    }
  }();
  return {static_cast<std::uint8_t>(code), static_cast<std::uint8_t>(8 * element_size(dtype)), 1};
}

DType dtype_of(std::string_view op, const Array& array) {
  for (const DType dtype : {cf32, f32, cf64, f64, cf16, f16, cbf16, bf16, i64, i32, boolean}) {
    if (encoding_of(dtype) == array.dtype()) return dtype;
  }
  if (array.dtype() == byte_encoding) return boolean;
  fail<TypeError>(op, "no dtype has DLPack's code {} and {} bits", array.dtype().code, array.dtype().bits);
}

Device device_of(std::string_view op, const Array& array) {
  switch (array.device_type()) {
    case nb::device::cpu::value:
    case nb::device::cuda_host::value: return Device::cpu();
    case nb::device::cuda::value: return Device::cuda(array.device_id());
    default:
      fail<DeviceError>(op, "tensors must be on the CPU or on CUDA, not on DLPack's device type {}",
                        array.device_type());
  }
}

/// Unlike the owner that `from_blob` takes, it does not wait for a GPU when it goes: PyTorch reuses memory in the order
/// of the stream, which we share.
struct Loan {
  explicit Loan(Array lent) : array(std::move(lent)) {}

  Array array;
  Storage storage{0, Device::cpu()};
};

nb::object capsule_of(const View& view, nb::dlpack::dtype encoding, nb::handle owner) {
  std::array<std::size_t, Shape::max_rank> sizes{};
  std::ranges::copy(view.shape, sizes.begin());
  return nb::cast(Array(view.data, view.rank(), sizes.data(), owner, view.strides.begin(), encoding,
                        view.device.is_cpu() ? nb::device::cpu::value : nb::device::cuda::value, view.device.index()));
}

nb::object exported(const Tensor& tensor, nb::dlpack::dtype encoding) {
  using Shared = std::shared_ptr<Storage>;
  const View& view = view_of(tensor);
  const Shared& storage = TensorImpl::of(tensor)->storage;
  if (const nb::object owner = view.device.is_cpu() ? nb::object() : owner_of(storage->data()); owner.is_valid()) {
    return nb::make_tuple(capsule_of(view, encoding, owner), owner);
  }
  return capsule_of(view, encoding,
                    nb::capsule(new Shared(storage), [](void* held) noexcept { delete static_cast<Shared*>(held); }));
}

}  // namespace

View with_usual_strides(View view) {
  const Shape order = view.order();
  int64_t step = 1;
  for (int i = order.size() - 1; i >= 0; --i) {
    const int64_t dim = order[i];
    if (view.shape[dim] == 1) view.strides[dim] = step;
    if (__builtin_mul_overflow(view.strides[dim], view.shape[dim], &step) || step < 1) step = 1;
  }
  return view;
}

// Not by `from_blob`, which asks CUDA where the memory is: a DataLoader's forked worker may not, and DLPack has said.
Tensor from_capsule(std::string_view op, nb::handle capsule) {
  Array array;
  if (!nb::try_cast(capsule, array, false)) fail<TypeError>(op, "an operand is not an unused DLPack capsule");
  const std::size_t rank = array.ndim();
  if (rank > Shape::max_rank) fail(op, "a tensor may have {} dimensions, but one has {}", Shape::max_rank, rank);
  const Shape shape(array.shape_ptr(), array.shape_ptr() + rank);
  const bool empty = checked_count(op, shape) == 0;
  const View view{empty ? nullptr : static_cast<std::byte*>(array.data()), dtype_of(op, array), device_of(op, array),
                  shape, Shape(array.stride_ptr(), array.stride_ptr() + rank)};
  if (!empty && !view) fail<TypeError>(op, "a tensor of shape {} has no memory of its own", shape);
  if (const int64_t alignment = element_size(real_dtype(view.dtype)); !view.is_aligned(alignment)) {
    fail(op, "{} needs memory aligned to {} bytes, but a tensor is at {}", view.dtype, alignment, array.data());
  }
  const auto loan = std::make_shared<Loan>(std::move(array));
  return TensorImpl::wrap({loan, &loan->storage}, with_usual_strides(view));
}

nb::tuple layout_of(const Tensor& tensor) {
  const auto tuple_of = [](const Shape& sizes) { return nb::tuple(nb::cast(std::vector(sizes.begin(), sizes.end()))); };
  const View& view = view_of(tensor);
  return nb::make_tuple(tuple_of(view.shape), tuple_of(view.strides), to_string(view.dtype));
}

nb::object to_result(const Tensor& tensor) { return exported(tensor, encoding_of(tensor.dtype())); }
nb::object to_bytes(const Tensor& tensor) { return exported(tensor, byte_encoding); }

}  // namespace argand::python
