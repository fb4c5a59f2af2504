#include <argand/kernels/cuda/runtime/context.hpp>
#include <argand/tests/support/gpu_memory.hpp>

#include <gtest/gtest.h>

namespace argand::testing {
namespace {

using namespace kernels::cuda;

class ExactAllocator final : public detail::Allocator {
 public:
  explicit ExactAllocator(Device device) : device_(device) {}

  void* allocate(std::int64_t bytes) override {
    const CurrentDevice current(device_);
    void* block = nullptr;
    check(cudaMallocAsync(&block, bytes, stream_of(device_)), "cudaMallocAsync", device_);
    check(cudaMemsetAsync(block, 0xFF, bytes, stream_of(device_)), "cudaMemsetAsync", device_);
    return block;
  }

  void release(void* block, std::int64_t /*bytes*/) noexcept override {
    EXPECT_NO_THROW({
      const CurrentDevice current(device_);
      check(cudaFreeAsync(block, stream_of(device_)), "cudaFreeAsync", device_);
    });
  }

 private:
  Device device_;
};

}  // namespace

detail::Allocator& exact_gpu_allocator(Device device) { return per_device<ExactAllocator>(device); }

}  // namespace argand::testing
