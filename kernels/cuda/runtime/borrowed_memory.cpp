// This file checks the GPU memory that tensors borrow from users, and keeps it alive.
#include <argand/core/check.hpp>
#include <argand/kernels/cuda/runtime/capture.hpp>
#include <argand/kernels/cuda/runtime/memory.hpp>
#include <argand/kernels/cuda/runtime/streams.hpp>

namespace argand::kernels::cuda {
namespace {

/// Holds a user's owner until the GPU, and any graph that may use the memory, has done with it.
class BorrowedMemory {
 public:
  BorrowedMemory(Device device, std::shared_ptr<void> owner) : device_(device), owner_(std::move(owner)) {}
  BorrowedMemory(const BorrowedMemory&) = delete;
  BorrowedMemory& operator=(const BorrowedMemory&) = delete;
  ~BorrowedMemory() {
    try {
      for (const auto& graph : foreign_graphs_since(device_, start_)) graph->keep_alive(owner_);
    } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): the host is out of memory
    }
    release_after_work(device_, std::move(owner_));
  }

 private:
  Device device_;
  std::shared_ptr<void> owner_;
  int64_t start_ = next_timestamp();
};

cudaPointerAttributes attributes_of(const void* pointer, Device device) {
  cudaPointerAttributes found{};
  check(cudaPointerGetAttributes(&found, pointer), "cudaPointerGetAttributes", device);
  return found;
}

void require_on_device(std::string_view op, const void* pointer, Device device) {
  const cudaPointerAttributes found = attributes_of(pointer, device);
  if (found.type == cudaMemoryTypeManaged) return;
  if (found.type == cudaMemoryTypeDevice && found.device == device.index()) return;
  detail::fail<DeviceError>(
      op, "the memory must be on {}, but {} is {}; check the device, the shape and the strides", device, pointer,
      found.type == cudaMemoryTypeDevice ? "on " + to_string(Device::cuda(found.device)) : "on no GPU");
}

}  // namespace

std::shared_ptr<void> borrow(std::string_view op, const View& view, std::shared_ptr<void> owner) {
  checked_gpu_count(view.device);
  if (view.count() > 0) {
    const CurrentDevice current(view.device);
    const detail::Extent extent(view);
    require_on_device(op, extent.begin, view.device);
    require_on_device(op, extent.end - 1, view.device);
  }
  if (owner.use_count() == 0) return nullptr;
  return std::make_shared<BorrowedMemory>(view.device, std::move(owner));
}

void refuse_gpu_memory(std::string_view op, const void* pointer) {
  const std::optional<Device> gpu = gpu_in_use();
  if (!gpu) return;
  const CurrentDevice current(*gpu);
  const cudaPointerAttributes found = attributes_of(pointer, *gpu);
  if (found.type != cudaMemoryTypeDevice) return;
  detail::fail<DeviceError>(op, "{} is on {}, not on the cpu; name that device in the options", pointer,
                            Device::cuda(found.device));
}

}  // namespace argand::kernels::cuda
