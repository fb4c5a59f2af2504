#pragma once

#include <argand/core/allocator.hpp>
#include <argand/core/derived_cache.hpp>
#include <argand/core/view.hpp>

#include <atomic>
#include <cstdint>
#include <memory>
#include <mutex>

namespace argand::detail {

/// The memory behind a tensor and its views, and what is known about writes to it.
class Storage {
 public:
  Storage(int64_t bytes, Device device) : buffer_(bytes, device), host_bytes_(device.is_cpu() ? bytes : 0) {}
  /// Wraps a user's memory, which `owner` keeps alive.
  explicit Storage(std::shared_ptr<void> owner) : owner_(std::move(owner)), exposed_(true) {}

  /// Returns null for a user's memory.
  std::byte* data() const { return buffer_.data(); }

  /// Counts the writes that the library has made.
  int64_t version() const { return version_; }
  void note_write() {
    ++version_;
    derived_.clear();
  }

  /// Returns whether a user holds a pointer, so that the contents may change without the version.
  bool exposed() const { return exposed_; }
  void expose();

  /// Returns whether the user has promised that the contents stay as they are.
  bool frozen() const { return frozen_; }
  void set_frozen(bool frozen);

  /// Returns null if the contents may change without the cache being cleared.
  DerivedCache* derived_cache() { return exposed_ && !frozen_ ? nullptr : &derived_; }
  /// Returns whether the storage's only owner may overwrite it without `note_write`.
  bool reusable() const { return !exposed_ && !frozen_ && derived_.empty(); }

 private:
  friend class WriteWatch;

  Buffer buffer_;
  int64_t host_bytes_ = 0;
  std::shared_ptr<void> owner_;
  std::atomic<int64_t> version_ = 0;
  std::atomic<int64_t> watches_ = 0;
  std::atomic<bool> exposed_ = false;
  std::atomic<bool> frozen_ = false;
  DerivedCache derived_;
  std::once_flag exposure_;
  std::uint64_t checksum_at_exposure_ = 0;
};

/// Tells whether a view has been written to since the watch was made. It compares the version or, where users hold a
/// pointer, a checksum. A GPU's memory has no checksum, since the host would have to wait for it.
class WriteWatch {
 public:
  WriteWatch(std::shared_ptr<Storage> storage, const View& view);
  WriteWatch(WriteWatch&&) = default;
  WriteWatch& operator=(WriteWatch&&) = delete;
  ~WriteWatch();

  bool written() const;

 private:
  std::shared_ptr<Storage> storage_;
  Extent extent_;
  int64_t version_;
  bool exposed_at_start_;
  std::uint64_t checksum_ = 0;
};

}  // namespace argand::detail
