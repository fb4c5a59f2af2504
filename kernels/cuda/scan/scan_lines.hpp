#pragma once

#include <argand/kernels/cuda/support/axes.hpp>
#include <argand/kernels/scan.hpp>

namespace argand::kernels::cuda {

/// The lines of a scan, in the order of the leading operand's memory.
struct ScanLines {
  static constexpr int operands = 4;

  /// Views may be absent. Real coefficients do not mix the parts of a complex signal, so `by_parts` makes each part a
  /// real line.
  ScanLines(const ScanProblem& problem, const std::array<const View*, operands>& views, bool by_parts);

  Axes axes;
  /// How many lines lie between two steps of that operand.
  int64_t adjacent;
};

void first_order_segments(const ScanProblem& problem);
void direct_form_segments(const ScanProblem& problem);

}  // namespace argand::kernels::cuda
