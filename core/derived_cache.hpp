#pragma once

#include <argand/core/allocator.hpp>
#include <argand/core/recycler.hpp>

#include <atomic>
#include <functional>
#include <memory>

namespace argand::detail {

/// Caches what kernels have computed from one storage's contents, such as a transformed weight, for as long as those
/// stay the same. The data are on the storage's device. It is thread-safe. Every storage has a cache and few use it, so
/// the entries live in a table that all share.
class DerivedCache {
 public:
  /// A key lists all that the data depend on, besides the contents. Views share a storage, so that includes which
  /// elements are read: their address, dtype, shape and strides.
  using Key = RecycledVector<std::int64_t>;

  static constexpr std::size_t most_keys = 8;
  /// This limits all the caches on one device together.
  static constexpr std::int64_t most_bytes = 512'000'000;

  DerivedCache() = default;
  DerivedCache(const DerivedCache&) = delete;
  DerivedCache& operator=(const DerivedCache&) = delete;
  ~DerivedCache() { clear(); }

  /// Returns the data under `key`, and calls `fill` if they are new. Returns null if they are too large or not worth
  /// keeping; the caller then makes its own. They are worth keeping once they are asked for a second time, which a
  /// training step never does.
  std::shared_ptr<const Buffer> find_or_make(const Key& key, std::int64_t bytes,
                                             const std::function<void(std::byte*)>& fill, Device device = {});

  /// Returns true only if nothing has been asked for since the cache was cleared.
  bool empty() const { return !listed_; }
  /// Data that a kernel still holds live on until it lets go.
  void clear() noexcept {
    if (listed_) unlist();
  }
  /// Empties every cache on a device, and returns whether any held data.
  static bool clear_all(Device device) noexcept;

 private:
  void unlist() noexcept;

  std::atomic<bool> listed_ = false;
};

}  // namespace argand::detail
