#pragma once

#include <argand/kernels/linalg.hpp>

namespace argand::kernels {

/// Why a matrix could not be factorized, or its system solved.
enum class MatrixFault : std::uint8_t { singular, zero_on_diagonal, indefinite, no_convergence };

/// Throws the ValueError for the matrix at the flat position `index` of the batch. It names the caller's indices.
[[noreturn]] void fail_matrix(MatrixFault fault, const MatrixOrigin& origin, int64_t index);

/// Returns the fault that a system's matrix can have.
constexpr MatrixFault fault_of(MatrixForm form) {
  return form == MatrixForm::lower || form == MatrixForm::upper ? MatrixFault::zero_on_diagonal : MatrixFault::singular;
}

}  // namespace argand::kernels
