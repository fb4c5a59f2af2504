// A pivot also inherits the errors of earlier steps. So the zero pivot of a singular matrix often comes out too large
// for the rule of `least_pivot_epsilons`, while a wider margin would refuse sound matrices. Both back ends therefore
// compute a pivot that is in doubt again from the matrix, in extended precision.
//
// Pivot j is y^T P a x, where y and x end in a 1 at j and clear the rest of its row in L and of its column in U. That
// form is stationary in both vectors, so the errors that they take from the factors count only in second order. For a
// Cholesky factor, P is the identity and y the conjugate of x.
//
// The new value is judged by the same rule. A Cholesky pivot must also exceed as many epsilons of the sum of
// |x_i|^2 a_ii over i < j, which is how far the rounding of a semidefinite matrix's elements moves it. A matrix that
// fails this has an eigenvalue below those epsilons, once it is scaled to a unit diagonal.
#pragma once

#include <argand/kernels/linalg.hpp>

#include <limits>

namespace argand::kernels {

/// Only the first doubtful pivots are computed again. Each takes O(n^2) time, and there may be n of them.
inline constexpr int most_recomputed_pivots = 4;

template <class T>
inline constexpr T least_pivot_ratio = static_cast<T>(least_pivot_epsilons) * std::numeric_limits<T>::epsilon();

/// An LU pivot is in doubt up to this fraction of the subtracted products. Inherited errors grow with the order.
template <class T>
constexpr T doubtful_lu_ratio(int64_t order) {
  return static_cast<T>(order < 64 ? 64 * order : 4096) * std::numeric_limits<T>::epsilon();
}

/// Without row swaps, a pivot can inherit far more. Doubles have the digits to spare for a still wider margin.
template <class T>
constexpr T doubtful_cholesky_ratio(int64_t order) {
  return doubtful_lu_ratio<T>(order) * (sizeof(T) == sizeof(float) ? T(0x1p4) : T(0x1p20));
}

}  // namespace argand::kernels
