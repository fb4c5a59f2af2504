#pragma once

#include <argand/kernels/gpu.hpp>

#include <cstdint>
#include <functional>

// These let Argand share a GPU with a framework that has its own streams and allocator, such as PyTorch.
namespace argand::cuda {

/// While a StreamScope lives, the GPU's work is queued on `stream`, behind the work queued so far.
///
/// Unlike a stream given to `set_stream`, this one may be destroyed as soon as the scope ends. If it is being captured
/// at that point, it must live until the capture ends or, if the capture began within the scope, until the first
/// operation after it. Scopes nest, and those of different threads take turns. Meanwhile no thread may use the GPU
/// outside a scope.
class [[nodiscard]] StreamScope {
 public:
  StreamScope(Device device, Stream stream);
  StreamScope(const StreamScope&) = delete;
  StreamScope& operator=(const StreamScope&) = delete;
  ~StreamScope();

 private:
  Device device_;
  Stream outer_;
};

/// An Allocator supplies GPU memory in place of the library's pool. Both functions may be called on any thread.
struct Allocator {
  /// Returns memory for use on `stream`, aligned to 256 bytes. If there is no room, it returns null or throws. Memory
  /// for a stream that is being captured must stay reserved for that graph even after `release`, as in PyTorch.
  std::function<void*(std::int64_t bytes, Device device, Stream stream)> allocate;
  /// Frees memory, and must not throw. Work that is queued on the stream given to `allocate` may still use the memory;
  /// work on other streams has ended.
  std::function<void(void* pointer)> release;
};

/// From now on the GPU's tensors and workspace come from `allocator`, and the library caches none of them. Empty
/// functions restore the pool. Memory that is in use goes back to where it came from.
void set_allocator(Device device, Allocator allocator);

}  // namespace argand::cuda
