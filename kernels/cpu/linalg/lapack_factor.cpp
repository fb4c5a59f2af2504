#include <argand/kernels/cpu/linalg/lapack_batch.hpp>
#include <argand/kernels/cpu/linalg/singularity.hpp>

#include <array>
#include <cmath>

namespace argand::kernels::cpu {
namespace {

class FactorWorker {
 public:
  explicit FactorWorker(const FactorProblem& problem)
      : p_(problem),
        dtype_(p_.a.dtype),
        m_(static_cast<int>(p_.a.shape[1])),
        n_(static_cast<int>(p_.a.shape[2])),
        k_(std::min(m_, n_)),
        lapack_(dtype_),
        a_(dtype_, m_, p_.kind == Factorization::qr && p_.left ? std::max<int64_t>(n_, p_.left.shape[2]) : n_) {
    const int64_t k = k_;
    if (p_.kind == Factorization::qr) scales_ = array_of(dtype_, k);
    if (p_.kind == Factorization::eigh) {
      real_count_ = 1 + 5 * n_ + 2 * n_ * n_;
      integer_count_ = 3 + 5 * n_;
    }
    if (p_.kind == Factorization::svd) {
      real_count_ = static_cast<int>(k * std::max(5 * k + 7, 2 * (std::max(m_, n_) + k) + 1));
      integer_count_ = 8 * k_;
      u_ = ColumnMajor(dtype_, m_, p_.left.shape[2]);
      vh_ = ColumnMajor(dtype_, p_.right.shape[1], n_);
    }
    if (real_count_ > 0 && is_complex(dtype_)) reals_ = array_of(real_dtype(dtype_), real_count_);
    if (integer_count_ > 0) integers_ = array_of(i32, integer_count_);
  }

  static bool has_strips(const FactorProblem& problem) {
    return problem.kind == Factorization::lu || problem.kind == Factorization::cholesky;
  }

  MatrixOutcome operator()(int64_t index) {
    const auto outcome = [](bool is_done) { return is_done ? MatrixOutcome::done : MatrixOutcome::faulty; };
    switch (p_.kind) {
      case Factorization::lu: return lu(index);
      case Factorization::cholesky: return outcome(cholesky(index));
      case Factorization::qr: return outcome(qr(index));
      case Factorization::eigh: return outcome(eigh(index));
      default: return outcome(svd(index));
    }
  }

 private:
  MatrixOutcome lu(int64_t index) const {
    a_.load(p_.a, index);
    lu_in_strips(a_, reinterpret_cast<int*>(row_of(p_.pivots, index)));
    a_.store(p_.left, index);
    return a_.has_extreme_diagonal() ? MatrixOutcome::extreme_pivot : MatrixOutcome::done;
  }

  bool cholesky(int64_t index) const {
    a_.load_hermitian(p_.a, index);
    const int64_t size = element_size(dtype_);
    if (!cholesky_in_strips(a_) || is_indefinite(p_.a, index, {a_.at(), size, a_.leading() * size, size / 2}))
      return false;
    a_.store(p_.left, index, Triangle::lower);
    return true;
  }

  bool qr(int64_t index) {
    a_.load(p_.a, index);
    with_workspace(Lapack::geqrf, [&](void* work, int size) {
      lapack_(Lapack::geqrf, m_, n_, a_.at(), a_.leading(), scales_.data(), work, size, &info_);
    });
    if (p_.right) a_.store(p_.right, index, Triangle::upper);
    if (!p_.left) return true;
    const auto columns = static_cast<int>(p_.left.shape[2]);
    with_workspace(Lapack::ungqr, [&](void* work, int size) {
      lapack_(Lapack::ungqr, m_, columns, k_, a_.at(), a_.leading(), scales_.data(), work, size, &info_);
    });
    a_.store(p_.left, index);
    return true;
  }

  bool eigh(int64_t index) {
    a_.load_hermitian(p_.a, index);
    if (!a_.is_finite()) return give_nan(index);
    with_workspace(Lapack::heevd, [&](void* work, int size) {
      const auto call = [&](const auto&... real_workspace) {
        lapack_(Lapack::heevd, 'V', 'L', n_, a_.at(), a_.leading(), row_of(p_.values, index), work, size,
                real_workspace..., integers_.data(), integer_count_, &info_);
      };
      is_complex(dtype_) ? call(reals_.data(), real_count_) : call();
    });
    a_.store(p_.left, index);
    return info_ == 0;
  }

