#pragma once

#include <argand/kernels/recurrence.hpp>

namespace argand::kernels::cpu {

/// Solves a recurrence whose input is not empty.
void recur_fused(const RecurrenceProblem& problem);

}  // namespace argand::kernels::cpu
