#pragma once

#include <cstddef>
#include <cstdint>
#include <cstring>

#ifdef __SSE2__
#include <emmintrin.h>
#endif

// These are prefetches and non-temporal stores, for kernels that are bound by memory.
namespace argand::kernels::cpu {

/// Returns whether a kernel that reads and writes so many bytes should use non-temporal stores. Little of its result
/// would still be cached for the next kernel, and an ordinary store first reads the line that it overwrites.
constexpr bool outgrows_caches(std::int64_t bytes) { return bytes > std::int64_t{24} << 20; }

enum class Cache : std::uint8_t { first, second };

inline constexpr std::int64_t prefetch_distance = 2048;

/// Prefetches `Bytes` at some distance after `address`, where there need not be memory. Long arithmetic between the
/// loads otherwise keeps too few of them in flight.
template <int Bytes, Cache Into = Cache::first>
[[gnu::always_inline]] inline void prefetch_ahead(const void* address, std::int64_t distance = prefetch_distance) {
  for (int i = 0; i < Bytes; i += 64) {
    // NOLINTNEXTLINE(performance-no-int-to-ptr): a pointer may not leave its array
    __builtin_prefetch(reinterpret_cast<const void*>(reinterpret_cast<std::uintptr_t>(address) + distance + i), 0,
                       Into == Cache::first ? 3 : 2);
  }
}

/// Uninitialised buffers on the stack, for loops that prefetch. A prefetch into a page that was never written walks the
/// page tables every time, which made such a loop six times as slow. So every page within its reach is written once.
template <int Count, std::size_t Bytes>
struct alignas(64) PrefetchableBuffers {
  PrefetchableBuffers() {
    constexpr std::size_t page = 4096;
    auto* const bytes = reinterpret_cast<volatile unsigned char*>(this);
    for (std::size_t i = 0; i < sizeof(*this); i += page) bytes[i] = 0;
    bytes[sizeof(*this) - 1] = 0;
  }

  std::byte rows[Count][Bytes];
  std::byte beyond[prefetch_distance];
};

/// Makes this thread's non-temporal stores visible to others.
inline void finish_streaming() {
#ifdef __SSE2__
  _mm_sfence();
#endif
}

/// Copies as memcpy does, with non-temporal stores where the processor has them.
inline void stream_bytes(std::byte* to, const std::byte* from, std::int64_t bytes) {
  std::int64_t i = 0;
#ifdef __SSE2__
  if (reinterpret_cast<std::uintptr_t>(to) % 16 == 0) {
    for (; i + 16 <= bytes; i += 16) {
      _mm_stream_si128(reinterpret_cast<__m128i*>(to + i), _mm_loadu_si128(reinterpret_cast<const __m128i*>(from + i)));
    }
    finish_streaming();
  }
#endif
  std::memcpy(to + i, from + i, bytes - i);
}

}  // namespace argand::kernels::cpu
