// These types present the operands of convolution and pooling, [N, C, D, H, W], to kernels. An `Index` has 32 bits
// where a problem allows it, since a GPU takes several instructions and two registers for anything in 64.
#pragma once

#include <argand/kernels/cuda/runtime/launch.cuh>
#include <argand/kernels/cuda/runtime/workspace.hpp>
#include <argand/kernels/cuda/support/words.cuh>

namespace argand::kernels::cuda {

/// Holds a positive number with its reciprocal, which makes the division of a non-negative `Index` a multiplication.
template <class Index>
struct Divisor {
  using Unsigned = std::make_unsigned_t<Index>;
  static constexpr int bits = 8 * sizeof(Index);

  Divisor() = default;
  explicit Divisor(int64_t by) : Divisor(Divider(by)) {}
  explicit Divisor(const Divider& by)
      : value(static_cast<Index>(by.divisor)),
        multiplier(static_cast<Unsigned>((by.multiplier - 1) >> (64 - bits)) + 1),
        shift(by.shift) {}

  constexpr operator Index() const { return value; }
  friend ARGAND_LANE Index operator/(Index dividend, const Divisor& by) {
    const auto n = static_cast<Unsigned>(dividend);
    if constexpr (bits == 32) {
      return static_cast<Index>((__umulhi(n, by.multiplier) + n) >> by.shift);
    } else {
      return static_cast<Index>((__umul64hi(n, by.multiplier) + n) >> by.shift);
    }
  }

  Index value;
  Unsigned multiplier;
  int shift;
};

/// Returns the remainder, and leaves the quotient in `index`.
template <class Index>
ARGAND_LANE Index peel(Index& index, const Divisor<Index>& by) {
  const Index dividend = index;
  index = dividend / by;
  return dividend - index * by;
}

/// Returns whether 0 <= position < size, in one comparison.
template <class Index>
ARGAND_LANE bool is_within(Index position, Index size) {
  return static_cast<std::make_unsigned_t<Index>>(position) < static_cast<std::make_unsigned_t<Index>>(size);
}

template <class Index>
struct Site {
  Index sample, channel;
  Index at[3];
};

template <class Index>
struct Field : Elements {
  Field() = default;
  explicit Field(const View& view) : Elements(view) {
    for (int dim = 0; dim < view.rank(); ++dim) {
      strides[dim] = view.shape[dim] > 1 ? static_cast<Index>(view.strides[dim]) : 0;
    }
  }

  ARGAND_LANE Index offset(Index sample, Index channel, Index d = 0, Index h = 0, Index w = 0) const {
    return sample * strides[0] + channel * strides[1] + d * strides[2] + h * strides[3] + w * strides[4];
  }
  ARGAND_LANE Index offset(const Site<Index>& site) const {
    return offset(site.sample, site.channel, site.at[0], site.at[1], site.at[2]);
  }
  ARGAND_LANE int64_t in_bytes(Index elements) const {
    return int64_t{elements} * (complex ? 2 * part_bytes : part_bytes);
  }

  /// The strides count elements.
  Index strides[5]{};
};

/// Numbers the elements of a shape, with the channels or the last axis innermost.
template <class Index>
struct Sites {
  Sites() = default;
  Sites(const Shape& shape, bool channels_innermost)
      : count(static_cast<Index>(detail::product(shape))),
        channels(shape[1]),
        axes{Divisor<Index>(shape[2]), Divisor<Index>(shape[3]), Divisor<Index>(shape[4])},
        channels_last(channels_innermost) {}

  ARGAND_LANE Site<Index> operator[](Index index) const {
    Site<Index> site{};
    if (channels_last) site.channel = peel(index, channels);
#pragma unroll
    for (int axis = 2; axis >= 0; --axis) site.at[axis] = peel(index, axes[axis]);
    if (!channels_last) site.channel = peel(index, channels);
    site.sample = index;
    return site;
  }

  Index count = 0;
  Divisor<Index> channels{};
  Divisor<Index> axes[3]{};
  bool channels_last = false;
};

/// A Bias has one value for each channel, or none.
struct Bias : Elements {
  Bias() = default;
  explicit Bias(const View& view) : Elements(view), stride(view ? view.strides[0] * element_size(view.dtype) : 0) {}

  template <class Z>
  ARGAND_LANE Z of(int64_t channel) const {
    return data != nullptr ? loaded<Z>(*this, channel * stride) : Z{};
  }

