#pragma once

#include <argand/kernels/gpu.hpp>
#include <argand/tensor/tensor.hpp>

namespace argand::cuda {

/// Marks the tensor's memory as in use on another stream of its GPU. Once the tensor is freed, the memory is not reused
/// until the work queued on that stream by then has ended. The stream must outlive the tensor and its views.
void record_stream(const Tensor& tensor, Stream stream);

}  // namespace argand::cuda
