#pragma once

#include <argand/kernels/rescale.hpp>

namespace argand::kernels::cuda {

void rescale_packs(const RescaleProblem& problem);
void update_scale(const LossScaleProblem& problem);

}  // namespace argand::kernels::cuda
