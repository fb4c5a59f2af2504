#pragma once

#include <argand/tensor/node.hpp>
#include <argand/tensor/slice.hpp>

namespace argand::detail {

/// Whether the tensor alone covers its memory, so that it can be changed or kept.
bool is_disposable(const Tensor& tensor);

/// Adds up the shares of one tensor's gradient, in 32 bits or more. While the backward pass is being recorded, it does
/// so with primitives. Otherwise it reuses memory wherever it can.
class GradientSum {
 public:
  /// A share may still have the dimensions that the tensor was broadcast along.
  void add(std::string_view op, const Edge& target, Tensor share);
  /// `share` is the gradient of that slice of the tensor. The cost is in proportion to the slice.
  void add(std::string_view op, const Edge& target, const Slice& slice, const Tensor& share);
  /// Undefined if there were no shares. The dtype may be wider than the tensor's, or real for a complex one.
  Tensor take(const View& layout);

 private:
  Tensor total_;
  int64_t count_ = 0;
  /// A recorded pass keeps its shares, and adds them all at the end. One without a slice is of the whole tensor.
  std::vector<Tensor> shares_;
  std::vector<std::optional<Slice>> slices_;
};

}  // namespace argand::detail
