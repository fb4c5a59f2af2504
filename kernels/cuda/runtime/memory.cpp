// This is a GPU's allocator. It decides where blocks come from, and when a freed one may be used again.
#include <argand/core/caching_allocator.hpp>
#include <argand/core/check.hpp>
#include <argand/core/derived_cache.hpp>
#include <argand/core/gpu.hpp>
#include <argand/kernels/cuda/runtime/capture.hpp>
#include <argand/kernels/cuda/runtime/graph.hpp>
#include <argand/kernels/cuda/runtime/memory.hpp>
#include <argand/kernels/cuda/runtime/streams.hpp>

#include <map>

namespace argand::kernels::cuda {
namespace {

using Source = std::shared_ptr<const argand::cuda::Allocator>;

/// The index of a GPU that has memory, or -1.
std::atomic<int> index_in_use = -1;

bool is_capturing(Device device) {
  return own_recording() != nullptr || capture_status(device, shared_stream(device)).is_captured;
}

[[noreturn]] void fail_without_room(Device device, int64_t bytes, std::string_view where) {
  detail::fail<MemoryError>("allocate", "{} has no room for {} bytes {}; use a smaller batch or dtype", device, bytes,
                            where);
}

class Pool final : public detail::CachingAllocator {
 public:
  explicit Pool(Device device) : CachingAllocator(device), gpu_(device) {}

 private:
  void* system_allocate(int64_t bytes) override {
    const CurrentDevice current(gpu_);
    const RelaxedCaptureMode relaxed(gpu_);
    void* block = nullptr;
    const cudaError_t status = cudaMalloc(&block, bytes);
    if (status == cudaErrorMemoryAllocation) {
      cudaGetLastError();
      if (is_capturing(gpu_)) fail_without_room(gpu_, bytes, "during a capture, which cannot empty the cache");
      return nullptr;
    }
    check(status, "cudaMalloc", gpu_);
    return block;
  }

  void system_free(void* block) override {
    const CurrentDevice current(gpu_);
    wait_for_stream(gpu_);  // queued work may still use a cached block
    check(cudaFree(block), "cudaFree", gpu_);
  }

  Device gpu_;
};

struct Block {
  int64_t bytes = 0;
  /// The source is null for the pool.
  Source source{};
  int64_t allocated_at = next_timestamp();
  /// The timeline's count when the block was allocated. An outside allocator knows only of the stream that the block
  /// was given for.
  std::optional<int64_t> switches{};
  /// These are the other streams that use the block. Once it is freed, each gives way to an event.
  std::vector<Stream> streams{};
  std::vector<std::shared_ptr<const Event>> events{};
};

/// Blocks move between the maps as nodes, so freeing one that no other stream or graph uses allocates nothing. The lock
/// is not held while a source is called, which may be waiting for a lock of its own, such as Python's.
class Memory final : public detail::Allocator {
 public:
  explicit Memory(Device device) : device_(device), timeline_(per_device<Timeline>(device)), pool_(device) {
    index_in_use = device.index();
  }

  void* allocate(int64_t bytes) override try {
    reclaim(Urgency::if_crowded);
    return take(bytes);
  } catch (const MemoryError&) {
    if (is_capturing(device_)) throw;
    const bool had_kept_data = source() != nullptr && detail::DerivedCache::clear_all(device_);
    if (!reclaim(Urgency::all) && !had_kept_data) throw;
    return take(bytes);
  }

  void release(void* data, int64_t /*bytes*/) noexcept override try {
    std::unique_lock lock(mutex_);
    Node node = in_use_.extract(data);
    lock.unlock();
    const Block& block = node.mapped();
    // With an outside allocator, the library that began a capture sees to its memory.
    const auto graphs = block.source ? Graphs() : foreign_graphs_since(device_, block.allocated_at);
    if (graphs.empty()) return retire(std::move(node));
    const std::shared_ptr<Node> held(new Node(std::move(node)), [this](Node* last) {
      retire(std::move(*last));
      delete last;
    });
    for (const auto& graph : graphs) graph->keep_alive(held);
  } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): a block that is lost does no harm to others
  }

