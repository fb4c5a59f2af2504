#include <argand/kernels/cpu/backend.hpp>
#include <argand/kernels/cpu/part_balance.hpp>
#include <argand/kernels/cpu/product.hpp>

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

void run_3m(const GemmProblem& problem) {
  run(problem, may_have_lopsided_results(problem) ? Accuracy::elementwise : Accuracy::normwise);
}

bool has_complex_factors(const GemmProblem& problem) {
  return is_complex(problem.a.dtype) && is_complex(problem.b.dtype);
}

bool pays(const GemmProblem& problem) {
  const int row = problem.c.rank() - 2;
  return has_complex_factors(problem) &&
         three_multiplications_pay({1, problem.c.shape[row], problem.c.shape.back(), problem.a.shape.back(),
                                    product_arithmetic({problem.a.dtype, problem.b.dtype, problem.c.dtype})});
}

}  // namespace

void gemm_packed(const GemmProblem& problem) { run(problem, Accuracy::elementwise); }

Implementation<GemmProblem> packed3m_gemm() {
  return {"packed3m", run_3m, has_complex_factors, pays, Accuracy::checked};
}

}  // namespace argand::kernels::cpu
