#pragma once

#include <argand/kernels/recurrence.hpp>

namespace argand::kernels {

/// Solves a recurrence on any device with other kernels: one large product for the input, and then a product and a cell
/// for each step.
void recur_in_steps(const RecurrenceProblem& problem);

}  // namespace argand::kernels
