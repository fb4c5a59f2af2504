// These are the CPU's own matrix products (GEMM), which pack their factors and block them for the caches in the manner
// of Goto and BLIS. "packed" takes four real multiplications for a complex one, and "packed3m" takes three, by Gauss's
// 3M method. Operands may have any strides and floating dtypes; blocks are converted as they are read.
//
//   product.*             the blocked, threaded loops, which im2col convolution uses too
//   product_plan.*        the choice of a kernel, and the sizes of tasks and cache blocks
//   micro_kernels.*       the vector kernels, built on the register tile of micro_kernel-inl.hpp
//   packing-inl.hpp       the packing of panels, and the planes of the 3M method
//   thin_kernels-inl.hpp  products with very few rows or columns, which are bound by memory
//   finish_sums.cpp       the epilogue, which combines real sums, adds the bias and rounds
//   part_balance.*        the test for data on which the 3M method would lose digits
//
// Batches of tiny products go to linalg/lanes_gemm.cpp instead.
//
// In this folder a *register tile* is the block of sums that a micro-kernel holds in registers, and a plain *tile* is
// the cache block of results that one task computes. Neither has to do with the overlap-save tiles of conv/fourier/.
//
// All implementations of a product have the same terms, so a cost is the cycles for each multiply-add of vectors in the
// textbook method.
#include <argand/kernels/cpu/backend.hpp>
#include <argand/kernels/cpu/gemm/gemm_cost.hpp>
#include <argand/kernels/cpu/gemm/part_balance.hpp>
#include <argand/kernels/cpu/gemm/product.hpp>

namespace argand::kernels::cpu {
namespace {

void run(const GemmProblem& problem, Accuracy accuracy) {
  const int row = problem.c.rank() - 2;
  const int column = row + 1;
  const Shape batch = detail::row_major_order(row);
  const MatrixFactor left(Matrix(problem.a, batch, {row}, {column}), problem.conjugate_a);
  const MatrixFactor right(Matrix(problem.b, batch, {column}, {row}), problem.conjugate_b);
  Product product{&left, &right, problem.a.shape[column], Matrix(problem.c, batch, {row}, {column})};
  if (problem.bias) product.bias = Matrix(problem.bias.broadcast_to(problem.c.shape), batch, {row}, {column});
  multiply(product, accuracy);
}

void run_4m(const GemmProblem& problem) { run(problem, Accuracy::elementwise); }

void run_3m(const GemmProblem& problem) {
  run(problem, may_have_lopsided_results(problem) ? Accuracy::elementwise : Accuracy::normwise);
}

bool has_complex_factors(const GemmProblem& problem) {
  return is_complex(problem.a.dtype) && is_complex(problem.b.dtype);
}

template <bool Uses3m>
std::optional<Plan<GemmProblem>> plan(const GemmProblem& problem, double most_cost) {
  if (Uses3m && !has_complex_factors(problem)) return std::nullopt;
  double cost = packed_gemm_cost;
  if (Uses3m) {
    cost *= relative_cost_of_3m({problem.c.shape[problem.c.rank() - 2], problem.c.shape.back(), problem.a.shape.back(),
                                 product_arithmetic({problem.a.dtype, problem.b.dtype, problem.c.dtype})});
  }
  if (cost > most_cost) return std::nullopt;
  return Plan<GemmProblem>{cost, Uses3m ? run_3m : run_4m, product_workspace_limit};
}

}  // namespace

Implementation<GemmProblem> packed_gemm() { return {"packed", plan<false>}; }
Implementation<GemmProblem> packed3m_gemm() { return {"packed3m", plan<true>, Accuracy::checked}; }

}  // namespace argand::kernels::cpu
