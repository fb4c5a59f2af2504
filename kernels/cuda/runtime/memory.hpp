#pragma once

#include <argand/core/allocator.hpp>

#include <optional>

namespace argand::kernels::cuda {

/// Returns the GPU's pool, or the allocator that the user has put in its place. Unlike `detail::allocator`, it does not
/// give the memory of a capture, which reuses its blocks at each replay.
detail::Allocator& memory_of(Device device);

/// Takes back the blocks that other streams and graphs have done with.
void reclaim_memory(Device device);

/// A capture cannot empty the cache, so this does it first if the card might otherwise run out.
void make_room_for_capture(Device device);

/// Returns one of the GPUs whose memory the process has used, if there is any.
std::optional<Device> gpu_in_use();

}  // namespace argand::kernels::cuda
