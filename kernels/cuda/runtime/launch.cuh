#pragma once

#include <argand/core/geometry.hpp>
#include <argand/kernels/cuda/runtime/launch.hpp>

#include <cuda_runtime.h>

#include <algorithm>

extern __shared__ __align__(16) unsigned char argand_shared_memory[];

/// Asking for just one resident block keeps the compiler from spilling registers to fit more.
#define ARGAND_KERNEL static __global__ __launch_bounds__(block_threads, 1) void
#define ARGAND_LANE __device__ __forceinline__

namespace argand::kernels::cuda {

template <class Arguments>
void launch_blocks(Device device, void (*kernel)(Arguments), const Arguments& arguments, int64_t blocks,
                   std::size_t shared_bytes = 0) {
  launch_kernel(device, reinterpret_cast<const void*>(kernel), &arguments, blocks, shared_bytes);
}

/// Launches a kernel with a grid-stride loop, which goes through its items from `first_item()` in steps of
/// `item_step()`.
template <class Arguments>
void launch(Device device, void (*kernel)(Arguments), const Arguments& arguments, int64_t items) {
  launch_blocks(device, kernel, arguments, detail::ceil_div(items, block_threads));
}

ARGAND_LANE int64_t first_item() { return static_cast<int64_t>(blockIdx.x) * block_threads + threadIdx.x; }
ARGAND_LANE int64_t item_step() { return static_cast<int64_t>(gridDim.x) * block_threads; }

template <class T>
ARGAND_LANE T* shared_array() {
  return reinterpret_cast<T*>(argand_shared_memory);
}

}  // namespace argand::kernels::cuda
