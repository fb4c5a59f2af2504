#pragma once

#include <argand/kernels/conv.hpp>

namespace argand::kernels::cpu {

/// Computes a data or weight gradient by direct sums that skip the zeros of the output's gradient.
///
/// Returns false if it cannot serve the problem, if a sample of that gradient shows that it would take more than
/// `most_cycles`, or if an operand is not finite. The result is then unspecified.
bool run_sparse_gradient(const ConvProblem& problem, double most_cycles);

}  // namespace argand::kernels::cpu