  int64_t stride = 0;
};

/// Accesses operands that pass `is_compact`, with 32-bit offsets and a dtype that the kernel is compiled for.
template <class Stored, bool IsComplex>
struct Compact {
  using Index = std::int32_t;
  using T = std::conditional_t<std::is_same_v<Stored, double>, double, float>;
  using Z = std::conditional_t<IsComplex, Complex<T>, T>;
  static constexpr int bytes = sizeof(Stored) * (IsComplex ? 2 : 1);
  /// Whether two elements fit in a word.
  static constexpr bool has_pairs = 2 * bytes <= pack_bytes;

  static ARGAND_LANE std::byte* address(const Field<Index>& field, Index offset) {
    return field.data + int64_t{offset} * bytes;
  }
  template <int N>
  static ARGAND_LANE Run<T, IsComplex, N> load_run(std::byte* from) {
    Run<T, IsComplex, N> run;
    load_word_of<Stored>(from, run.numbers);
    return run;
  }
  static ARGAND_LANE Z load(std::byte* from) { return load_run<1>(from).get(0); }
  static ARGAND_LANE Z load(const Field<Index>& field, Index offset) { return load(address(field, offset)); }
  static ARGAND_LANE void store(std::byte* to, Z z) {
    Run<T, IsComplex, 1> run;
    run.set(0, z);
    store_word_of<Stored>(to, run.numbers);
  }
  static ARGAND_LANE void store(const Field<Index>& field, Index offset, Z z) { store(address(field, offset), z); }
};

/// Accesses all other operands, which are rare, with 64-bit offsets, in any dtype, and a part at a time.
template <class Number, bool IsComplex>
struct General {
  using Index = int64_t;
  using T = Number;
  using Z = std::conditional_t<IsComplex, Complex<T>, T>;
  static constexpr bool has_pairs = false;

  static ARGAND_LANE Z load(const Field<Index>& field, Index offset) {
    return loaded<Z>(field, field.in_bytes(offset));
  }
  static ARGAND_LANE void store(const Field<Index>& field, Index offset, Z z) {
    cuda::store(field, field.in_bytes(offset), z);
  }
};

/// Returns whether a view's count and offsets fit a 32-bit `Index`.
inline bool is_small(const View& view) {
  const detail::Extent extent(view);
  return std::max<int64_t>(view.count(), (extent.end - extent.begin) / element_size(view.dtype)) <= most_index;
}

inline bool has_aligned_elements(const View& view) { return view.is_aligned(element_size(view.dtype)); }
inline bool is_compact(const View& view) { return has_aligned_elements(view) && is_small(view); }

inline bool has_channels_innermost(const View& view) {
  const auto is_outside = [&](int dim) {
    return view.shape[dim] == 1 || view.strides[dim] == 0 || std::abs(view.strides[dim]) >= std::abs(view.strides[1]);
  };
  return is_outside(2) && is_outside(3) && is_outside(4);
}

/// Returns whether a kernel whose neighbouring threads take neighbouring channels should use a view as it is. With few
/// channels, a warp reaches along the positions too.
inline bool suits_channel_threads(const View& view, DType dtype) {
  constexpr int64_t few_channels = 8;
  return view.dtype == dtype && has_aligned_elements(view) &&
         (view.shape[1] < few_channels || has_channels_innermost(view));
}

/// Calls `use(Stored())` with the type that holds the parts of a floating dtype.
template <class Use>
void with_stored_type(DType dtype, const Use& use) {
  switch (real_dtype(dtype)) {
    case f16: return use(__half());
    case bf16: return use(__nv_bfloat16());
    case f32: return use(0.0F);
    default: return use(0.0);
  }
}

/// Calls `use` with a value of the `Compact` type for a floating dtype.
template <class Use>
void with_compact_access(DType dtype, const Use& use) {
  with_stored_type(dtype, [&](auto number) {
    using Stored = decltype(number);
    is_complex(dtype) ? use(Compact<Stored, true>()) : use(Compact<Stored, false>());
  });
}

template <class Use>
void with_general_access(DType dtype, const Use& use) {
  if (real_dtype(dtype) == f64) return is_complex(dtype) ? use(General<double, true>()) : use(General<double, false>());
  is_complex(dtype) ? use(General<float, true>()) : use(General<float, false>());
}

}  // namespace argand::kernels::cuda
