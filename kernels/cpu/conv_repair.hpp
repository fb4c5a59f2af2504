#pragma once

#include <argand/kernels/cpu/position_set.hpp>

// Direct sums for the positions that Fourier tiles could not serve.
namespace argand::kernels::cpu {

/// Computes these positions of the output, or of a computed input, again.
void repair_positions(const ConvProblem& problem, const PositionSet& positions);

/// Takes and returns the memory that `repair_positions` would, and changes nothing. A stream does this while it warms
/// up, so that its first loud sample finds that memory in the pool.
void rehearse_repair(const ConvProblem& problem);

/// Adds the terms of these positions of the output to a group's weight gradient.
void add_to_weight_gradient(const ConvProblem& problem, int64_t group, const PositionSet& positions);

}  // namespace argand::kernels::cpu
