// Factorizations on cuSOLVER and cuBLAS. Below, a problem's matrices start at the position `first` of its origin's
// batch.
#include <argand/kernels/copy.hpp>
#include <argand/kernels/cuda/linalg/linalg.hpp>
#include <argand/kernels/cuda/linalg/vendor_pieces.hpp>
#include <argand/kernels/cuda/runtime/capture.hpp>
#include <argand/kernels/cuda/runtime/streams.hpp>
#include <argand/kernels/cuda/vendor/cublas_solvers.hpp>
#include <argand/kernels/cuda/vendor/cusolver.hpp>

namespace argand::kernels::cuda::linalg {
namespace {

FactorProblem piece_of(FactorProblem problem, int64_t first, int64_t count) {
  for (View* operand : {&problem.a, &problem.left, &problem.right, &problem.values, &problem.pivots}) {
    *operand = batch_part(*operand, first, count);
  }
  return problem;
}

void lu_piece(const FactorProblem& problem) {
  StagedBatch a(problem.a);
  copy(problem.a, a.view());
  factorize_lu_in_place(a, reinterpret_cast<int*>(problem.pivots.data), problem.origin);
  copy(a.view(), problem.left);
}

void cholesky_piece(const FactorProblem& problem, int64_t first) {
  refuse_capture_of(problem.origin, problem.a);
  StagedBatch a(problem.a);
  copy_matrices({problem.a, a.view(), Entries::hermitian});
  const DeviceInts info(problem.a);
  const bool batched = a.count > 1 && a.rows < looped_order;
  batched ? cusolver::potrf_batched(a.addressed(), info.data()) : cusolver::potrf(a, info.data());
  copy_matrices({a.view(), problem.left, Entries::lower});
  check_pivots({.matrices = problem.a, .factors = a, .info = info.data()}, MatrixFault::indefinite, problem.origin,
               first);
}

/// Whether cuBLAS's batched QR takes the matrices. It needs more of them to pay as they grow, but can be captured.
bool suits_batched_qr(const View& a) {
  constexpr int64_t most_side = 256;
  const int64_t side = std::max(a.shape[1], a.shape[2]);
  return side <= most_side && (a.shape[0] >= std::max<int64_t>(2, side / 16) || recording_on(a.device) != nullptr);
}

void qr_piece(const FactorProblem& problem) {
  const bool batched = suits_batched_qr(problem.a);
  if (!batched) refuse_capture_of(problem.origin, problem.a);
  const int64_t m = problem.a.shape[1];
  const auto n = static_cast<int>(problem.a.shape[2]);
  const int q_columns = problem.left ? static_cast<int>(problem.left.shape[2]) : 0;
  const Magnitudes magnitudes(problem.a, Entries::all);
  // cuSOLVER forms Q in place of the reflectors, and a complete Q has more columns than they do.
  StagedBatch a(problem.a, problem.a.dtype, m, batched ? n : std::max(n, q_columns));
  StagedBatch tau(problem.a, a.dtype, std::min<int64_t>(m, n), 1);
  const DeviceInts info(problem.a);
  const View reflectors = a.view().slice(2, 0, n);
  copy_matrices({problem.a, reflectors, Entries::all, false, &magnitudes, Scaling::down});
  batched ? cublas::geqrf_batched(a.addressed(), tau.addressed()) : cusolver::geqrf(a, n, tau, info.data());
  copy_matrices(
      {reflectors.slice(1, 0, problem.right.shape[1]), problem.right, Entries::upper, false, &magnitudes, Scaling::up});
  if (!problem.left) return;
  if (batched) {
    const StagedBatch q(problem.left.transpose(1, 2));
    form_transposed_q(a, tau, q);
    return copy_matrices({q.view().transpose(1, 2), problem.left, Entries::all, false, &magnitudes});
  }
  if (q_columns > n) fill(a.view().slice(2, n, q_columns - n), 0);
  cusolver::ungqr(a, q_columns, tau, info.data());
  copy_matrices({a.view().slice(2, 0, q_columns), problem.left, Entries::all, false, &magnitudes});
}

void diagonalize(const FactorProblem& problem, bool by_jacobi, int* info) {
  const bool is_eigh = problem.kind == Factorization::eigh;
  const Entries entries = is_eigh ? Entries::hermitian : Entries::all;
  const Magnitudes magnitudes(problem.a, entries);
  const StagedBatch a(problem.a);
  const StagedBatch values(problem.a, problem.values.dtype, 1, a.columns);
  copy_matrices({problem.a, a.view(), entries, false, &magnitudes, Scaling::down});
  if (is_eigh) {
    by_jacobi ? cusolver::heevj_batched(a, values, info) : cusolver::heevd(a, values, info);
    copy_matrices({a.view(), problem.left, Entries::all, false, &magnitudes});
  } else {
    const int64_t u_columns = problem.left.shape[2];
    const StagedBatch u(problem.a, a.dtype, a.rows, by_jacobi ? a.rows : u_columns);
    const StagedBatch v(problem.right);
    by_jacobi ? cusolver::gesvdj_batched(a, u, values, v, info) : cusolver::gesvd(a, u, values, v, info);
    copy_matrices({u.view().slice(2, 0, u_columns), problem.left, Entries::all, false, &magnitudes});
    copy_matrices(
        {by_jacobi ? v.view().transpose(1, 2) : v.view(), problem.right, Entries::all, by_jacobi, &magnitudes});
  }
  copy_matrices({values.view(), problem.values.unsqueeze(1), Entries::all, false, &magnitudes, Scaling::up});
}

/// Unlike the read of a tensor, this leaves the faults of earlier kernels to be reported later.
std::vector<int> read_info(const DeviceInts& info) {
  const Device device = info.view().device;
  std::vector<int> values(info.view().count());
  const CurrentDevice current(device);
  check(cudaMemcpyAsync(values.data(), info.data(), values.size() * sizeof(int), cudaMemcpyDeviceToHost,
                        stream_of(device)),
        "cudaMemcpyAsync", device);
  wait_for_stream(device);
  return values;
}

/// Takes `eigh`, and the SVD of a matrix that is not wide. A batch of small matrices goes to Jacobi's method, and any
/// on which that does not converge are repeated alone.
void spectral_piece(const FactorProblem& problem, int64_t first) {
  const bool by_jacobi = problem.a.shape[0] > 1 && problem.a.shape[1] <= cusolver::most_jacobi_order;
  const DeviceInts info(problem.a);
  diagonalize(problem, by_jacobi, info.data());
  const std::vector<int> failures = read_info(info);
  for (int64_t i = 0; i < std::ssize(failures); ++i) {
    if (failures[i] == 0) continue;
    if (!by_jacobi) fail_matrix(MatrixFault::no_convergence, problem.origin, first + i);
    spectral_piece(piece_of(problem, i, 1), first + i);
  }
}

/// cuSOLVER's SVD takes no wide matrix. But if a^T = U S V^H, then a = (V^H)^T S U^T.
FactorProblem not_wide(const FactorProblem& problem) {
  if (problem.a.shape[1] >= problem.a.shape[2]) return problem;
  FactorProblem transposed = problem;
  transposed.a = problem.a.transpose(1, 2);
  transposed.left = problem.right.transpose(1, 2);
  transposed.right = problem.left.transpose(1, 2);
  return transposed;
}

void factor_piece(const FactorProblem& problem, int64_t first) {
  switch (problem.kind) {
    case Factorization::lu: return lu_piece(problem);
    case Factorization::cholesky: return cholesky_piece(problem, first);
    case Factorization::qr: return qr_piece(problem);
    default: refuse_capture_of(problem.origin, problem.a); return spectral_piece(not_wide(problem), first);
  }
}

}  // namespace

void factor_with_vendor(const FactorProblem& problem) {
  const int64_t count = matrices_per_call(problem.origin, {&problem.a, &problem.left, &problem.right});
  for (int64_t first = 0; first < problem.a.shape[0]; first += count) {
    factor_piece(piece_of(problem, first, count), first);
  }
}

}  // namespace argand::kernels::cuda::linalg
