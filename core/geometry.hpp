#pragma once

#include <argand/core/shape.hpp>

#include <string_view>

// This is arithmetic on shapes and strides. Functions that take `op` check their arguments, and name it in errors.
namespace argand::detail {

/// Sizes stay below this, so that byte counts and sums of a few sizes cannot overflow.
inline constexpr int64_t max_elements = int64_t{1} << 56;

constexpr int64_t ceil_div(int64_t a, int64_t b) { return a / b + (a % b > 0 ? 1 : 0); }
constexpr int64_t floor_div(int64_t a, int64_t b) { return a / b - (a % b < 0 ? 1 : 0); }
constexpr int64_t round_up(int64_t a, int64_t multiple) { return ceil_div(a, multiple) * multiple; }

inline int64_t product(const Shape& shape) {
  int64_t count = 1;
  for (const int64_t size : shape) count *= size;
  return count;
}

Shape repeated(int count, int64_t value);
Shape inserted(const Shape& shape, int position, int64_t value);
Shape erased(const Shape& shape, int position);
Shape joined(const Shape& head, const Shape& tail);
/// Returns the entries from `first` up to, but not including, `last`.
Shape part(const Shape& shape, int first, int last);
Shape permuted(const Shape& shape, const Shape& order);

/// Returns the element count, after checking that the sizes are non-negative and that their product fits.
int64_t checked_count(std::string_view op, const Shape& shape);
int64_t checked_multiply(std::string_view op, int64_t a, int64_t b);
/// Maps a dimension that may count from the end into [0, rank).
int checked_dim(std::string_view op, int64_t dim, int rank);
/// Does the same for a list, which may not name a dimension twice.
Shape checked_dims(std::string_view op, const Dims& dims, int rank);
Shape broadcast_shapes(std::string_view op, const Shape& a, const Shape& b);
bool broadcasts_to(const Shape& from, const Shape& to);

// An order lists the dimensions from the outermost in memory to the innermost.
Shape row_major_order(int rank);
Shape channels_last_order(int rank);
/// Returns the order that the strides follow. Dimensions of size 1 or stride 0 keep their logical place.
Shape memory_order(const Shape& shape, const Shape& strides);
Shape dense_strides(const Shape& shape, const Shape& order);
bool is_dense(const Shape& shape, const Shape& strides, const Shape& order);

}  // namespace argand::detail
