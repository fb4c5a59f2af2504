#pragma once

#include <cstddef>
#include <memory>
#include <utility>
#include <vector>

// These are thread-local free lists, for the handles and small tables that every call makes on the host. Each thread
// keeps a bounded number of the blocks that it frees, so a call that it has made before does not reach the system's
// allocator.
namespace argand::detail {

/// Returns a block with the alignment that `new` gives.
void* take_recycled(std::size_t bytes);
/// Frees a block. Any thread may call it, with the size that was asked for.
void recycle(void* block, std::size_t bytes) noexcept;

/// A standard allocator on top of those lists.
template <class T>
struct Recycler {
  using value_type = T;

  Recycler() = default;
  template <class U>
  Recycler(const Recycler<U>& /*other*/) noexcept {}

  T* allocate(std::size_t count) {
    static_assert(alignof(T) <= alignof(std::max_align_t));
    return static_cast<T*>(take_recycled(count * sizeof(T)));
  }
  void deallocate(T* block, std::size_t count) noexcept { recycle(block, count * sizeof(T)); }

  bool operator==(const Recycler&) const = default;
};

template <class T>
using RecycledVector = std::vector<T, Recycler<T>>;

template <class T, class... Args>
std::shared_ptr<T> make_recycled(Args&&... args) {
  return std::allocate_shared<T>(Recycler<T>(), std::forward<Args>(args)...);
}

}  // namespace argand::detail
