#pragma once

#include <argand/core/accuracy.hpp>
#include <argand/core/view.hpp>

namespace argand::kernels {

using detail::View;

/// c = a b + bias, for a [..., m, k], b [..., k, n] and c [..., m, n] with equal batch sizes (stride 0 to broadcast).
///
/// Operands have any floating dtypes and strides. Products accumulate in the widened precision of the widest operand
/// and round once; a real `c` takes the real part.
struct GemmProblem {
  View a{};
  View b{};
  View c{};
  /// Optional, [n]; real if `a` and `b` both are.
  View bias{};
  bool conjugate_a = false;
  bool conjugate_b = false;
  Accuracy accuracy = Accuracy::checked;
};

void gemm(const GemmProblem& problem);

}  // namespace argand::kernels
