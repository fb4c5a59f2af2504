#include <argand/core/check.hpp>
#include <argand/kernels/linalg/matrix_fault.hpp>

namespace argand::kernels {
namespace {

std::string name_of_matrix(const Shape& batch, int64_t index) {
  if (batch.empty()) return "the matrix";
  Shape place = batch;
  for (int dim = batch.size() - 1; dim >= 0; --dim) {
    place[dim] = index % batch[dim];
    index /= batch[dim];
  }
  return fmt::format("the matrix at {} in the batch of shape {}", place, batch);
}

std::string_view complaint_about(MatrixFault fault) {
  switch (fault) {
    case MatrixFault::singular: return "is singular to working precision; regularize it, or use lstsq or pinv";
    case MatrixFault::zero_on_diagonal: return "is singular: it is triangular, with a zero on its diagonal";
    case MatrixFault::indefinite:
      return "is not positive definite to working precision; add a small multiple of the identity to it";
    default: return "could not be factorized, since the iteration did not converge; try double precision";
  }
}

}  // namespace

void fail_matrix(MatrixFault fault, const MatrixOrigin& origin, int64_t index) {
  detail::fail(origin.op, "{} {}", name_of_matrix(origin.batch, index), complaint_about(fault));
}

}  // namespace argand::kernels