  void record_stream(void* data, Stream stream) {
    const std::lock_guard lock(mutex_);
    const auto found = in_use_.find(data);
    if (found == in_use_.end()) return;
    std::vector<Stream>& streams = found->second.streams;
    if (std::ranges::count(streams, stream) == 0) streams.push_back(stream);
  }

  bool has_recorded_stream(void* data) {
    const std::lock_guard lock(mutex_);
    const auto found = in_use_.find(data);
    return found != in_use_.end() && !found->second.streams.empty();
  }

  enum class Urgency : std::uint8_t { none, if_crowded, all };

  /// Returns the freed blocks that other streams have done with, and tells whether there were any. For `all`, it waits.
  bool reclaim(Urgency urgency) {
    // The host may run far ahead of the other streams. Then ours waits for them, rather than let the pool grow.
    constexpr std::size_t most_waiting = 16;
    std::unique_lock lock(mutex_);
    if (waiting_.empty()) return false;
    const RelaxedCaptureMode relaxed(device_);
    const bool is_crowded = urgency == Urgency::if_crowded && waiting_.size() > most_waiting && !is_capturing(device_);
    Blocks done;
    for (auto next = waiting_.begin(); next != waiting_.end();) {
      const auto entry = next++;
      Block& block = entry->second;
      if (!record_events(block)) continue;
      std::erase_if(block.events, [&](const std::shared_ptr<const Event>& event) {
        if (urgency == Urgency::all) {
          event->wait();
        } else if (is_crowded && !block.source) {
          event->make_stream_wait(device_, shared_stream(device_));
        } else {
          return event->has_passed();
        }
        return true;
      });
      if (block.events.empty()) done.insert(waiting_.extract(entry));
    }
    lock.unlock();
    for (const auto& [data, block] : done) give_back(data, block);
    return !done.empty();
  }

  Source source() {
    const std::lock_guard lock(mutex_);
    return source_;
  }

  void set_source(Source source) {
    const std::lock_guard lock(mutex_);
    source_.swap(source);
  }

  MemoryStats stats() {
    MemoryStats all = pool_.stats();
    const std::lock_guard lock(mutex_);
    all.bytes_in_use += outside_.bytes_in_use;
    all.peak_bytes_in_use = std::max({all.peak_bytes_in_use, outside_.peak_bytes_in_use, all.bytes_in_use});
    all.system_allocations += outside_.system_allocations;
    return all;
  }

  void reset_peak() {
    pool_.reset_peak();
    const std::lock_guard lock(mutex_);
    outside_.peak_bytes_in_use = 0;
  }

  void empty() {
    reclaim(Urgency::all);
    pool_.empty();
  }

 private:
  using Blocks = std::map<void*, Block>;
  using Node = Blocks::node_type;
  using Graphs = std::vector<std::shared_ptr<Recording>>;

  void* take(int64_t bytes) {
    Blocks made = {{nullptr, Block{.bytes = bytes, .source = source()}}};
    Node node = made.extract(made.begin());
    Block& block = node.mapped();
    void* const data = block.source ? take_outside(block) : pool_.allocate(bytes);
    node.key() = data;
    const std::lock_guard lock(mutex_);
    in_use_.insert(std::move(node));
    return data;
  }

  void* take_outside(Block& block) {
    const Stream stream = shared_stream(device_);
    if (!capture_status(device_, stream).is_captured) block.switches = timeline_.switches();
    const CurrentDevice current(device_);
    const RelaxedCaptureMode relaxed(device_);
    void* const data = block.source->allocate(block.bytes, device_, stream);
    if (data == nullptr) fail_without_room(device_, block.bytes, "in the allocator given to cuda::set_allocator");
    if (reinterpret_cast<std::uintptr_t>(data) % 256 != 0) {
      block.source->release(data);
      detail::fail<DeviceError>("cuda::set_allocator", "memory must be aligned to 256 bytes, but it is at {}", data);
    }
    const int64_t pooled = pool_.stats().bytes_in_use;
    const std::lock_guard lock(mutex_);
    outside_.bytes_in_use += block.bytes;
    outside_.peak_bytes_in_use = std::max(outside_.peak_bytes_in_use, outside_.bytes_in_use + pooled);
    ++outside_.system_allocations;
    return data;
  }

