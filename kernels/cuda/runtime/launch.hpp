#pragma once

#include <argand/core/device.hpp>

#include <atomic>
#include <cstddef>
#include <cstdint>

namespace argand::kernels::cuda {

inline constexpr int block_threads = 256;

/// The most blocks in a grid. Tests lower it, to make the kernels loop over the grid on small problems too.
inline std::atomic<std::int64_t> most_blocks = 1 << 20;

/// Queues a kernel that has one parameter on the GPU's stream. The grid may get fewer blocks, so kernels loop over it.
void launch_kernel(Device device, const void* kernel, const void* parameter, std::int64_t blocks,
                   std::size_t shared_bytes);

}  // namespace argand::kernels::cuda
