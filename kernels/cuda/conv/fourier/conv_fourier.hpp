#pragma once

#include <argand/kernels/cuda/conv/fourier/tile_plan.hpp>

namespace argand::kernels::cuda {

/// Computes the problem by one of its `tile_plans`.
void run_tile_plan(const ConvProblem& problem, const TilePlan& plan);

}  // namespace argand::kernels::cuda
