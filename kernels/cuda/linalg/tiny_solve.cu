// LU and Cholesky factorizations and all forms of solve for tiny matrices, each in one launch. team_matrix.cuh says how
// the threads share the work.
#include <argand/kernels/cuda/linalg/linalg.hpp>
#include <argand/kernels/cuda/linalg/recomputed_pivot.cuh>
#include <argand/kernels/cuda/linalg/team_matrix.cuh>

namespace argand::kernels::cuda::linalg {
namespace {

/// Subtracts multiples of row `j` from the rows in [top, bottom), in the columns [left, right). Column `j` has the
/// multipliers.
template <class Z>
ARGAND_LANE void eliminate(const TeamMatrix<Z>& a, int j, int top, int bottom, int left, int right) {
#pragma unroll 1
  for (int row = top + a.row_rank; row < bottom; row += a.row_threads) {
    const Z multiplier = -a(row, j);
#pragma unroll 1
    for (int column = left + a.column_rank; column < right; column += a.column_threads) {
      a(row, column) = multiply_add(multiplier, a(j, column), a(row, column));
    }
  }
  a.synchronize();
}

template <class Z>
ARGAND_LANE void swap_elements(Z& x, Z& y) {
  const Z kept = x;
  x = y;
  y = kept;
}

/// Notes the first row from `j` on whose element in column `j` is largest. NaN counts as infinite, so that it spreads
/// to the results.
template <class Z>
ARGAND_LANE void choose_pivot(const TeamMatrix<Z>& a, int j) {
  using T = Part<Z>;
  T largest = -1;
  int chosen = j;
#pragma unroll 1
  for (int row = j + a.rank; a.column_rank == 0 && row < a.order; row += a.row_threads) {
    const T size = smaller_of(one_norm(a(row, j)), infinity<T>());
    if (size > largest) chosen = row;
    largest = larger_of(size, largest);
  }
#pragma unroll 1
  for (int distance = 1; distance < a.row_threads; distance *= 2) {
    const T size = __shfl_xor_sync(0xFFFFFFFF, largest, distance);
    const int row = __shfl_xor_sync(0xFFFFFFFF, chosen, distance);
    if (size > largest || (size == largest && row < chosen)) chosen = row;
    largest = larger_of(size, largest);
  }
  if (a.rank == 0) a.pivots[j] = static_cast<std::uint8_t>(chosen);
  a.synchronize();
}

/// Gaussian elimination with partial pivoting, which takes the right-hand sides along, up to the column `end`.
template <class Z>
ARGAND_LANE void factorize_lu(const TeamMatrix<Z>& a, int end) {
#pragma unroll 1
  for (int j = 0; j < a.order; ++j) {
    choose_pivot(a, j);
#pragma unroll 1
    for (int column = a.rank; column < end; column += a.threads) swap_elements(a(j, column), a(a.pivots[j], column));
    a.synchronize();
#pragma unroll 1
    for (int row = j + 1 + a.rank; row < a.order; row += a.threads) {
      // A zero pivot has only zeros below it.
      if (!(a(j, j) == Z{})) a(row, j) = a(row, j) / a(j, j);
    }
    a.synchronize();
    eliminate(a, j, j + 1, a.order, j + 1, end);
  }
}

/// What a solve does with one triangle of its matrix.
enum class Substitution : std::uint8_t { none, unit_diagonal, divided };

template <class Z>
ARGAND_LANE void substitute(const TeamMatrix<Z>& a, int end, bool lower, Substitution how) {
  if (how == Substitution::none) return;
#pragma unroll 1
  for (int step = 0; step < a.order; ++step) {
    const int j = lower ? step : a.order - 1 - step;
    if (how == Substitution::divided) {
#pragma unroll 1
      for (int column = a.order + a.rank; column < end; column += a.threads) a(j, column) = a(j, column) / a(j, j);
      a.synchronize();
    }
    eliminate(a, j, lower ? j + 1 : 0, lower ? a.order : j, a.order, end);
  }
}

/// Applies the row swaps to the right-hand sides, or undoes them.
template <class Z>
ARGAND_LANE void permute(const TeamMatrix<Z>& a, int end, bool undoes) {
#pragma unroll 1
  for (int column = a.order + a.rank; column < end; column += a.threads) {
#pragma unroll 1
    for (int step = 0; step < a.order; ++step) {
      const int j = undoes ? a.order - 1 - step : step;
      swap_elements(a(j, column), a(a.pivots[j], column));
    }
  }
  a.synchronize();
}

template <class Z>
ARGAND_LANE void note_verdict(const Group<Z>& group, const TeamMatrix<Z>& a, int j, Verdict verdict,
                              const MatrixAlarm& alarm, int64_t matrix) {
  a.verdicts()[j] = verdict;
  if (verdict == Verdict::faulty) alarm.raise(matrix);
  if (verdict == Verdict::doubtful) atomicMax(group.doubt_flag(), 1);
}

/// The whole block calls this, once the factors are stored.
template <class Z>
ARGAND_LANE void settle_doubts(const TeamMatrix<Z>& a, const OriginalMatrix<Z>& original, const MatrixAlarm& alarm) {
#pragma unroll 1
  for (int earlier = most_recomputed_pivots - 1; earlier >= 0; --earlier) {
    const int j = a.rank == a.idle ? 0 : find_doubtful(a.verdicts(), a.order, earlier);
    if (vanishes_when_recomputed(a, original, j, a.order - 1)) alarm.raise(original.index);
  }
  __syncthreads();
}

/// An adjoint system's matrix is loaded as the adjoint, so that its triangles change places.
struct SolveJob {
  explicit SolveJob(const SolveProblem& problem)
      : batch(problem.a.shape[0]),
        right_sides(problem.x ? problem.x.shape[2] : 0),
        layout(problem.a, right_sides),
        chunks(problem.x ? detail::ceil_div(right_sides, layout.width) : 1),
        items(detail::ceil_div(batch, layout.matrices) * chunks.divisor),
        a(problem.adjoint ? problem.a.transpose(1, 2) : problem.a, layout, 0, layout.order),
        b(problem.b, layout, layout.order, layout.width),
        x(problem.x, layout, layout.order, layout.width),
        factors(problem.factors, layout, 0, layout.order),
        pivots(problem.pivots ? problem.pivots.unsqueeze(1) : View(), layout, 0, layout.order),
        form(problem.form),
        adjoint(problem.adjoint) {
    if (form == MatrixForm::general) {
      upper = problem.x ? Substitution::divided : Substitution::none;
    } else if (form == MatrixForm::lu_factors) {
      (adjoint ? upper : lower) = Substitution::unit_diagonal;
      (adjoint ? lower : upper) = Substitution::divided;
    } else {
      ((form == MatrixForm::lower) != adjoint ? lower : upper) =
          problem.unit_diagonal ? Substitution::unit_diagonal : Substitution::divided;
    }
  }

