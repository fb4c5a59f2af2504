#pragma once

#include <argand/core/view.hpp>

#include <vector>

// A GPU skips an index that is out of range, and the host learns of it only at its next read. Until then, these let
// queued work find out.
namespace argand::kernels {

using detail::View;

/// The GPUs that may have a fault which this thread has not been told of, among `gpu` and those that sent it tensors.
std::vector<Device> gpus_with_unchecked_indices(Device gpu);

/// Queues a write to one i32 on a GPU, which is not 0 if that GPU has such a fault. The thread's next read then throws.
void copy_index_fault(const View& flag);

}  // namespace argand::kernels
