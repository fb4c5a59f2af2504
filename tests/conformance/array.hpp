#pragma once

#include <complex>
#include <cstdint>
#include <functional>
#include <numeric>
#include <vector>

// What the references compute on. Nothing here comes from the library.
namespace argand::conformance {

using std::int64_t;
using Number = std::complex<double>;
using Index = std::vector<int64_t>;

inline int64_t count_of(const Index& shape) {
  return std::accumulate(shape.begin(), shape.end(), int64_t{1}, std::multiplies());
}

/// Calls `visit(index)` for every index of the shape, in row-major order.
inline void for_each_index(const Index& shape, const std::function<void(const Index&)>& visit) {
  Index index(shape.size());
  for (int64_t left = count_of(shape); left > 0; --left) {
    visit(index);
    for (std::size_t dim = shape.size(); dim-- > 0;) {
      if (++index[dim] < shape[dim]) break;
      index[dim] = 0;
    }
  }
}

/// Row-major complex doubles.
struct Array {
  Array() = default;
  explicit Array(Index sizes) : shape(std::move(sizes)), values(count_of(shape)) {}

  static Array generate(const Index& shape, const std::function<Number(const Index&)>& element) {
    Array result(shape);
    auto next = result.values.begin();
    for_each_index(shape, [&](const Index& index) { *next++ = element(index); });
    return result;
  }

  int rank() const { return static_cast<int>(shape.size()); }

  /// Broadcasts: the index may be longer, and is ignored along sizes of 1.
  int64_t position(const Index& index) const {
    int64_t flat = 0;
    for (std::size_t dim = 0; dim < shape.size(); ++dim) {
      flat = flat * shape[dim] + (shape[dim] == 1 ? 0 : index[index.size() - shape.size() + dim]);
    }
    return flat;
  }
  Number operator()(const Index& index) const { return values[position(index)]; }

  /// What an element is ordered by. It does not move when the values are nudged for a finite difference, so that
  /// ties stay ties.
  double key(int64_t flat) const { return keys[flat]; }

  Index shape;
  std::vector<Number> values;
  std::vector<double> keys;
  bool is_complex = false;
};

using Arrays = std::vector<Array>;

inline Index broadcast(const std::vector<Index>& shapes) {
  Index result;
  for (const Index& shape : shapes) {
    if (shape.size() > result.size()) result.insert(result.begin(), shape.size() - result.size(), 1);
    for (std::size_t dim = 0; dim < shape.size(); ++dim) {
      if (shape[dim] != 1) result[result.size() - shape.size() + dim] = shape[dim];
    }
  }
  return result;
}

}  // namespace argand::conformance
