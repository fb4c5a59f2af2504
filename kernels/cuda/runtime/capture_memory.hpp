#pragma once

#include <argand/core/allocator.hpp>

#include <atomic>
#include <map>
#include <memory>
#include <mutex>
#include <vector>

// These classes hold the memory that belongs to one CUDA graph.
namespace argand::kernels::cuda {

/// Gives out blocks during a capture. A freed block serves later work of the same graph, and returns to the GPU's
/// memory only when the graph goes. Tensors may outlive the graph, so this deletes itself after the last of both.
class Arena final : public detail::Allocator {
 public:
  struct Close {
    void operator()(Arena* arena) const noexcept { arena->close(); }
  };
  using Owner = std::unique_ptr<Arena, Close>;

  static Owner make(Device device) { return Owner(new Arena(device)); }

  void* allocate(std::int64_t bytes) override;
  void release(void* block, std::int64_t bytes) noexcept override;

 private:
  /// A Bin holds the freed blocks of one size class.
  struct Bin {
    /// The free list has capacity for all blocks that exist, so that releasing one cannot fail.
    std::vector<void*> free;
    std::size_t existing = 0;
  };

  explicit Arena(Device device);
  void close() noexcept;
  /// Deletes the arena if this was its last user.
  void drop_user() noexcept;

  detail::Allocator& source_;
  std::mutex mutex_;
  std::map<std::int64_t, Bin> bins_;
  bool is_closed_ = false;
  /// This counts the blocks in use, and the graph.
  std::atomic<std::int64_t> users_ = 1;
};

/// Holds the host data that a graph uploads at each replay.
class PinnedConstants {
 public:
  explicit PinnedConstants(Device device) : device_(device) {}
  PinnedConstants(const PinnedConstants&) = delete;
  PinnedConstants& operator=(const PinnedConstants&) = delete;
  ~PinnedConstants();

  const std::byte* add(const std::byte* from, std::int64_t bytes);

 private:
  Device device_;
  std::mutex mutex_;
  std::vector<std::shared_ptr<void>> chunks_;
  /// What is left of the last chunk.
  std::byte* next_ = nullptr;
  std::int64_t room_ = 0;
};

}  // namespace argand::kernels::cuda
