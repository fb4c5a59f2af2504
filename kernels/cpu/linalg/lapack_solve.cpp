#include <argand/core/precision.hpp>
#include <argand/kernels/cpu/linalg/lapack_batch.hpp>
#include <argand/kernels/cpu/linalg/singularity.hpp>

namespace argand::kernels::cpu {
namespace {

class SystemWorker {
 public:
  explicit SystemWorker(const SolveProblem& problem)
      : p_(problem),
        a_(p_.a.dtype, p_.a.shape[1], p_.a.shape[1]),
        x_(p_.a.dtype, p_.x.shape[1], p_.x.shape[2]),
        pivots_(a_.rows() * element_size(i32)) {}

  static bool has_strips(const SolveProblem& /*problem*/) { return true; }

  MatrixOutcome operator()(int64_t index) {
    // A matrix that the whole batch shares is factorized once.
    if (!has_matrix_ || p_.a.strides[0] != 0) {
      if (const MatrixOutcome outcome = prepare_matrix(index); outcome != MatrixOutcome::done) return outcome;
      has_matrix_ = true;
    }
    exchange_factors(index);
    const int n = a_.rows();
    // Each strip packs the matrix again, and many columns of a small system would make too many calls.
    const int width = std::max(strip_width(n), 8192 / n);
    for_each_strip(x_, {0, x_.columns()}, width, to_double(n) * n * x_.columns(),
                   [&](const Lapack& lapack, int first, int count) {
                     x_.load_columns(p_.b, index, first, count);
                     solve_columns(lapack, x_.at(0, first), count);
                     x_.store_columns(p_.x, index, first, count);
                   });
    return MatrixOutcome::done;
  }

 private:
  bool is_triangular() const { return p_.form == MatrixForm::lower || p_.form == MatrixForm::upper; }

  MatrixOutcome prepare_matrix(int64_t index) const {
    a_.load(p_.a, index);
    if (is_triangular() && p_.unit_diagonal) return MatrixOutcome::done;
    if (p_.form == MatrixForm::general) lu_in_strips(a_, pivots_.data<int>());
    if (a_.has_extreme_diagonal()) return MatrixOutcome::extreme_pivot;
    const bool is_faulty =
        is_triangular() ? a_.has_zero_on_diagonal() : p_.form == MatrixForm::general && has_singular_factors(index);
    return is_faulty ? MatrixOutcome::faulty : MatrixOutcome::done;
  }

  bool has_singular_factors(int64_t index) const {
    const int64_t size = element_size(a_.dtype());
    return is_singular(p_.a, index, {a_.at(), size, a_.leading() * size, size / 2},
                       {pivots_.data<int>(), static_cast<std::size_t>(a_.rows())});
  }

  /// Reads the pivots that were given, or writes the factors that were asked for.
  void exchange_factors(int64_t index) const {
    if (p_.form == MatrixForm::general && p_.factors) a_.store(p_.factors, index);
    if (!p_.pivots) return;
    int* const theirs = reinterpret_cast<int*>(p_.pivots.data) + index * p_.pivots.strides[0];
    int* const ours = pivots_.data<int>();
    for (int64_t i = 0; i < a_.rows(); ++i) {
      if (p_.form == MatrixForm::general) theirs[i] = ours[i];
      if (p_.form == MatrixForm::lu_factors) ours[i] = theirs[i * p_.pivots.strides[1]];
    }
  }

  void solve_columns(const Lapack& lapack, std::byte* x, int count) const {
    const auto swap_rows = [&](int direction) {
      lapack(Lapack::laswp, count, x, x_.leading(), 1, x_.rows(), pivots_.data(), direction);
    };
    const auto substitute = [&](char triangle, bool unit_diagonal) {
      lapack(Lapack::trsm, 'L', triangle, p_.adjoint ? 'C' : 'N', unit_diagonal ? 'U' : 'N', x_.rows(), count,
             lapack.one(), a_.at(), a_.leading(), x, x_.leading());
    };
    if (is_triangular()) {
      substitute(p_.form == MatrixForm::lower ? 'L' : 'U', p_.unit_diagonal);
    } else if (p_.adjoint) {
      substitute('U', false);
      substitute('L', true);
      swap_rows(-1);
    } else {
      swap_rows(1);
      substitute('L', true);
      substitute('U', false);
    }
  }

  const SolveProblem& p_;
  ColumnMajor a_, x_;
  detail::Buffer pivots_;
  bool has_matrix_ = false;
};

}  // namespace

double lapack_solve_cycles(const SolveProblem& problem) {
  const double batch = to_double(problem.x.shape[0]);
  const double n = to_double(problem.x.shape[1]);
  const double k = to_double(problem.x.shape[2]);
  const DType dtype = problem.a.dtype;
  const double factorizations = problem.form != MatrixForm::general ? 0 : problem.a.strides[0] == 0 ? 1 : batch;
  const double parts = detail::parts(dtype);
  return lapack_problem_cycles + factorizations * (1000 + 12 * parts * n * n + blas_cycles(dtype, n * n * n / 2)) +
         batch * (1200 + parts * n * (3 * n + 12 * k) + blas_cycles(dtype, 1.5 * n * n * k));
}

void lapack_solve(const SolveProblem& problem) {
  const double n = to_double(problem.x.shape[1]);
  const double k = to_double(problem.x.shape[2]);
  check_lapack_size((n + 16) * std::max(n, k), n < k ? problem.x : problem.a, problem.origin.op);
  if (!for_each_matrix<SystemWorker>(problem, lapack_solve_cycles(problem), fault_of(problem.form))) {
    lanes_solve(problem);
  }
}

}  // namespace argand::kernels::cpu
