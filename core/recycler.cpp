#include <argand/core/recycler.hpp>

#include <algorithm>
#include <array>
#include <bit>
#include <new>

#ifndef __has_feature
#define __has_feature(name) 0  // NOLINT(bugprone-reserved-identifier)
#endif

namespace argand::detail {
namespace {

// AddressSanitizer has to see every block being freed.
#if defined(__SANITIZE_ADDRESS__) || __has_feature(address_sanitizer)
constexpr bool enabled = false;
#else
constexpr bool enabled = true;
#endif

constexpr std::size_t largest_block = 1 << 20;

/// The size classes are multiples of 64 bytes up to 512, and powers of two from there.
struct SizeClass {
  constexpr explicit SizeClass(std::size_t request)
      : bytes(request <= 512 ? (std::max<std::size_t>(request, 1) + 63) / 64 * 64 : std::bit_ceil(request)),
        index(request <= 512 ? static_cast<int>(bytes / 64) - 1 : std::countr_zero(bytes) - 2) {}

  /// Each class has a bound of its own, so that none crowds out another. Together they come to under 10 MB.
  bool has_room_beyond(std::size_t count) const { return count < 4 || count * bytes < 128 << 10; }

  std::size_t bytes;
  int index;
};

struct FreeBlock {
  FreeBlock* next;
};

/// This has no destructor, since static and thread-local tensors may be freed after it would have run.
struct FreeLists {
  struct List {
    FreeBlock* first = nullptr;
    std::size_t count = 0;

    void* pop() {
      --count;
      return std::exchange(first, first->next);
    }
  };

  std::array<List, SizeClass(largest_block).index + 1> lists{};
  bool closed = false;
};

thread_local constinit FreeLists kept;

struct ThreadExit {
  ~ThreadExit() {
    kept.closed = true;
    for (FreeLists::List& list : kept.lists) {
      while (list.count > 0) operator delete(list.pop());
    }
  }
};

}  // namespace

void* take_recycled(std::size_t bytes) {
  if (!enabled || bytes > largest_block) return operator new(bytes);
  const SizeClass size(bytes);
  FreeLists::List& list = kept.lists[size.index];
  return list.count > 0 ? list.pop() : operator new(size.bytes);
}

void recycle(void* block, std::size_t bytes) noexcept {
  if (!enabled || bytes > largest_block || kept.closed) return operator delete(block);
  const SizeClass size(bytes);
  FreeLists::List& list = kept.lists[size.index];
  if (!size.has_room_beyond(list.count)) return operator delete(block);
  thread_local const ThreadExit empties_the_lists;
  list.first = new (block) FreeBlock{list.first};
  ++list.count;
}

}  // namespace argand::detail