  void retire(Node node) noexcept try {
    Block& block = node.mapped();
    if (block.switches == timeline_.switches()) block.switches.reset();
    if (block.streams.empty() && !block.switches) return give_back(node.key(), block);
    const std::lock_guard lock(mutex_);
    record_events(waiting_.insert(std::move(node)).position->second);
  } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): the next call reports CUDA's sticky errors
  }

  /// Returns false if a capture is in the way; it is then tried again later.
  bool record_events(Block& block) {
    if (block.switches) {
      auto end = timeline_.end();
      if (!end) return false;
      block.events.push_back(std::move(end));
      block.switches.reset();
    }
    for (; !block.streams.empty(); block.streams.pop_back()) {
      if (capture_status(device_, block.streams.back()).is_captured) return false;
      auto event = std::make_shared<Event>(device_);
      event->record(block.streams.back());
      block.events.push_back(std::move(event));
    }
    return true;
  }

  void give_back(void* data, const Block& block) {
    if (!block.source) return pool_.release(data, block.bytes);
    block.source->release(data);
    const std::lock_guard lock(mutex_);
    outside_.bytes_in_use -= block.bytes;
  }

  Device device_;
  Timeline& timeline_;
  Pool pool_;
  std::mutex mutex_;
  Source source_;
  Blocks in_use_;
  /// These blocks are freed, but other streams may still use them.
  Blocks waiting_;
  /// Its peak includes the pool's blocks.
  MemoryStats outside_;
};

}  // namespace

detail::Allocator& memory_of(Device device) { return per_device<Memory>(device); }

void reclaim_memory(Device device) {
  collect_foreign_graphs(device);
  per_device<Memory>(device).reclaim(Memory::Urgency::none);
}

// The eager steps have left their temporaries in the cache. The graph needs no more, besides a workspace for cuBLAS.
void make_room_for_capture(Device device) {
  constexpr int64_t margin = int64_t{64} << 20;
  auto& memory = per_device<Memory>(device);
  const int64_t cached = memory.stats().bytes_cached;
  if (cached == 0) return;
  const CurrentDevice current(device);
  std::size_t free = 0;
  std::size_t total = 0;
  check(cudaMemGetInfo(&free, &total), "cudaMemGetInfo", device);
  if (static_cast<int64_t>(free) < cached + margin) memory.empty();
}

std::optional<Device> gpu_in_use() {
  const int index = index_in_use;
  return index >= 0 ? std::optional(Device::cuda(index)) : std::nullopt;
}

void replace_allocator(Device device, argand::cuda::Allocator allocator) {
  auto& memory = per_device<Memory>(device);
  const bool is_outside = static_cast<bool>(allocator.allocate);
  memory.set_source(is_outside ? std::make_shared<argand::cuda::Allocator>(std::move(allocator)) : nullptr);
  if (is_outside && memory.stats().bytes_cached > 0 && !is_capturing(device)) detail::empty_gpu_cache(device);
}

void record_stream(Device device, void* block, Stream stream) {
  constexpr std::string_view op = "cuda::record_stream";
  detail::refuse_capture(op, device, "the use of a tensor on another stream");
  require_usable_stream(op, device, stream);
  per_device<Memory>(device).record_stream(block, stream);
}

bool has_recorded_stream(Device device, void* block) { return per_device<Memory>(device).has_recorded_stream(block); }

}  // namespace argand::kernels::cuda

namespace argand::detail {

using kernels::cuda::Memory;
using kernels::cuda::per_device;

Allocator& gpu_allocator(Device device) {
  auto& memory = per_device<Memory>(device);
  kernels::cuda::Recording* const recording = kernels::cuda::recording_on(device);
  if (recording == nullptr) {
    kernels::cuda::collect_foreign_graphs(device);
    return memory;
  }
  return recording->is_foreign() && memory.source() ? memory : recording->memory();
}

MemoryStats gpu_memory_stats(Device device) {
  if (!kernels::cuda::is_capturing(device)) kernels::cuda::reclaim_memory(device);
  return per_device<Memory>(device).stats();
}

void reset_gpu_peak_memory(Device device) { per_device<Memory>(device).reset_peak(); }

void empty_gpu_cache(Device device) {
  refuse_capture("empty_cache", device, "returning memory to CUDA");
  kernels::cuda::collect_foreign_graphs(device);
  per_device<Memory>(device).empty();
}

}  // namespace argand::detail
