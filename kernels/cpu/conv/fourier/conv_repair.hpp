#pragma once

#include <argand/kernels/cpu/conv/fourier/position_set.hpp>

// These functions compute, by direct sums, the positions at which overlap-save was not accurate enough.
namespace argand::kernels::cpu {

/// Computes these positions of the output, or of a computed input, again.
void repair_positions(const ConvProblem& problem, const PositionSet& positions);

/// Allocates and frees the memory that `repair_positions` would, and changes nothing. A stream does this while it warms
/// up, so that its first loud sample finds that memory in the pool.
void warm_up_repair(const ConvProblem& problem);

/// Adds the terms of these positions of the output to a group's weight gradient.
void add_to_weight_gradient(const ConvProblem& problem, int64_t group, const PositionSet& positions);

}  // namespace argand::kernels::cpu
