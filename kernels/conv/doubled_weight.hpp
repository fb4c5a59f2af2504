#pragma once

#include <argand/kernels/block_copy.hpp>
#include <argand/kernels/conv.hpp>

// A channels-last complex tensor is a real one with twice the channels, and multiplying by a + ib is multiplying by
// the block [[a, -b], [b, a]]. So one real convolution with a doubled weight does a complex one. Where the input or
// the output is real, the block keeps only its first column or row.
namespace argand::kernels {

/// [O * output parts, C / groups * input parts, d, h, w].
Shape doubled_weight_shape(const ConvProblem& problem);

/// The copy that fills the real `doubled` from a weight that the problem reads.
BlockCopy weight_doubling(const ConvProblem& problem, const View& doubled);

/// The copy that folds the real gradient `doubled` into the weight that the problem computes.
BlockCopy gradient_folding(const ConvProblem& problem, const View& doubled);

}  // namespace argand::kernels
