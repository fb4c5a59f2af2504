#pragma once

#include <argand/kernels/conv.hpp>
#include <argand/kernels/gemm.hpp>

// Three-multiplication products and Fourier transforms mix the real and the imaginary parts, and leave noise of the
// size of the larger in both. That matters where one part of a result is far smaller than the other, which takes two
// factors that are *lopsided*: nearly real, or nearly imaginary. All these are false unless the problem is checked.
namespace argand::kernels::cpu {

/// Whether one factor is lopsided throughout, and meets a lopsided channel or sample of the other.
bool has_lopsided_results(const ConvProblem& problem);

/// The same, but true at once if the second factor is lopsided. That spares a look at each row of the first, where a
/// fourth multiplication is all that is at stake.
bool may_have_lopsided_results(const ConvProblem& problem);
bool may_have_lopsided_results(const GemmProblem& problem);

}  // namespace argand::kernels::cpu
