#pragma once

#include <argand/core/accuracy.hpp>
#include <argand/core/view.hpp>

namespace argand::kernels {

using detail::View;

/// A batched matrix product (GEMM) computes c = a b + bias, for a [..., m, k], b [..., k, n] and c [..., m, n]. The
/// batch sizes are equal; a stride of 0 broadcasts.
///
/// Operands have any floating dtypes and strides. Products accumulate in the widened precision of the widest operand
/// and are rounded once. A real `c` takes the real part.
struct GemmProblem {
  View a{};
  View b{};
  View c{};
  /// The optional bias is [n]. It is real if `a` and `b` both are.
  View bias{};
  bool conjugate_a = false;
  bool conjugate_b = false;
  Accuracy accuracy = Accuracy::checked;
};

void gemm(const GemmProblem& problem);

}  // namespace argand::kernels
