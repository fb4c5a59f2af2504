#include <argand/kernels/cpu/linalg/lapack_batch.hpp>

#include <array>

namespace argand::kernels::cpu {
namespace {

class SystemWorker {
 public:
  explicit SystemWorker(const SolveProblem& problem)
      : p_(problem),
        lapack_(p_.a.dtype, p_.origin.op),
        a_(p_.a.dtype, p_.a.shape[1], p_.a.shape[1]),
        x_(p_.a.dtype, p_.x.shape[1], p_.x.shape[2]),
        pivots_(a_.rows() * element_size(i32)) {}

  bool operator()(int64_t index) {
    // A matrix that the whole batch shares is factorized once.
    if (!(has_matrix_ && p_.a.strides[0] == 0) && !prepare_matrix(index)) return false;
    has_matrix_ = true;
    exchange_factors(index);
    x_.load(p_.b, index);
    if (p_.form == MatrixForm::lower || p_.form == MatrixForm::upper) {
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
    x_.store(p_.x, index);
    return true;
  }

 private:
  bool prepare_matrix(int64_t index) const {
    a_.load(p_.a, index);
    if (p_.form == MatrixForm::lu_factors) return true;
    if (p_.form != MatrixForm::general) return p_.unit_diagonal || !a_.has_zero_on_diagonal();
    int info = 0;
    lapack_(Lapack::getrf, a_.rows(), a_.rows(), a_.at(), a_.leading(), pivots_.data(), &info);
    return !a_.has_zero_lu_pivot();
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

  void swap_rows(int direction) const {
    lapack_(Lapack::laswp, x_.columns(), x_.at(), x_.leading(), 1, x_.rows(), pivots_.data(), direction);
  }

  void substitute(char triangle, bool unit_diagonal) const {
    static constexpr std::array<float, 2> single_one = {1, 0};
    static constexpr std::array<double, 2> double_one = {1, 0};
    const void* const one = real_dtype(p_.a.dtype) == f32 ? static_cast<const void*>(&single_one) : &double_one;
    lapack_(Lapack::trsm, 'L', triangle, p_.adjoint ? 'C' : 'N', unit_diagonal ? 'U' : 'N', x_.rows(), x_.columns(),
            one, a_.at(), a_.leading(), x_.at(), x_.leading());
  }

  const SolveProblem& p_;
  Lapack lapack_;
  ColumnMajor a_, x_;
  detail::Buffer pivots_;
  bool has_matrix_ = false;
};

}  // namespace

void lapack_solve(const SolveProblem& problem) {
  const double n = to_double(problem.x.shape[1]);
  const double k = to_double(problem.x.shape[2]);
  check_lapack_size((n + 16) * std::max(n, k), n < k ? problem.x : problem.a, problem.origin.op);
  for_each_matrix<SystemWorker>(problem, n * n * (k + 4 + (problem.form == MatrixForm::general ? n / 3 : 0)),
                                fault_of(problem.form));
}

}  // namespace argand::kernels::cpu
