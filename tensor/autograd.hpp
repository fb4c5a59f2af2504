#pragma once

#include <argand/tensor/tensor.hpp>

#include <cstddef>
#include <functional>
#include <string_view>
#include <vector>

namespace argand {

namespace detail {
struct Node;
}

/// Whether this thread records operations for `backward`.
bool is_grad_enabled();

/// While it lives, this thread records nothing.
class [[nodiscard]] NoGrad {
 public:
  NoGrad();
  NoGrad(const NoGrad&) = delete;
  NoGrad& operator=(const NoGrad&) = delete;
  ~NoGrad();

 private:
  bool was_enabled_;
};

/// What an operation's gradient function is given.
class Backward {
 public:
  /// The gradient of the operation's result, in the result's shape and dtype.
  const Tensor& grad() const { return grad_; }
  /// Throws GradientError if the tensor has been overwritten since it was saved.
  const Tensor& saved(std::size_t index) const;
  /// Whether this input's gradient is wanted.
  bool needs(std::size_t input) const;

 private:
  friend struct detail::Node;
  Backward(const detail::Node& node, const Tensor& grad) : node_(node), grad_(grad) {}

  const detail::Node& node_;
  const Tensor& grad_;
};

/// One for each input; an undefined tensor stands for zero. Each is summed over the dimensions that its input was
/// broadcast along, and converted to the input's dtype. A real input takes the real part.
using Gradients = std::vector<Tensor>;

/// Defines an operation: returns `result` as the outcome of `inputs`, replacing any history it has.
/// Tensors that `gradient` needs belong in `saved` rather than in its captures, so that overwriting is noticed.
Tensor record_op(std::string_view name, Tensor result, const std::vector<Tensor>& inputs,
                 const std::vector<Tensor>& saved, std::function<Gradients(const Backward&)> gradient);

namespace detail {

/// Lets an operation skip the cost of preparing for `record_op`.
template <class... Tensors>
bool needs_record(const Tensors&... inputs) {
  return (inputs.requires_grad() || ...) && is_grad_enabled();
}

}  // namespace detail
}  // namespace argand
