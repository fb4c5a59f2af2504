#pragma once

#include <argand/core/device.hpp>

#include <cstdint>

namespace argand {

/// The counters of a device's allocator. They cover both tensors and the workspace of kernels.
struct MemoryStats {
  std::int64_t bytes_in_use = 0;
  std::int64_t peak_bytes_in_use = 0;
  /// The memory that has been freed, and that the allocator keeps for reuse.
  std::int64_t bytes_cached = 0;
  /// The number of requests that the cache could not serve.
  std::int64_t system_allocations = 0;
};

MemoryStats memory_stats(Device device = {});
/// Restarts `peak_bytes_in_use` from the bytes that are in use now.
void reset_peak_memory(Device device = {});
/// Returns cached memory to the system. On the host it also drops the kernels' plans and transformed weights.
void empty_cache(Device device = {});

}  // namespace argand
