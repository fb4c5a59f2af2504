// These are the solves and factorizations of tiny matrices, with a matrix in each lane.
#include <argand/kernels/cost.hpp>
#include <argand/kernels/cpu/linalg/lane_batch.hpp>
#include <argand/kernels/cpu/linalg/linalg.hpp>
#include <argand/kernels/cpu/linalg/singularity.hpp>

#include <algorithm>

namespace argand::kernels::cpu {
namespace {

/// Right-hand sides are taken in blocks, so that any number of them stays in the cache.
constexpr int64_t most_sides_in_block = 32;

void note_in_chunk(FirstFault& first, const LaneChunk& chunk, int64_t position) {
  if (position != LaneKernels::no_fault) first.note(chunk.matrices.begin + position);
}

/// Returns where the matrix at a position of a chunk lies in its lane.
MatrixPlace place_in_lane(const LaneMatrices& matrices, int64_t position, DType dtype) {
  const int64_t size = element_size(real_dtype(dtype));
  return {matrices.at(position % matrices.groups, 0, 0) + position / matrices.groups * size, matrices.row_step,
          matrices.column_step, lane_kernels(dtype).lanes * size};
}

/// The lanes clear nearly all matrices of a chunk. Those at the `doubtful` positions are judged one by one.
template <class Judge>
void note_faulty(FirstFault& first, const LaneChunk& chunk, std::vector<int64_t>& doubtful, const Judge& is_faulty) {
  std::ranges::sort(doubtful);
  doubtful.erase(std::unique(doubtful.begin(), doubtful.end()), doubtful.end());
  for (const int64_t position : doubtful) {
    const int64_t index = chunk.matrices.begin + position;
    if (index < chunk.matrices.end && !first.precedes(index) && is_faulty(position, index)) first.note(index);
  }
}

void note_singular(FirstFault& first, const View& a, const LaneChunk& chunk, const LaneMatrices& factors,
                   const LaneMatrices& pivots) {
  std::vector<int64_t> doubtful;
  lane_kernels(a.dtype).find_doubtful_pivots(factors, doubtful);
  if (doubtful.empty()) return;
  const DType part = real_dtype(a.dtype);
  std::vector<int> swaps(factors.rows);
  note_faulty(first, chunk, doubtful, [&](int64_t position, int64_t index) {
    convert({pivots.at(position % chunk.groups, 0, 0) + position / chunk.groups * element_size(part), part,
             pivots.row_step},
            packed(reinterpret_cast<std::byte*>(swaps.data()), i32), factors.rows);
    return is_singular(a, index, place_in_lane(factors, position, a.dtype), swaps);
  });
}

/// Pivots that nobody wants still need their room.
LaneOperand add_pivots(LaneBatch& batch, const View& pivots, const View& a) {
  return batch.add(pivots ? pivots.unsqueeze(2) : a.slice(2, 0, 1), real_dtype(a.dtype), false);
}

/// Returns an operand that stores to `view` what lies in the place of `held`.
LaneOperand stored_to(const View& view, LaneOperand held) {
  held.source = Matrix(view, {0}, {1}, {2});
  return held;
}

/// Returns the time for one vector of matrices, of which `factorized` is the share of an LU factorization's work.
double group_cycles(const View& a, double factorized, int64_t sides) {
  const double n = to_double(a.shape[1]);
  const double k = to_double(sides);
  const double parts = detail::parts(a.dtype);
  // Products into one row or column wait for their own sums, so their terms take three times as long.
  return lane_cycles(parts * n * (n + 4 * factorized * n + 2 * k + 4), 3 * parts * n * n * (factorized * n / 3 + k));
}

double group_cycles(const SolveProblem& problem) {
  return group_cycles(problem.a, problem.form == MatrixForm::general ? 1 : 0, problem.x.shape[2]);
}

double group_cycles(const FactorProblem& problem) {
  return group_cycles(problem.a, problem.kind == Factorization::lu ? 1 : 0.3, 0);
}

double groups_of(const View& a) { return to_double(detail::ceil_div(a.shape[0], lane_kernels(a.dtype).lanes)); }

}  // namespace

double lanes_solve_cycles(const SolveProblem& problem) { return groups_of(problem.a) * group_cycles(problem); }
double lanes_factor_cycles(const FactorProblem& problem) { return groups_of(problem.a) * group_cycles(problem); }

void lanes_solve(const SolveProblem& problem) {
  const DType dtype = problem.a.dtype;
  const LaneKernels& kernels = lane_kernels(dtype);
  const bool factorizes = problem.form == MatrixForm::general;
  const bool is_triangular = !factorizes && problem.form != MatrixForm::lu_factors;
  const Range sides{0, problem.x.shape[2]};
  LaneBatch batch(problem.x, dtype);
  const LaneOperand matrices = batch.add(problem.a, dtype, !problem.factors);
  const LaneOperand swaps = add_pivots(batch, problem.pivots, problem.a);
  const LaneOperand given = batch.add(problem.b, dtype, false, most_sides_in_block);
  const LaneOperand solutions = stored_to(problem.x, given);
  const LaneOperand factors = problem.factors ? stored_to(problem.factors, matrices) : matrices;

  FirstFault first;
  batch.for_each_chunk(group_cycles(problem), [&](const LaneChunk& chunk) {
    LaneMatrices a = batch.load(matrices, chunk);
    const LaneMatrices pivots = factorizes || is_triangular ? batch.place(swaps, chunk) : batch.load(swaps, chunk);
    if (factorizes) {
      kernels.lu(a, pivots);
      note_singular(first, problem.a, chunk, a, pivots);
      if (problem.factors) batch.store(factors, chunk);
      if (problem.pivots) batch.store(swaps, chunk);
    } else if (is_triangular && !problem.unit_diagonal) {
      note_in_chunk(first, chunk, kernels.find_zero_on_diagonal(a));
    }
    // a^H x = b is solved as a^T conj(x) = conj(b).
    if (problem.adjoint) a = a.transposed();
    for (int64_t i = 0; i < sides.pieces(most_sides_in_block); ++i) {
      const Range block = sides.piece(i, most_sides_in_block);
      const LaneMatrices x = batch.load(given, chunk, block);
      if (problem.adjoint) kernels.conjugate(x);
      if (is_triangular) {
        kernels.substitute(a, x, (problem.form == MatrixForm::lower) != problem.adjoint, problem.unit_diagonal);
      } else {
        // The adjoint of P L U is U^H L^H P^T, whose upper factor has the unit diagonal.
        if (!problem.adjoint) kernels.swap_rows(x, pivots, false);
        kernels.substitute(a, x, true, !problem.adjoint);
        kernels.substitute(a, x, false, problem.adjoint);
        if (problem.adjoint) kernels.swap_rows(x, pivots, true);
      }
      if (problem.adjoint) kernels.conjugate(x);
      batch.store(solutions, chunk, block);
    }
  });
  first.throw_if_any(fault_of(problem.form), problem.origin);
}

void lanes_factor(const FactorProblem& problem) {
  const DType dtype = problem.a.dtype;
  const LaneKernels& kernels = lane_kernels(dtype);
  LaneBatch batch(problem.left, dtype);
  const LaneOperand matrices = batch.add(problem.a, dtype, false);
  const LaneOperand swaps = add_pivots(batch, problem.pivots, problem.a);
  const LaneOperand factors = stored_to(problem.left, matrices);

  FirstFault first;
  batch.for_each_chunk(group_cycles(problem), [&](const LaneChunk& chunk) {
    const LaneMatrices a = batch.load(matrices, chunk);
    if (problem.kind == Factorization::lu) {
      kernels.lu(a, batch.place(swaps, chunk));
      batch.store(swaps, chunk);
    } else {
      std::vector<int64_t> doubtful;
      kernels.cholesky(a, doubtful);
      note_faulty(first, chunk, doubtful, [&](int64_t position, int64_t index) {
        return is_indefinite(problem.a, index, place_in_lane(a, position, dtype));
      });
    }
    batch.store(factors, chunk);
  });
  first.throw_if_any(MatrixFault::indefinite, problem.origin);
}

}  // namespace argand::kernels::cpu
