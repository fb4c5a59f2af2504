// A *word* is a few consecutive numbers that one instruction moves. When each thread of a warp moves the word after its
// neighbour's, the access coalesces: it uses all of each memory sector that it touches.
#pragma once

#include <argand/kernels/cuda/support/numbers.cuh>

namespace argand::kernels::cuda {

/// The vector type that holds N numbers, in at most 16 bytes.
template <class Stored, int N>
struct WordOf {
  static_assert(sizeof(Stored) == 2 && N * sizeof(Stored) <= pack_bytes);
  using Type = std::conditional_t<N == 2, ushort2, std::conditional_t<N == 4, uint2, uint4>>;
};
template <class Stored>
struct WordOf<Stored, 1> {
  using Type = Stored;
};
template <>
struct WordOf<float, 2> {
  using Type = float2;
};
template <>
struct WordOf<float, 4> {
  using Type = float4;
};
template <>
struct WordOf<double, 2> {
  using Type = double2;
};
template <>
struct WordOf<int64_t, 2> {
  using Type = longlong2;
};

/// The address must be aligned to the word's size.
template <class Stored, class T, int N>
ARGAND_LANE void load_word_of(std::byte* address, T (&numbers)[N]) {
  const auto word = as<typename WordOf<Stored, N>::Type>(address);
  Stored stored[N];
  memcpy(static_cast<void*>(stored), &word, sizeof(word));
#pragma unroll
  for (int i = 0; i < N; ++i) numbers[i] = widen(stored[i]);
}

template <class Stored, class T, int N>
ARGAND_LANE void store_word_of(std::byte* address, const T (&numbers)[N]) {
  Stored stored[N];
#pragma unroll
  for (int i = 0; i < N; ++i) stored[i] = narrow<Stored>(numbers[i]);
  typename WordOf<Stored, N>::Type word;
  memcpy(static_cast<void*>(&word), stored, sizeof(word));
  as<decltype(word)>(address) = word;
}

/// Returns whether lanes of type T can move `count` numbers of this dtype as a word: their own type, or for floats 16
/// bits.
template <class T>
bool fit_in_word(DType part, int count) {
  const bool known = part == detail::dtype_of<T>() || (std::is_same_v<T, float> && detail::is_16_bit(part));
  return known && count * element_size(part) <= pack_bytes;
}

// These do the same for a dtype that is known only at run time, and passes `fit_in_word`.

template <class T, int N>
ARGAND_LANE void load_word(const Elements& from, int64_t offset, T (&numbers)[N]) {
  if constexpr (N * sizeof(T) <= pack_bytes) {
    if (!std::is_same_v<T, float> || from.part == f32) return load_word_of<T>(from.data + offset, numbers);
  }
  if constexpr (std::is_same_v<T, float>) {
    if (from.part == f16) return load_word_of<__half>(from.data + offset, numbers);
    load_word_of<__nv_bfloat16>(from.data + offset, numbers);
  }
}

template <class T, int N>
ARGAND_LANE void store_word(const Elements& to, int64_t offset, const T (&numbers)[N]) {
  if constexpr (N * sizeof(T) <= pack_bytes) {
    if (!std::is_same_v<T, float> || to.part == f32) return store_word_of<T>(to.data + offset, numbers);
  }
  if constexpr (std::is_same_v<T, float>) {
    if (to.part == f16) return store_word_of<__half>(to.data + offset, numbers);
    store_word_of<__nv_bfloat16>(to.data + offset, numbers);
  }
}

}  // namespace argand::kernels::cuda
