#include <argand/kernels/cuda/runtime/context.hpp>
#include <argand/kernels/cuda/runtime/launch.hpp>

#include <algorithm>

namespace argand::kernels::cuda {

void launch_kernel(Device device, const void* kernel, const void* parameter, int64_t blocks, std::size_t shared_bytes) {
  if (blocks == 0) return;
  const CurrentDevice current(device);
  cudaLaunchConfig_t config{};
  config.gridDim = dim3(static_cast<unsigned>(std::min(blocks, most_blocks.load())));
  config.blockDim = dim3(block_threads);
  config.dynamicSmemBytes = shared_bytes;
  config.stream = stream_of(device);
  void* parameters = const_cast<void*>(parameter);  // CUDA only copies it
  check(cudaLaunchKernelExC(&config, kernel, &parameters), "cudaLaunchKernelExC", device);
}

}  // namespace argand::kernels::cuda
