#pragma once

#include <argand/core/view.hpp>

namespace argand::kernels {

using detail::View;

/// Computes the softmax of each line along `dim`, or its logarithm, or the gradient of either.
///
/// All views are real, and have one shape and any strides. They are all f64, or none is. A line with NaN or infinity
/// becomes NaN as a whole. In the gradient, a product with 0 is 0, whatever the other factor.
struct SoftmaxProblem {
  int dim = 0;
  bool logarithm = false;
  /// Whether the softmax of a line that is all minus infinity is zeros rather than NaN.
  bool allows_hidden_lines = false;
  /// The gradient takes the unrounded result of the forward pass as its input.
  View input{};
  /// An optional mask of 32 bits or more is added to the input. Minus infinity in either wins over infinity and NaN.
  View mask{};
  /// If this is present, `output` receives the gradient.
  View cotangent{};
  View output{};
  /// If this is present, it receives the result in 32 bits, beside an `output` of 16.
  View unrounded{};

  const View& second_input() const { return cotangent ? cotangent : mask; }
};

void softmax(const SoftmaxProblem& problem);

}  // namespace argand::kernels
