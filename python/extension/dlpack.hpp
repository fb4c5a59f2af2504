#pragma once

#include <argand/core/view.hpp>
#include <argand/tensor/tensor.hpp>

#include <nanobind/nanobind.h>

#include <string_view>

// Tensors as DLPack capsules, without a copy. PyTorch's DLPack has no cbf16, so that crosses as uint32.
namespace argand::python {

namespace nb = nanobind;

/// PyTorch does not keep the stride of a dimension of size 1, so nothing may follow from it. It becomes the stride that
/// a new tensor in this order would have.
detail::View with_usual_strides(detail::View view);

/// Consumes the capsule. The library takes the memory to be unchanged while the tensor lives, and so spends no checksum
/// on it; let no such tensor outlast a call.
Tensor from_capsule(std::string_view op, nb::handle capsule);

/// The tuple of its shape, its strides and the name of its dtype.
nb::tuple layout_of(const Tensor& tensor);

/// A capsule. If the memory came from Python, it is the pair of a capsule and the object that owns the memory.
nb::object to_result(const Tensor& tensor);

/// The same for a boolean tensor that stands for raw bytes. It crosses as uint8, which `from_capsule` takes back.
nb::object to_bytes(const Tensor& tensor);

}  // namespace argand::python
