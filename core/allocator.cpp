#include <argand/core/allocator.hpp>
#include <argand/core/check.hpp>
#include <argand/core/geometry.hpp>
#include <argand/core/memory.hpp>

#include <sys/mman.h>

#include <array>
#include <atomic>
#include <bit>
#include <cstdlib>
#include <mutex>

namespace argand {
namespace detail {
namespace {

constexpr int64_t alignment = 64;
constexpr int64_t huge_page = int64_t{2} << 20;
constexpr int64_t least_cache_limit = int64_t{256} << 20;
constexpr int classes_per_doubling = 8;

/// Requests are rounded up by at most an eighth, so that similar sizes share blocks.
struct SizeClass {
  explicit SizeClass(int64_t request) {
    const int64_t units = ceil_div(request, alignment);
    const int shift = std::max(0, static_cast<int>(std::bit_width(static_cast<std::uint64_t>(units - 1))) - 4);
    const int64_t steps = ceil_div(units, int64_t{1} << shift);
    index = shift * classes_per_doubling + static_cast<int>(steps);
    bytes = (steps << shift) * alignment;
  }

  int index;
  int64_t bytes;
};

void* system_allocate(int64_t bytes) {
  const bool large = bytes >= 2 * huge_page;
  void* block = nullptr;
  if (posix_memalign(&block, large ? huge_page : alignment, bytes) != 0) return nullptr;
#ifdef MADV_HUGEPAGE
  if (large) madvise(block, bytes, MADV_HUGEPAGE);  // advice only: fewer page faults and TLB misses
#endif
  return block;
}

/// Keeps freed blocks, since a training step asks for the same sizes as the one before and fresh pages are slow.
class CachingAllocator final : public Allocator {
 public:
  void* allocate(int64_t bytes) override {
    const SizeClass size(bytes);
    const std::lock_guard lock(mutex_);
    void* block = free_lists_[size.index] != nullptr ? pop(size.index) : allocate_fresh(size.bytes);
    stats_.bytes_in_use += size.bytes;
    stats_.peak_bytes_in_use = std::max(stats_.peak_bytes_in_use, stats_.bytes_in_use);
    cache_limit_ = std::max(cache_limit_, 2 * stats_.bytes_in_use);
    return block;
  }

  void release(void* block, int64_t bytes) noexcept override {
    const SizeClass size(bytes);
    const std::lock_guard lock(mutex_);
    free_lists_[size.index] = new (block) FreeBlock{free_lists_[size.index], size.bytes};
    stats_.bytes_in_use -= size.bytes;
    stats_.bytes_cached += size.bytes;
  }

  MemoryStats stats() {
    const std::lock_guard lock(mutex_);
    return stats_;
  }

  void reset_peak() {
    const std::lock_guard lock(mutex_);
    stats_.peak_bytes_in_use = stats_.bytes_in_use;
  }

  void empty() {
    const std::lock_guard lock(mutex_);
    free_cached();
    cache_limit_ = least_cache_limit;
  }

 private:
  struct FreeBlock {
    FreeBlock* next;
    int64_t bytes;
  };

  void* pop(int index) {
    FreeBlock* block = std::exchange(free_lists_[index], free_lists_[index]->next);
    stats_.bytes_cached -= block->bytes;
    return block;
  }

  void free_cached() {
    for (int index = 0; index < std::ssize(free_lists_); ++index) {
      while (free_lists_[index] != nullptr) std::free(pop(index));
    }
  }

  void* allocate_fresh(int64_t bytes) {
    // Ever-changing shapes must not grow the cache without bound.
    if (stats_.bytes_cached > cache_limit_) free_cached();
    void* block = system_allocate(bytes);
    if (block == nullptr) {
      free_cached();
      block = system_allocate(bytes);
    }
    if (block == nullptr) {
      fail<MemoryError>("allocate", "the cpu has no room for {} bytes ({} are in use); use a smaller batch or dtype",
                        bytes, stats_.bytes_in_use);
    }
    ++stats_.system_allocations;
    return block;
  }

  std::mutex mutex_;
  std::array<FreeBlock*, std::size_t{64} * classes_per_doubling> free_lists_{};
  MemoryStats stats_;
  int64_t cache_limit_ = least_cache_limit;
};

CachingAllocator& caching_allocator(Device device) {
  if (!device.is_cpu()) fail_missing_device(device);
  static auto* const host = new CachingAllocator;  // never destroyed: static tensors may outlive it otherwise
  return *host;
}

std::atomic<Allocator*> host_replacement = nullptr;

}  // namespace

Allocator& allocator(Device device) {
  Allocator* replacement = device.is_cpu() ? host_replacement.load() : nullptr;
  return replacement != nullptr ? *replacement : caching_allocator(device);
}

void replace_host_allocator(Allocator* replacement) { host_replacement = replacement; }

}  // namespace detail

MemoryStats memory_stats(Device device) { return detail::caching_allocator(device).stats(); }
void reset_peak_memory(Device device) { detail::caching_allocator(device).reset_peak(); }
void empty_cache(Device device) { detail::caching_allocator(device).empty(); }

}  // namespace argand
