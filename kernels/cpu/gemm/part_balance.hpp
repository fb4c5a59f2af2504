#pragma once

#include <argand/kernels/conv.hpp>
#include <argand/kernels/gemm.hpp>

// Gauss's 3M method and Fourier transforms mix the real and the imaginary parts, and leave noise of the size of the
// larger in both. That matters where one part of a result is far smaller than the other, which takes two factors that
// are *lopsided*: nearly real, or nearly imaginary. These tests all return false unless the problem asks for
// Accuracy::checked.
namespace argand::kernels::cpu {

/// Returns whether one factor is lopsided throughout, and meets a lopsided channel or sample of the other.
bool has_lopsided_results(const ConvProblem& problem);

/// These are cheaper and more cautious: they return true at once if the second factor is lopsided. That spares a look
/// at each row of the first, where a fourth multiplication is all that is at stake.
bool may_have_lopsided_results(const ConvProblem& problem);
bool may_have_lopsided_results(const GemmProblem& problem);

}  // namespace argand::kernels::cpu
