#pragma once

#include <argand/tensor/primitive.hpp>

namespace argand::detail {

/// The primitive behind `slice`, `select` and `split`: `length` entries of a dimension, `step` apart. It has no
/// `gradient`, which would have the size of the whole input and make a loop over slices quadratic. The backward pass
/// adds its cotangent into place instead.
struct Slice {
  static constexpr std::string_view name = "slice";
  int dim = 0;
  int64_t start = 0;
  int64_t length = 0;
  int64_t step = 1;
  /// Whether the result lacks the dimension, whose length is then 1.
  bool drops_dim = false;
  Fields fields() {
    return {{"dim", dim}, {"start", start}, {"length", length}, {"step", step}, {"drops_dim", drops_dim}};
  }

  View of(const View& whole) const {
    return drops_dim ? whole.select(dim, start) : whole.slice(dim, start, length, step);
  }
  View view(const Inputs& in) const;
};

}  // namespace argand::detail
