// LU factorizations and solves on cuSOLVER and cuBLAS.
#include <argand/core/capture.hpp>
#include <argand/core/check.hpp>
#include <argand/kernels/copy.hpp>
#include <argand/kernels/cuda/linalg/linalg.hpp>
#include <argand/kernels/cuda/linalg/vendor_pieces.hpp>
#include <argand/kernels/cuda/runtime/capture.hpp>
#include <argand/kernels/cuda/runtime/workspace.hpp>
#include <argand/kernels/cuda/vendor/cublas_solvers.hpp>
#include <argand/kernels/cuda/vendor/cusolver.hpp>

#include <limits>

namespace argand::kernels::cuda::linalg {
namespace {

/// Whether matrices, or their right-hand sides, go to cuBLAS's batched routines. In a capture a single one does too,
/// since cuSOLVER cannot be captured.
bool suits_batched_solver(const PackedBatch& batch) {
  constexpr int most_columns = 65'535;
  return batch.rows < looped_order && batch.columns <= most_columns &&
         (batch.count > 1 || recording_on(batch.device) != nullptr);
}

void solve_with_factors(StagedBatch& factors, const int* pivots, const SolveProblem& problem, StagedBatch& b) {
  if (suits_batched_solver(b))
    return cublas::getrs_batched(factors.addressed(), pivots, problem.adjoint, b.addressed());
  refuse_capture_of(problem.origin, problem.a);
  cusolver::getrs(factors, pivots, problem.adjoint, b, DeviceInts(problem.a).data());
}

void solve_with_triangle(StagedBatch& a, const SolveProblem& problem, StagedBatch& b) {
  const cublas::Triangle triangle = {problem.form == MatrixForm::upper, problem.unit_diagonal, problem.adjoint};
  if (b.count > 1 && suits_batched_solver(b)) return cublas::trsm_batched(a.addressed(), triangle, b.addressed());
  cublas::trsm(a, triangle, b);
}

/// The problem's matrices start at the position `first` of its origin's batch.
void solve_piece(const SolveProblem& problem, int64_t first) {
  StagedBatch a(problem.a);
  StagedBatch b(problem.x);
  copy(problem.a, a.view());
  copy(problem.b, b.view());
  const auto check_factors = [&](const int* new_pivots) {
    if (!has_pivots_to_check(problem)) return;
    check_pivots({.matrices = problem.a, .factors = a, .pivots = new_pivots}, fault_of(problem.form), problem.origin,
                 first);
  };
  if (problem.form == MatrixForm::lower || problem.form == MatrixForm::upper) {
    solve_with_triangle(a, problem, b);
    check_factors(nullptr);
  } else {
    const DeviceInts pivots(problem.a, a.rows);
    if (problem.form == MatrixForm::general) {
      factorize_lu_in_place(a, pivots.data(), problem.origin);
      if (problem.factors) copy(a.view(), problem.factors);
      if (problem.pivots) copy(pivots.view(), problem.pivots);
    } else {
      copy(problem.pivots, pivots.view());
    }
    solve_with_factors(a, pivots.data(), problem, b);
    check_factors(problem.form == MatrixForm::general ? pivots.data() : nullptr);
  }
  copy(b.view(), problem.x);
}

}  // namespace

int64_t matrices_per_call(const MatrixOrigin& origin, std::initializer_list<const View*> operands) {
  int64_t largest = 1;
  for (const View* operand : operands) {
    if (!*operand) continue;
    largest = std::max(largest, operand->shape[1] * operand->shape[2]);
    if (largest > std::numeric_limits<int>::max()) {
      detail::fail(origin.op, "on a GPU, a matrix must have fewer than 2^31 elements, but one is [{}, {}]",
                   operand->shape[1], operand->shape[2]);
    }
  }
  // This many fill any card, and the Jacobi routines' workspace of thousands of elements for each still fits an int.
  constexpr int64_t most_matrices = 8192;
  return std::clamp<int64_t>(most_index / largest, 1, most_matrices);
}

View batch_part(const View& operand, int64_t first, int64_t count) {
  return operand ? operand.slice(0, first, std::min(count, operand.shape[0] - first)) : operand;
}

void refuse_capture_of(const MatrixOrigin& origin, const View& a) {
  if (recording_on(a.device) == nullptr) return;
  detail::refuse_capture(origin.op, a.device,
                         fmt::format("the call of cuSOLVER for a [{}, {}] matrix", a.shape[1], a.shape[2]));
}

void factorize_lu_in_place(StagedBatch& a, int* pivots, const MatrixOrigin& origin) {
  const bool batched = suits_batched_solver(a);
  if (!batched) refuse_capture_of(origin, a.view());
  // This only tells of a pivot that is exactly zero, which the factors show too.
  const DeviceInts info(a.view());
  // cuSOLVER can replace a NaN below the diagonal by 0, which would give finite results for another matrix.
  const Magnitudes magnitudes(a.view(), Entries::all);
  batched ? cublas::getrf_batched(a.addressed(), pivots, info.data()) : cusolver::getrf(a, pivots, info.data());
  copy_matrices({a.view(), a.view(), Entries::all, false, &magnitudes, Scaling::spread_nan});
}

void solve_with_vendor(const SolveProblem& problem) {
  const int64_t count = matrices_per_call(problem.origin, {&problem.a, &problem.x});
  for (int64_t first = 0; first < problem.a.shape[0]; first += count) {
    SolveProblem piece = problem;
    for (View* operand : {&piece.a, &piece.b, &piece.x, &piece.factors, &piece.pivots}) {
      *operand = batch_part(*operand, first, count);
    }
    solve_piece(piece, first);
  }
}

}  // namespace argand::kernels::cuda::linalg