  int64_t batch, right_sides;
  GroupLayout layout;
  /// A block's item is one group of matrices, with one chunk of their right-hand sides.
  Divider chunks;
  int64_t items;
  GroupOperand a, b, x, factors, pivots;
  MatrixForm form;
  bool adjoint;
  Substitution lower = Substitution::none, upper = Substitution::none;
  MatrixAlarm alarm;
};

template <class Z>
ARGAND_KERNEL tiny_solve_kernel(const __grid_constant__ SolveJob job) {
  const int order = job.layout.order;
  const bool is_general = job.form == MatrixForm::general;
  const bool is_factorized = job.form == MatrixForm::lu_factors;
#pragma unroll 1
  for (int64_t item = blockIdx.x; item < job.items; item += gridDim.x) {
    int64_t group_index = item;
    const int64_t start = peel(group_index, job.chunks) * job.layout.width;
    const int end = order + static_cast<int>(smaller_of<int64_t>(job.right_sides - start, job.layout.width));
    const int64_t first = group_index * job.layout.matrices;
    const Group<Z> group(job.layout, first, job.batch);
    group.load(job.a, 0, order, job.adjoint);
    group.load(job.b, start, job.right_sides);
    if (is_factorized) group.move_pivots(job.pivots, false);
    if (threadIdx.x == 0) *group.doubt_flag() = 0;
    __syncthreads();

    const TeamMatrix<Z> a(job.layout, group);
    if (is_general) factorize_lu(a, end);
#pragma unroll 1
    for (int j = a.rank; job.alarm.is_armed() && start == 0 && j < order; j += a.threads) {
      note_verdict(group, a, j, judge_lu_pivot<Part<Z>>(a, order, j, is_general ? j : 0), job.alarm, first + a.index);
    }
    if (is_factorized && !job.adjoint) permute(a, end, false);
#pragma unroll 1
    for (int pass = 0; pass < 2; ++pass) substitute(a, end, pass == 0, pass == 0 ? job.lower : job.upper);
    if (is_factorized && job.adjoint) permute(a, end, true);
    __syncthreads();

    group.store(job.x, start, job.right_sides);
    if (is_general && start == 0) {
      group.store(job.factors, 0, order);
      group.move_pivots(job.pivots, true);
    }
    const bool has_doubts = *group.doubt_flag() != 0;
    __syncthreads();  // before the matrices are overwritten
    if (has_doubts) settle_doubts(a, {job.a.memory, first + a.index, false}, job.alarm);
  }
}

/// Leaves the pivots on the diagonal, and not yet their roots.
template <class Z>
ARGAND_LANE void factorize_cholesky(const TeamMatrix<Z>& a) {
#pragma unroll 1
  for (int j = 0; j + 1 < a.order; ++j) {
#pragma unroll 1
    for (int row = j + 1 + a.rank; row < a.order; row += a.threads) a(row, j) = a(row, j) / sqrt(real_of(a(j, j)));
    a.synchronize();
#pragma unroll 1
    for (int row = j + 1 + a.row_rank; row < a.order; row += a.row_threads) {
      const Z multiplier = -a(row, j);
#pragma unroll 1
      for (int column = j + 1 + a.column_rank; column <= row; column += a.column_threads) {
        a(row, column) = multiply_add(multiplier, conj(a(column, j)), a(row, column));
      }
    }
    a.synchronize();
  }
}

struct CholeskyJob {
  CholeskyJob(const FactorProblem& problem, const FaultWatch& watch)
      : batch(problem.a.shape[0]),
        layout(problem.a, 0),
        groups(detail::ceil_div(batch, layout.matrices)),
        a(problem.a, layout, 0, layout.order),
        factor(problem.left, layout, 0, layout.order),
        alarm(watch, problem.origin) {}

