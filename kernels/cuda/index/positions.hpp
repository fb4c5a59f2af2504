#pragma once

#include <argand/kernels/positions.hpp>

namespace argand::kernels::cuda {

void write_positions(const PositionsProblem& problem);

}  // namespace argand::kernels::cuda
