#include <argand/core/precision.hpp>
#include <argand/kernels/cpu/support/convert.hpp>

#include <algorithm>
#include <cstring>
#include <utility>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "argand/kernels/cpu/support/convert.cpp"
#include <hwy/foreach_target.h>

#include <hwy/highway.h>

#include <argand/kernels/cpu/simd/numbers-inl.hpp>
#include <argand/kernels/cpu/simd/shuffles-inl.hpp>

HWY_BEFORE_NAMESPACE();
namespace argand::kernels::cpu::HWY_NAMESPACE {
namespace {

/// Copies at least `Chunk` bytes a row, inline, since a call to memcpy costs more than a short row does.
template <int64_t Chunk>
void move_rows(Strided from, Strided to, int64_t bytes, int64_t rows) {
  const auto move_chunk = [](const std::byte* source, std::byte* target) HWY_ATTR {
#if HWY_ARCH_X86 && HWY_TARGET <= HWY_AVX2  // memcpy would use vectors of half this width
    const hwy::HWY_NAMESPACE::CappedTag<std::uint8_t, Chunk> tag;
    StoreU(LoadU(tag, reinterpret_cast<const std::uint8_t*>(source)), tag, reinterpret_cast<std::uint8_t*>(target));
#else
    std::memcpy(target, source, Chunk);
#endif
  };
  for (int64_t row = 0; row < rows; ++row) {
    const std::byte* source = from.data + row * from.row_step;
    std::byte* target = to.data + row * to.row_step;
    HWY_UNROLL(2)
    for (int64_t i = 0; i < bytes - Chunk; i += Chunk) move_chunk(source + i, target + i);
    move_chunk(source + bytes - Chunk, target + bytes - Chunk);
  }
}

template <int64_t Size>
void move_elements(Strided from, Strided to, int64_t count, int64_t rows) {
  for (int64_t row = 0; row < rows; ++row) {
    const std::byte* HWY_RESTRICT source = from.data + row * from.row_step;
    std::byte* HWY_RESTRICT target = to.data + row * to.row_step;
    // Constant steps let the compiler vectorise a broadcast and the read of one plane.
    if (from.step == 0 && to.step == Size) {
      for (int64_t i = 0; i < count; ++i) std::memcpy(target + i * Size, source, Size);
    } else if (from.step == 2 * Size && to.step == Size) {
      for (int64_t i = 0; i < count; ++i) std::memcpy(target + i * Size, source + 2 * i * Size, Size);
    } else {
      HWY_UNROLL(4)
      for (int64_t i = 0; i < count; ++i) std::memcpy(target + i * to.step, source + i * from.step, Size);
    }
  }
}

/// Transposes from adjacent rows to adjacent columns, in squares of vectors of T, which is only a size. Returns false,
/// having done nothing, if not one square fits.
template <class T>
bool transpose(Strided from, Strided to, int64_t count, int64_t rows) {
  constexpr int64_t width = Lanes<T>::width;
  // A strip is short enough that its cache lines last from one row of squares to the next.
  constexpr int64_t strip = 64;
  if (width == 1 || count < width || rows < width) return false;
  for (int64_t first = 0; first < count; first += strip) {
    for (int64_t next_row = 0; next_row < rows; next_row += width) {
      // The last square in each direction overlaps the one before it.
      const int64_t row = std::min(next_row, rows - width);
      for (int64_t next = first; next < std::min(first + strip, count); next += width) {
        const std::byte* source = from.at(row, std::min(next, count - width)).data;
        std::byte* target = to.at(row, std::min(next, count - width)).data;
        load_columns<T>([&](int i) { return reinterpret_cast<const T*>(source + i * from.step); },
                        [&](int j, Lanes<T> line)
                            HWY_ATTR { line.store(reinterpret_cast<T*>(target + j * to.row_step)); });
      }
    }
  }
  return true;
}

/// De-interleaves elements into `Rows` packed rows, or interleaves them. Constant steps let the compiler vectorise it.
template <int64_t Size, int64_t Rows>
void move_in_turns(Strided from, Strided to, int64_t count) {
  const std::byte* HWY_RESTRICT source = from.data;
  std::byte* HWY_RESTRICT target = to.data;
  const auto move_all = [&](auto source_step, auto source_row_step, auto target_step, auto target_row_step) HWY_ATTR {
    for (int64_t i = 0; i < count; ++i) {
      for (int64_t row = 0; row < Rows; ++row) {
        std::memcpy(target + i * target_step + row * target_row_step, source + i * source_step + row * source_row_step,
                    Size);
      }
    }
  };
  constexpr std::integral_constant<int64_t, Size> element;
  constexpr std::integral_constant<int64_t, Rows * Size> turn;
  to.step == Size ? move_all(turn, element, element, to.row_step) : move_all(element, from.row_step, turn, element);
}

/// Transposes where the rows are too few for a square. Returns false, having done nothing, for other layouts.
template <int64_t Size>
bool transpose_narrow(Strided from, Strided to, int64_t count, int64_t rows) {
  const auto in_turns = [rows](const Strided& side) { return side.row_step == Size && side.step == rows * Size; };
  if (!(in_turns(from) && to.step == Size) && !(in_turns(to) && from.step == Size)) return false;
  switch (rows) {
    case 2: move_in_turns<Size, 2>(from, to, count); return true;
    case 3: move_in_turns<Size, 3>(from, to, count); return true;
    case 4: move_in_turns<Size, 4>(from, to, count); return true;
    default: return false;
  }
}

/// Does what `convert` does, between equal dtypes.
void move(Strided from, Strided to, int64_t count, int64_t rows) {
  const int64_t size = element_size(to.dtype);
  if (const int64_t bytes = count * size; from.step == size && to.step == size && bytes >= 16) {
    if (bytes < 32) return move_rows<16>(from, to, bytes, rows);
    if (bytes < 2048) return move_rows<32>(from, to, bytes, rows);
    for (int64_t row = 0; row < rows; ++row) std::memcpy(to.at(row, 0).data, from.at(row, 0).data, bytes);
    return;
  }
  if (size == 4 || size == 8) {
    const auto squares = size == 4 ? transpose<float> : transpose<double>;
    if (from.row_step == size && to.step == size && squares(from, to, count, rows)) return;
    if (from.step == size && to.row_step == size && squares(from.transposed(), to.transposed(), rows, count)) return;
  }
  if (count < 8 && rows > count) {
    from = from.transposed();
    to = to.transposed();
    std::swap(count, rows);
  }
  if (size == 4 && transpose_narrow<4>(from, to, count, rows)) return;
  switch (size) {
    case 1: return move_elements<1>(from, to, count, rows);
    case 2: return move_elements<2>(from, to, count, rows);
    case 4: return move_elements<4>(from, to, count, rows);
    case 8: return move_elements<8>(from, to, count, rows);
    default: return move_elements<16>(from, to, count, rows);
  }
}

template <class Bits>
void add_zero_imaginary_parts(const std::byte* HWY_RESTRICT from, std::byte* HWY_RESTRICT to, int64_t count) {
  for (int64_t i = 0; i < count; ++i) {
    reinterpret_cast<Bits*>(to)[2 * i] = reinterpret_cast<const Bits*>(from)[i];
    reinterpret_cast<Bits*>(to)[2 * i + 1] = 0;
  }
}

constexpr int64_t chunk = 256;

/// Converts at most a chunk of one row through packed buffers.
void convert_chunk(Strided from, Strided to, int64_t count) {
  alignas(64) std::byte gathered[chunk * 16];
  alignas(64) std::byte converted[chunk * 16];
  std::byte* current = from.data;
  if (from.step != element_size(from.dtype)) {
    move(from, packed(gathered, from.dtype), count, 1);
    current = gathered;
  }
  if (real_dtype(from.dtype) != real_dtype(to.dtype)) {
    number_converter(real_dtype(from.dtype), real_dtype(to.dtype))(current, converted,
                                                                   count * detail::parts(from.dtype));
    current = converted;
  }
  if (is_complex(to.dtype) && !is_complex(from.dtype)) {
    std::byte* spare = current == gathered ? converted : gathered;
    switch (element_size(to.dtype)) {
      case 4: add_zero_imaginary_parts<std::uint16_t>(current, spare, count); break;
      case 8: add_zero_imaginary_parts<std::uint32_t>(current, spare, count); break;
      default: add_zero_imaginary_parts<std::uint64_t>(current, spare, count);
    }
    current = spare;
  }
  move(packed(current, to.dtype), to, count, 1);
}

void convert_rows(const Strided& source, const Strided& target, int64_t count, int64_t rows) {
  Strided from = source;
  Strided to = target;
  if (!is_complex(to.dtype)) from.dtype = real_dtype(from.dtype);
  const auto both_packed = [&](int64_t from_step, int64_t to_step) {
    return from_step == element_size(from.dtype) && to_step == element_size(to.dtype);
  };
  if (count == 1 || (rows > 1 && both_packed(from.row_step, to.row_step))) {
    from = from.transposed();
    to = to.transposed();
    std::swap(count, rows);
  }
  if (from.row_step == count * from.step && to.row_step == count * to.step) count *= std::exchange(rows, 1);
  if (from.dtype == to.dtype) return move(from, to, count, rows);

  if (is_complex(from.dtype) == is_complex(to.dtype) && both_packed(from.step, to.step)) {
    const NumberConverter converter = number_converter(real_dtype(from.dtype), real_dtype(to.dtype));
    const int64_t numbers = count * detail::parts(to.dtype);
    for (int64_t row = 0; row < rows; ++row) converter(from.at(row, 0).data, to.at(row, 0).data, numbers);
    return;
  }
  for (int64_t row = 0; row < rows; ++row) {
    for (int64_t i = 0; i < count; i += chunk)
      convert_chunk(from.at(row, i), to.at(row, i), std::min(chunk, count - i));
  }
}

}  // namespace
}  // namespace argand::kernels::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace argand::kernels::cpu {

HWY_EXPORT(convert_rows);

void convert(const Strided& from, const Strided& to, int64_t count, int64_t rows) {
  if (count > 0 && rows > 0) HWY_DYNAMIC_DISPATCH(convert_rows)(from, to, count, rows);
}

void set_to_zero(const Strided& to, int64_t count, int64_t rows) {
  alignas(16) std::byte zero[16] = {};
  if (to.row_step == element_size(to.dtype)) return convert({zero, to.dtype, 0, 0}, to.transposed(), rows, count);
  convert({zero, to.dtype, 0, 0}, to, count, rows);
}

}  // namespace argand::kernels::cpu
#endif