  int64_t batch;
  GroupLayout layout;
  int64_t groups;
  GroupOperand a, factor;
  MatrixAlarm alarm;
};

template <class Z>
ARGAND_KERNEL tiny_cholesky_kernel(const __grid_constant__ CholeskyJob job) {
  const int order = job.layout.order;
#pragma unroll 1
  for (int64_t item = blockIdx.x; item < job.groups; item += gridDim.x) {
    const int64_t first = item * job.layout.matrices;
    const Group<Z> group(job.layout, first, job.batch);
    group.load(job.a, 0, order);
    if (threadIdx.x == 0) *group.doubt_flag() = 0;
    __syncthreads();

    const TeamMatrix<Z> a(job.layout, group);
    factorize_cholesky(a);
#pragma unroll 1
    for (int row = a.rank; row < order; row += a.threads) {
      const Part<Z> root = sqrt(real_of(a(row, row)));
#pragma unroll 1
      for (int column = row; column < order; ++column) a(row, column) = Z{};
      *reinterpret_cast<Part<Z>*>(&a(row, row)) = root;
      note_verdict(group, a, row, judge_cholesky_pivot<Part<Z>>(a, order, row), job.alarm, first + a.index);
    }
    __syncthreads();

    group.store(job.factor, 0, order);
    const bool has_doubts = *group.doubt_flag() != 0;
    __syncthreads();  // before the matrices are overwritten
    if (has_doubts) settle_doubts(a, {job.a.memory, first + a.index, true}, job.alarm);
  }
}

void launch_solve(const View& a, const SolveJob& job) {
  with_number_type(a.dtype, [&](auto number) {
    launch_blocks(a.device, tiny_solve_kernel<decltype(number)>, job, job.items,
                  job.layout.bytes_for(job.layout.matrices));
  });
}

}  // namespace

void solve_tiny(const SolveProblem& problem) {
  SolveJob job(problem);
  if (!has_pivots_to_check(problem)) return launch_solve(problem.a, job);
  const FaultWatch watch(problem.a.device, problem.origin.op, fault_of(problem.form));
  job.alarm = MatrixAlarm(watch, problem.origin);
  launch_solve(problem.a, job);
}

void factor_tiny(const FactorProblem& problem) {
  if (problem.kind == Factorization::lu) {
    return launch_solve(problem.a, SolveJob({.a = problem.a, .factors = problem.left, .pivots = problem.pivots}));
  }
  const FaultWatch watch(problem.a.device, problem.origin.op, MatrixFault::indefinite);
  const CholeskyJob job(problem, watch);
  with_number_type(problem.a.dtype, [&](auto number) {
    launch_blocks(problem.a.device, tiny_cholesky_kernel<decltype(number)>, job, job.groups,
                  job.layout.bytes_for(job.layout.matrices));
  });
}

}  // namespace argand::kernels::cuda::linalg
