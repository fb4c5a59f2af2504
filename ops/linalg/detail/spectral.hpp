#pragma once

#include <argand/ops/linalg/decompose.hpp>
#include <argand/ops/linalg/detail/operands.hpp>

// The eigendecomposition and the singular value decomposition of matrices of 32 bits or more. The vectors have the
// phases that the kernel happens to give, so the gradients hold only for a loss that does not depend on those.
namespace argand::detail::linalg {

/// Reads the lower triangle.
EighResult hermitian_spectrum(std::string_view op, const Tensor& a);
SVDResult singular_spectrum(std::string_view op, const Tensor& a, bool full_matrices);

}  // namespace argand::detail::linalg
