#pragma once

#include <argand/ops/linalg/decompose.hpp>

namespace argand::detail::linalg {

/// What `lstsq` finds. Python's function returns all of it.
struct LeastSquaresFit {
  Tensor solution;
  /// How many singular values of each matrix were kept, as i64.
  Tensor rank;
  Tensor singular_values;
};

LeastSquaresFit fit_least_squares(const Tensor& a, const Tensor& b, const LstsqOptions& options);

}  // namespace argand::detail::linalg
