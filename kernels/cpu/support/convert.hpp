#pragma once

#include <argand/core/dtype.hpp>

#include <cstddef>

namespace argand::kernels::cpu {

/// Buffers that vector kernels work on hold a multiple of this many elements, whatever the instruction set.
inline constexpr int64_t widest_vector = 16;

/// Describes rows of evenly spaced elements. Steps are in bytes.
struct Strided {
  std::byte* data;
  DType dtype;
  int64_t step;
  int64_t row_step = 0;

  Strided at(int64_t row, int64_t column) const {
    return {data + row * row_step + column * step, dtype, step, row_step};
  }
  Strided transposed() const { return {data, dtype, row_step, step}; }
};

/// Describes adjacent elements, in rows that start `row_length` elements apart.
inline Strided packed(void* data, DType dtype, int64_t row_length = 0) {
  return {static_cast<std::byte*>(data), dtype, element_size(dtype), row_length * element_size(dtype)};
}

/// Copies `rows` rows of `count` elements, converting as CopyProblem says. All widening and narrowing happens here.
void convert(const Strided& from, const Strided& to, int64_t count, int64_t rows = 1);

void set_to_zero(const Strided& to, int64_t count, int64_t rows = 1);

}  // namespace argand::kernels::cpu
