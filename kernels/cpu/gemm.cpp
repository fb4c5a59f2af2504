#include <argand/kernels/cpu/backend.hpp>
#include <argand/kernels/cpu/product.hpp>

namespace argand::kernels::cpu {

void gemm_packed(const GemmProblem& problem) {
  const int row = problem.c.rank() - 2;
  const int column = row + 1;
  const Shape batch = detail::row_major_order(row);
  const MatrixFactor left(Matrix(problem.a, batch, {row}, {column}), problem.conjugate_a);
  const MatrixFactor right(Matrix(problem.b, batch, {column}, {row}), problem.conjugate_b);
  Product product{&left, &right, problem.a.shape[column], Matrix(problem.c, batch, {row}, {column})};
  if (problem.bias) product.bias = Matrix(problem.bias.broadcast_to(problem.c.shape), batch, {row}, {column});
  multiply(product);
}

}  // namespace argand::kernels::cpu
