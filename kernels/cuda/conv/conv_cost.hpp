#pragma once

#include <argand/kernels/cuda/conv/fourier/tile_plan.hpp>

#include <optional>

// The cost of each implementation of convolution: its launches, bytes and operations times the prices in
// conv_prices.hpp. A cost depends on the problem and the card alone, so runs repeat.
namespace argand::kernels::cuda {

double im2col_seconds(const ConvProblem& problem);
double depthwise_seconds(const ConvProblem& problem);
double cudnn_seconds(const ConvProblem& problem);
double doubled_seconds(const ConvProblem& problem);

struct PricedTilePlan {
  TilePlan plan;
  double seconds;
};

/// The cheapest of the problem's `tile_plans`, if it costs at most `most_seconds`. The cost includes the weight's
/// transform even if that is kept, since another plan would give other bits.
std::optional<PricedTilePlan> cheapest_tile_plan(const ConvProblem& problem, double most_seconds);

}  // namespace argand::kernels::cuda
