// These functions load and store any dtype, as lanes of type T. Only double lanes read or write f64.
#pragma once

#include <argand/core/precision.hpp>
#include <argand/kernels/cuda/support/axes.hpp>
#include <argand/kernels/cuda/support/lanes.cuh>

#include <cuda_bf16.h>
#include <cuda_fp16.h>

namespace argand::kernels::cuda {

/// Says where a view starts, and what it holds.
struct Elements {
  Elements() = default;
  explicit Elements(const View& view)
      : data(view.data),
        part(real_dtype(view.dtype)),
        part_bytes(static_cast<std::uint8_t>(element_size(part))),
        complex(is_complex(view.dtype)) {}

  std::byte* data = nullptr;
  DType part = f32;
  std::uint8_t part_bytes = 0;
  bool complex = false;
};

template <class T>
ARGAND_LANE T& as(std::byte* address) {
  return *reinterpret_cast<T*>(address);
}

ARGAND_LANE float widen(__half x) { return __half2float(x); }
ARGAND_LANE float widen(__nv_bfloat16 x) { return __bfloat162float(x); }
template <class T>
ARGAND_LANE T widen(T x) {
  return x;
}

// These round to odd, after which rounding to 16 bits gives what a single rounding would.

ARGAND_LANE float round_to_odd(float x) { return x; }

ARGAND_LANE float round_to_odd(double x) {
  const auto nearest = static_cast<float>(x);
  const std::uint32_t truncated = __float_as_uint(nearest) - (abs(static_cast<double>(nearest)) > abs(x) ? 1 : 0);
  return __uint_as_float(truncated | (static_cast<double>(nearest) != x ? 1 : 0));
}

ARGAND_LANE float round_to_odd(int64_t x) {
  const auto magnitude = static_cast<std::uint64_t>(abs(x));
  const int excess = 40 - __clzll(static_cast<long long>(magnitude));
  const std::uint64_t last_kept = std::uint64_t{1} << (excess > 0 ? excess : 0);
  const std::uint64_t dropped = magnitude & (last_kept - 1);
  const auto rounded = static_cast<float>((magnitude - dropped) | (dropped != 0 ? last_kept : 0));
  return x < 0 ? -rounded : rounded;
}

template <class To, class From>
ARGAND_LANE To narrow(From x) {
  if constexpr (std::is_same_v<To, __half>) {
    return __float2half_rn(round_to_odd(x));
  } else if constexpr (std::is_same_v<To, __nv_bfloat16>) {
    return __float2bfloat16_rn(round_to_odd(x));
  } else if constexpr (std::is_integral_v<To> && !std::is_same_v<To, From>) {
    constexpr To most = std::numeric_limits<To>::max();
    constexpr To least = std::numeric_limits<To>::min();
    if (x >= static_cast<From>(most)) return most;
    if (x > static_cast<From>(least)) return static_cast<To>(x);
    return x < 0 ? least : 0;
  } else {
    return static_cast<To>(x);
  }
}

/// Integer lanes read only integers and booleans.
template <class T>
ARGAND_LANE T load_number(std::byte* address, DType dtype) {
  if constexpr (std::is_same_v<T, double>) {
    if (dtype == f64) return as<double>(address);
  }
  if constexpr (std::is_floating_point_v<T>) {
    if (dtype == f32) return as<float>(address);
    if (dtype == f16) return widen(as<__half>(address));
    if (dtype == bf16) return widen(as<__nv_bfloat16>(address));
  }
  if (dtype == boolean) return as<std::uint8_t>(address) != 0 ? 1 : 0;
  return static_cast<T>(dtype == i32 ? as<std::int32_t>(address) : as<int64_t>(address));
}

template <class T>
ARGAND_LANE void store_number(std::byte* address, DType dtype, T x) {
  switch (dtype) {
    case f16: as<__half>(address) = narrow<__half>(x); break;
    case bf16: as<__nv_bfloat16>(address) = narrow<__nv_bfloat16>(x); break;
    case f32: as<float>(address) = narrow<float>(x); break;
    case i32: as<std::int32_t>(address) = narrow<std::int32_t>(x); break;
    case i64: as<int64_t>(address) = narrow<int64_t>(x); break;
    case boolean: as<std::uint8_t>(address) = x != 0 ? 1 : 0; break;
    default:
      if constexpr (std::is_same_v<T, double>) as<double>(address) = x;
  }
}

// These move an element in either domain: a missing imaginary part is read as 0, and one without a place is dropped.

template <class T>
ARGAND_LANE void load(const Elements& from, int64_t offset, T& x) {
  x = load_number<T>(from.data + offset, from.part);
}

template <class T>
ARGAND_LANE void load(const Elements& from, int64_t offset, Complex<T>& z) {
  load(from, offset, z.re);
  z.im = from.complex ? load_number<T>(from.data + offset + from.part_bytes, from.part) : 0;
}

template <class Z>
ARGAND_LANE Z loaded(const Elements& from, int64_t offset) {
  Z z;
  load(from, offset, z);
  return z;
}

template <class T>
ARGAND_LANE void store(const Elements& to, int64_t offset, Complex<T> z) {
  store_number(to.data + offset, to.part, z.re);
  if (to.complex) store_number(to.data + offset + to.part_bytes, to.part, z.im);
}

template <class T>
ARGAND_LANE void store(const Elements& to, int64_t offset, T x) {
  store(to, offset, Complex<T>{x, 0});
}

// These move N consecutive numbers in 16-byte accesses. The numbers have the type T or, if N allows it, one of 16 bits.

template <class Stored, class T, int N>
ARGAND_LANE void load_packs_of(std::byte* address, T (&numbers)[N]) {
  constexpr int width = pack_bytes / sizeof(Stored);
#pragma unroll
  for (int first = 0; first < N; first += width) {
    const uint4 pack = as<uint4>(address + first * sizeof(Stored));
    Stored stored[width];
    memcpy(static_cast<void*>(stored), &pack, pack_bytes);
#pragma unroll
    for (int i = 0; i < width; ++i) numbers[first + i] = widen(stored[i]);
  }
}

template <class Stored, class T, int N>
ARGAND_LANE void store_packs_of(std::byte* address, const T (&numbers)[N]) {
  constexpr int width = pack_bytes / sizeof(Stored);
#pragma unroll
  for (int first = 0; first < N; first += width) {
    Stored stored[width];
#pragma unroll
    for (int i = 0; i < width; ++i) stored[i] = narrow<Stored>(numbers[first + i]);
    uint4 pack;
    memcpy(&pack, stored, pack_bytes);
    as<uint4>(address + first * sizeof(Stored)) = pack;
  }
}

template <bool Maybe16Bit, class T, int N>
ARGAND_LANE void load_packs(const Elements& from, int64_t offset, T (&numbers)[N]) {
  if constexpr (Maybe16Bit) {
    if (from.part == f16) return load_packs_of<__half>(from.data + offset, numbers);
    if (from.part == bf16) return load_packs_of<__nv_bfloat16>(from.data + offset, numbers);
  }
  load_packs_of<T>(from.data + offset, numbers);
}

template <bool Maybe16Bit, class T, int N>
ARGAND_LANE void store_packs(const Elements& to, int64_t offset, const T (&numbers)[N]) {
  if constexpr (Maybe16Bit) {
    if (to.part == f16) return store_packs_of<__half>(to.data + offset, numbers);
    if (to.part == bf16) return store_packs_of<__nv_bfloat16>(to.data + offset, numbers);
  }
  store_packs_of<T>(to.data + offset, numbers);
}

/// A Run holds one thread's elements of one operand.
template <class T, bool IsComplex, int Width>
struct Run {
  ARGAND_LANE std::conditional_t<IsComplex, Complex<T>, T> get(int i) const {
    if constexpr (IsComplex) {
      return {numbers[2 * i], numbers[2 * i + 1]};
    } else {
      return numbers[i];
    }
  }
  ARGAND_LANE void set(int i, T x) { numbers[i] = x; }
  ARGAND_LANE void set(int i, Complex<T> z) {
    numbers[2 * i] = z.re;
    numbers[2 * i + 1] = z.im;
  }

  T numbers[IsComplex ? 2 * Width : Width];
};

/// Holds the N booleans that go with a pack.
template <int N>
struct alignas(N) MaskPack {
  std::uint8_t flags[N];
};

template <class T, int N>
ARGAND_LANE void load_mask(std::byte* address, T (&numbers)[N]) {
  const MaskPack<N> pack = as<MaskPack<N>>(address);
#pragma unroll
  for (int i = 0; i < N; ++i) numbers[i] = pack.flags[i] != 0 ? 1 : 0;
}

template <class T, int N>
ARGAND_LANE void store_mask(std::byte* address, const T (&numbers)[N]) {
  MaskPack<N> pack;
#pragma unroll
  for (int i = 0; i < N; ++i) pack.flags[i] = numbers[i] != 0 ? 1 : 0;
  as<MaskPack<N>>(address) = pack;
}

}  // namespace argand::kernels::cuda
