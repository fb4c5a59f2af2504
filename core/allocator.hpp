#pragma once

#include <argand/core/device.hpp>

#include <cstddef>
#include <cstdint>
#include <utility>

namespace argand::detail {

/// A thread-safe source of 64-byte-aligned memory on one device.
class Allocator {
 public:
  virtual ~Allocator() = default;
  /// Throws MemoryError if there is no room.
  virtual void* allocate(std::int64_t bytes) = 0;
  virtual void release(void* block, std::int64_t bytes) noexcept = 0;
};

/// Returns a device's allocator. Throws DeviceError if the device is missing.
Allocator& allocator(Device device);

/// Routes new allocations to the allocators that `replacement` gives; null restores the caching ones.
void replace_allocators(Allocator& (*replacement)(Device));

/// Owns one uninitialised allocation.
class Buffer {
 public:
  Buffer() = default;
  explicit Buffer(std::int64_t bytes, Device device = {})
      : source_(&allocator(device)), data_(bytes > 0 ? source_->allocate(bytes) : nullptr), bytes_(bytes) {}
  Buffer(Buffer&& other) noexcept { *this = std::move(other); }
  Buffer& operator=(Buffer&& other) noexcept {
    std::swap(source_, other.source_);
    std::swap(data_, other.data_);
    std::swap(bytes_, other.bytes_);
    return *this;
  }
  ~Buffer() {
    if (data_ != nullptr) source_->release(data_, bytes_);
  }

  template <class T = std::byte>
  T* data() const {
    return static_cast<T*>(data_);
  }

 private:
  Allocator* source_ = nullptr;
  void* data_ = nullptr;
  std::int64_t bytes_ = 0;
};

}  // namespace argand::detail