  bool svd(int64_t index) {
    a_.load(p_.a, index);
    if (!a_.is_finite()) return give_nan(index);
    const char job = u_.columns() > k_ || vh_.rows() > k_ ? 'A' : 'S';
    std::byte* const values = row_of(p_.values, index);
    with_workspace(Lapack::gesdd, [&](void* work, int size) {
      const auto call = [&](const auto&... real_workspace) {
        lapack_(Lapack::gesdd, job, m_, n_, a_.at(), a_.leading(), values, u_.at(), u_.leading(), vh_.at(),
                vh_.leading(), work, size, real_workspace..., integers_.data(), &info_);
      };
      is_complex(dtype_) ? call(reals_.data()) : call();
    });
    // Divide and conquer fails on a few matrices that the slower QR iteration can factorize.
    if (info_ != 0) {
      a_.load(p_.a, index);
      with_workspace(Lapack::gesvd, [&](void* work, int size) {
        const auto call = [&](const auto&... real_workspace) {
          lapack_(Lapack::gesvd, job, job, m_, n_, a_.at(), a_.leading(), values, u_.at(), u_.leading(), vh_.at(),
                  vh_.leading(), work, size, real_workspace..., &info_);
        };
        is_complex(dtype_) ? call(reals_.data()) : call();
      });
    }
    u_.store(p_.left, index);
    vh_.store(p_.right, index);
    return info_ == 0;
  }

  /// Returns true, since such a matrix is no fault.
  bool give_nan(int64_t index) const {
    std::array<double, 2> nan{};
    nan.fill(std::numeric_limits<double>::quiet_NaN());
    for (const View* result : {&p_.left, &p_.right, &p_.values}) {
      if (!*result) continue;
      convert({reinterpret_cast<std::byte*>(nan.data()), cf64, 0}, packed(row_of(*result, index), result->dtype),
              result->count() / result->shape[0]);
    }
    return true;
  }

  static std::byte* row_of(const View& result, int64_t index) {
    return result.data + index * result.strides[0] * element_size(result.dtype);
  }

  /// LAPACK keeps matrices in its workspace, so that needs the spare column of a ColumnMajor too.
  detail::Buffer array_of(DType dtype, int64_t count) const {
    return detail::Buffer((count + std::max(m_, n_) + 16) * element_size(dtype));
  }

  /// Calls `call(work, size)`. Before the first matrix, it calls it to ask for the size too.
  template <class Call>
  void with_workspace(Lapack::Routine routine, const Call& call) {
    Workspace& workspace = workspaces_[routine];
    if (workspace.size == 0) {
      std::array<float, 2> in_single{};
      std::array<double, 2> in_double{};
      call(real_dtype(dtype_) == f32 ? static_cast<void*>(&in_single) : &in_double, -1);
      // In single precision a large size may have been rounded down.
      double size = std::max({1.0, in_double[0], std::ceil(in_single[0] * (1 + 0x1p-23))});
      // This routine asks for too little to apply its reflections in blocks.
      if (routine == Lapack::heevd) size += 64 * (n_ + 65);
      check_lapack_size(size, p_.a, p_.origin.op);
      workspace = {array_of(dtype_, static_cast<int64_t>(size)), static_cast<int>(size)};
    }
    call(workspace.memory.data(), workspace.size);
  }

  struct Workspace {
    detail::Buffer memory;
    int size = 0;
  };

  const FactorProblem& p_;
  DType dtype_;
  int m_, n_, k_;
  Lapack lapack_;
  ColumnMajor a_, u_, vh_;
  /// These are the scales of Householder reflections, and the workspaces that are not in the dtype.
  detail::Buffer scales_, reals_, integers_;
  int real_count_ = 0, integer_count_ = 0;
  std::array<Workspace, Lapack::routine_count> workspaces_;
  int info_ = 0;
};

}  // namespace

double lapack_factor_cycles(const FactorProblem& problem) {
  const double longer = to_double(std::max(problem.a.shape[1], problem.a.shape[2]));
  const double k = to_double(std::min(problem.a.shape[1], problem.a.shape[2]));
  // Only the costs of LU and Cholesky meet a rival's. The others choose the number of threads.
  const double weight = problem.kind == Factorization::cholesky ? 0.5 : problem.kind == Factorization::lu ? 1 : 8;
  const double each = 1200 + weight * longer * k * (25 + blas_cycles(problem.a.dtype, k));
  return lapack_problem_cycles + to_double(problem.a.shape[0]) * each;
}

void lapack_factor(const FactorProblem& problem) {
  const double longer = to_double(std::max(problem.a.shape[1], problem.a.shape[2]));
  const double k = to_double(std::min(problem.a.shape[1], problem.a.shape[2]));
  const bool iterates = problem.kind == Factorization::eigh || problem.kind == Factorization::svd;
  // LAPACK works out the size of its workspace in 32 bits, so asking it would be too late.
  double largest = (longer + 16) * k;
  if (problem.kind == Factorization::eigh) largest = 2 * k * (k + 128);
  if (problem.kind == Factorization::svd) largest = std::max(5 * k * (k + 128), 2 * k * (longer + k + 1));
  for (const View* result : {&problem.left, &problem.right}) {
    if (*result) largest = std::max(largest, to_double(result->shape[1] + 16) * to_double(result->shape[2]));
  }
  check_lapack_size(largest, problem.a, problem.origin.op);
  const MatrixFault fault = iterates ? MatrixFault::no_convergence : MatrixFault::indefinite;
  if (!for_each_matrix<FactorWorker>(problem, lapack_factor_cycles(problem), fault)) lanes_factor(problem);
}

}  // namespace argand::kernels::cpu
