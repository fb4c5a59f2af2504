#pragma once

#include <argand/tests/conformance/array.hpp>

#include <algorithm>

namespace argand::conformance {

/// The flat positions of the elements that one result is reduced from, in row-major order.
using Line = std::vector<int64_t>;

/// Groups an array's elements by their indices outside `dims`; no dimensions means all.
struct Lines {
  Lines(const Array& x, const Index& dims, bool keepdim) {
    Index kept = x.shape;
    for (int dim = 0; dim < x.rank(); ++dim) {
      const bool reduced = dims.empty() || std::ranges::count(dims, dim) + std::ranges::count(dims, dim - x.rank()) > 0;
      if (reduced) kept[dim] = 1;
      if (!reduced || keepdim) shape.push_back(kept[dim]);
    }
    const Array results(kept);
    lines.resize(results.values.size());
    int64_t flat = 0;
    for_each_index(x.shape, [&](const Index& index) { lines[results.position(index)].push_back(flat++); });
  }

  Array reduce(const std::function<Number(const Line&)>& reducer) const {
    Array result(shape);
    std::ranges::transform(lines, result.values.begin(), reducer);
    return result;
  }

  Index shape;
  std::vector<Line> lines;
};

/// Adds in extended precision, so that the reference's own error stays below that of a double-precision kernel.
inline Number sum_over(const Line& line, const std::function<Number(int64_t)>& term) {
  std::complex<long double> sum;
  for (const int64_t flat : line) sum += term(flat);
  return Number(sum);
}

inline Array log_softmax_of(const Array& x, int64_t dim) {
  Array result(x.shape);
  for (const Line& line : Lines(x, {dim}, true).lines) {
    const double total = sum_over(line, [&](int64_t i) { return std::exp(x.values[i].real()); }).real();
    for (const int64_t i : line) result.values[i] = x.values[i] - std::log(total);
  }
  return result;
}

}  // namespace argand::conformance
