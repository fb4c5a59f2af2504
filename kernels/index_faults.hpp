#pragma once

#include <argand/core/view.hpp>

#include <vector>

// A GPU kernel that meets an index out of range, or a singular or indefinite matrix, records a fault, which the host
// learns of only at its next read. Until then, these functions let queued work, such as an optimizer's step, find out.
namespace argand::kernels {

using detail::View;

/// Returns the GPUs that may have a fault which this thread has not seen, among `gpu` and those that sent it tensors.
std::vector<Device> gpus_with_unread_faults(Device gpu);

/// Queues a write to one i32 on a GPU, which becomes nonzero if that GPU has such a fault. The thread's next read then
/// throws.
void copy_fault_flag(const View& flag);

}  // namespace argand::kernels
