#pragma once

#include <argand/core/allocator.hpp>
#include <argand/core/fork_safety.hpp>
#include <argand/core/memory.hpp>

#include <array>
#include <mutex>
#include <vector>

namespace argand::detail {

/// Keeps freed blocks, since a training step asks for the same sizes as the one before and fresh memory is slow.
class CachingAllocator : public Allocator {
 public:
  explicit CachingAllocator(Device device) : device_(device) {}

  void* allocate(std::int64_t bytes) final;
  void release(void* block, std::int64_t bytes) noexcept final;

  /// Returns the size of the block that serves a request.
  static std::int64_t block_bytes(std::int64_t request);

  MemoryStats stats();
  void reset_peak();
  void empty();

 protected:
  /// Returns null if there is no room.
  virtual void* system_allocate(std::int64_t bytes) = 0;
  virtual void system_free(void* block) = 0;

 private:
  static constexpr std::int64_t least_cache_limit = std::int64_t{256} << 20;

  /// A Bin manages the blocks of one size.
  struct Bin {
    /// The free list has capacity for all blocks that exist, so that releasing one cannot fail.
    std::vector<void*> cached;
    std::size_t existing = 0;
    std::int64_t block_bytes = 0;
  };

  void* allocate_fresh(Bin& bin);
  void* pop(Bin& bin);
  void free_cached();

  Device device_;
  ForkSafeMutex mutex_;
  std::array<Bin, 512> bins_{};
  MemoryStats stats_;
  std::int64_t cache_limit_ = least_cache_limit;
};

}  // namespace argand::detail
