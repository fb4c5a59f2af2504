#pragma once

#include <argand/core/view.hpp>

namespace argand::kernels {

using detail::View;

/// Computes sum(|input - centre|^2) / divisor along the dimensions in which `output` has size 1, as a variance needs. A
/// result overflows only if its exact value does, even where a square or the sum is out of range.
struct DistanceProblem {
  /// The two operands have one shape, and any dtypes and strides.
  const View& input;
  const View& centre;
  /// The output is dense, has the same rank, and is f32 or f64. It is f64 if an operand is.
  const View& output;
  double divisor = 1;
};

void squared_distance(const DistanceProblem& problem);

}  // namespace argand::kernels
