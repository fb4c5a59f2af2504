#pragma once

#include <argand/core/device.hpp>

#include <algorithm>
#include <atomic>
#include <bit>
#include <cstddef>
#include <cstdint>

namespace argand::kernels::cuda {

inline constexpr int block_threads = 256;

/// The most blocks in a grid. Tests lower it, to make the kernels loop over the grid on small problems too.
inline std::atomic<std::int64_t> most_blocks = 1 << 20;

/// The least power of two that covers `count` threads, up to `most`, which is a power of two itself.
inline int power_of_two_for(std::int64_t count, std::int64_t most) {
  return static_cast<int>(std::bit_ceil(static_cast<std::uint64_t>(std::clamp<std::int64_t>(count, 1, most))));
}

/// Queues a kernel that has one parameter on the GPU's stream. The grid may get fewer blocks, so kernels loop over it.
void launch_kernel(Device device, const void* kernel, const void* parameter, std::int64_t blocks,
                   std::size_t shared_bytes);

}  // namespace argand::kernels::cuda
