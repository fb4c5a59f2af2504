#pragma once

#include <argand/kernels/linalg/matrix_fault.hpp>

#include <atomic>
#include <limits>

// The CPU's implementations of kernels/linalg.hpp.
namespace argand::kernels::cpu {

void lapack_factor(const FactorProblem& problem);
void lapack_solve(const SolveProblem& problem);
/// These take matrices of any size, but are fast only for tiny ones. The first does LU and Cholesky.
void lanes_factor(const FactorProblem& problem);
void lanes_solve(const SolveProblem& problem);

double lapack_factor_cycles(const FactorProblem& problem);
double lapack_solve_cycles(const SolveProblem& problem);
double lanes_factor_cycles(const FactorProblem& problem);
double lanes_solve_cycles(const SolveProblem& problem);

/// Finds the first faulty matrix of a batch, in whatever order the threads meet them.
class FirstFault {
 public:
  void note(int64_t index) {
    for (int64_t known = first_; index < known && !first_.compare_exchange_weak(known, index);) {
    }
  }
  /// Returns whether the matrix comes after a faulty one, so that nobody will see its results.
  bool precedes(int64_t index) const { return first_.load(std::memory_order_relaxed) < index; }
  void throw_if_any(MatrixFault fault, const MatrixOrigin& origin) const {
    if (first_ != none) fail_matrix(fault, origin, first_);
  }

 private:
  static constexpr int64_t none = std::numeric_limits<int64_t>::max();
  std::atomic<int64_t> first_ = none;
};

}  // namespace argand::kernels::cpu
