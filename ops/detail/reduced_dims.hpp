#pragma once

#include <argand/tensor/primitive.hpp>

#include <bit>

namespace argand::detail {

/// A set of dimensions, with one bit for each. As an option, it reads as a list.
struct DimSet {
  bool has(int64_t dim) const { return (bits >> dim & 1U) != 0; }

  unsigned bits = 0;
};

template <>
struct Codec<DimSet> {
  static Value encode(DimSet member) {
    std::vector<int64_t> dims;
    for (int dim = 0; dim < Shape::max_rank; ++dim) {
      if (member.has(dim)) dims.push_back(dim);
    }
    return dims;
  }
  static DimSet decode(const Value& value) {
    DimSet set;
    for (const int64_t dim : std::get<std::vector<int64_t>>(value)) {
      set.bits |= 1U << checked_dim("reduction", dim, Shape::max_rank);
    }
    return set;
  }
};

/// The dimensions that a reduction removes, and the shapes that follow from them.
struct ReducedDims {
  static ReducedDims all() { return {{(1U << Shape::max_rank) - 1}}; }

  /// Checks a user's list of dimensions of x. An empty list means all.
  static ReducedDims of(std::string_view op, const Tensor& x, const Dims& list, bool keepdim) {
    const int rank = std::max(view_of(op, x).rank(), 1);
    if (list.empty()) return {all().dims, keepdim};
    DimSet set;
    for (const int64_t dim : checked_dims(op, list, rank)) set.bits |= 1U << dim;
    return {set, keepdim};
  }

  ReducedDims keeping() const { return {dims, true}; }

  /// How many elements of the input go into one of the result.
  int64_t count(const Shape& input) const {
    int64_t total = 1;
    for (int dim = 0; dim < input.size(); ++dim) total *= dims.has(dim) ? input[dim] : 1;
    return total;
  }

  /// The input's shape with size 1 in the reduced dimensions.
  Shape kept(Shape input) const {
    for (int dim = 0; dim < input.size(); ++dim) {
      if (dims.has(dim)) input[dim] = 1;
    }
    return input;
  }

  /// A view of the result in the input's rank, as the kernels take it.
  View kept(const View& result, int rank) const {
    if (keepdim) return result;
    View view{result.data, result.dtype, result.device};
    for (int dim = 0, next = 0; dim < rank; ++dim) {
      view.shape.push_back(dims.has(dim) ? 1 : result.shape[next]);
      view.strides.push_back(dims.has(dim) ? 1 : result.strides[next++]);
    }
    return view;
  }

  /// The dimensions that remain keep the input's memory order.
  TensorSpec result(const View& input, DType dtype) const {
    if (keepdim) return {kept(input.shape), dtype, input.device, input.order()};
    TensorSpec spec{.dtype = dtype, .device = input.device};
    for (int dim = 0; dim < input.rank(); ++dim) {
      if (!dims.has(dim)) spec.shape.push_back(input.shape[dim]);
    }
    if (spec.shape.size() < 2) return spec;
    for (const int64_t dim : input.order()) {
      if (!dims.has(dim)) spec.order.push_back(dim - std::popcount(dims.bits & ((1U << dim) - 1)));
    }
    return spec;
  }

  DimSet dims;
  /// Whether they stay in the result, with size 1.
  bool keepdim = false;
};

}  // namespace argand::detail
