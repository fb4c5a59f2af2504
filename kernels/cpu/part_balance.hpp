#pragma once

#include <argand/core/view.hpp>

// Three-multiplication products and Fourier transforms mix the real and the imaginary parts, and leave noise of the
// size of the larger in both. That matters where one part of a result is far smaller than the other, which takes two
// factors that are *lopsided*: nearly real, or nearly imaginary.
namespace argand::kernels::cpu {

/// Whether a product of `a` and `b` can have results that are lopsided because one factor is so throughout. Each index
/// of `a_dim` or `b_dim` has results of its own.
bool has_lopsided_results(const detail::View& a, int a_dim, const detail::View& b, int b_dim);

/// The same, but true at once if `b` is lopsided. That spares a look at each row of `a`, where little is to be gained.
bool may_have_lopsided_results(const detail::View& a, const detail::View& b, int b_dim);

}  // namespace argand::kernels::cpu
