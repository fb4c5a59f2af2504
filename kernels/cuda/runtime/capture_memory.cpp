#include <argand/core/caching_allocator.hpp>
#include <argand/kernels/cuda/runtime/capture_memory.hpp>
#include <argand/kernels/cuda/runtime/memory.hpp>
#include <argand/kernels/cuda/runtime/streams.hpp>

#include <bit>
#include <cstring>

namespace argand::kernels::cuda {

Arena::Arena(Device device) : source_(memory_of(device)) {}

void* Arena::allocate(int64_t bytes) {
  const int64_t size = detail::CachingAllocator::block_bytes(bytes);
  std::unique_lock lock(mutex_);
  Bin& bin = bins_[size];
  void* block = nullptr;
  if (bin.free.empty()) {
    bin.free.reserve(std::bit_ceil(++bin.existing));
    lock.unlock();  // a source that runs out frees other buffers
    block = source_.allocate(size);
  } else {
    block = bin.free.back();
    bin.free.pop_back();
  }
  ++users_;
  return block;
}

void Arena::release(void* block, int64_t bytes) noexcept {
  const int64_t size = detail::CachingAllocator::block_bytes(bytes);
  std::unique_lock lock(mutex_);
  const bool keeps = !is_closed_;
  if (keeps) bins_.find(size)->second.free.push_back(block);
  lock.unlock();
  if (!keeps) source_.release(block, size);
  drop_user();
}

void Arena::close() noexcept {
  std::unique_lock lock(mutex_);
  is_closed_ = true;
  lock.unlock();
  for (const auto& [size, bin] : bins_) {
    for (void* block : bin.free) source_.release(block, size);
  }
  drop_user();
}

void Arena::drop_user() noexcept {
  if (--users_ == 0) delete this;
}

PinnedConstants::~PinnedConstants() {
  for (std::shared_ptr<void>& chunk : chunks_) release_after_work(device_, std::move(chunk));
}

const std::byte* PinnedConstants::add(const std::byte* from, int64_t bytes) {
  constexpr int64_t least_chunk_bytes = int64_t{64} << 10;
  const int64_t taken = detail::round_up(bytes, 256);
  const std::lock_guard lock(mutex_);
  if (taken > room_) {
    const CurrentDevice current(device_);
    const RelaxedCaptureMode relaxed(device_);
    const int64_t size = std::max(taken, least_chunk_bytes);
    void* pinned = nullptr;
    check(cudaHostAlloc(&pinned, size, cudaHostAllocDefault), "cudaHostAlloc", device_);
    chunks_.push_back(std::shared_ptr<void>(pinned, [](void* chunk) {
      if (cudaFreeHost(chunk) != cudaSuccess) cudaGetLastError();
    }));
    next_ = static_cast<std::byte*>(pinned);
    room_ = size;
  }
  std::memcpy(next_, from, bytes);
  room_ -= taken;
  return std::exchange(next_, next_ + taken);
}

}  // namespace argand::kernels::cuda
