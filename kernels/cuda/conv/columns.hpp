#pragma once

#include <argand/kernels/conv.hpp>

// The *columns* of a convolution are its im2col matrix, which holds the input under each window. They are dense [output
// positions, groups, taps, channels of a group], in the input's domain, and at least as precise as the input and the
// bias.
namespace argand::kernels::cuda {

/// Fills the columns from the input, conjugated if the problem says so.
void im2col(const ConvProblem& problem, const View& columns);

/// Computes the transpose of im2col: each element of the input becomes the sum of its places in the columns, plus the
/// bias or, with `accumulate`, its present value. No two threads add to one element, so results repeat.
void col2im(const ConvProblem& problem, const View& columns, bool accumulate);

}  // namespace argand::kernels::cuda
