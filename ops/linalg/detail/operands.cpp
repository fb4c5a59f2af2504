#include <argand/core/precision.hpp>
#include <argand/kernels/runtime.hpp>
#include <argand/ops/arithmetic.hpp>
#include <argand/ops/compare.hpp>
#include <argand/ops/detail/matrix_product.hpp>
#include <argand/ops/linalg/detail/operands.hpp>
#include <argand/ops/linalg/matrices.hpp>
#include <argand/tensor/creation.hpp>

#include <cmath>

namespace argand::detail::linalg {
namespace {

DType promoted_dtype(std::string_view op, const Tensor& a, const Tensor& b) {
  require_floating(op, view_of(op, a).dtype);
  require_floating(op, view_of(op, b).dtype);
  require_same_device(op, view_of(a), view_of(b));
  return promote_types(a.dtype(), b.dtype());
}

Tensor product_of(std::string_view op, const Tensor& a, bool adjoint_a, const Tensor& b, bool adjoint_b) {
  const MatrixProduct multiply{adjoint_a, adjoint_b, adjoint_a && is_complex(a.dtype()),
                               adjoint_b && is_complex(b.dtype()), accuracy()};
  return apply(op, multiply, a, b, Tensor());
}

/// Solves for right-hand sides of the matrix's dtype whose batch dimensions are the result's.
Tensor solve_as_columns(const Shape& a, const Tensor& b, const Solver& solver) {
  const int rank = b.dim();
  const Shape own = joined(repeated(rank - a.size(), 1), leading_dims(a));
  Shape order;
  Shape shared;
  for (int dim = 0; dim < rank - 2; ++dim) (own[dim] == b.size(dim) ? order : shared).push_back(dim);
  const int rows = order.size();
  order = joined(joined(order, {rank - 2}), joined(shared, {rank - 1}));
  Shape sizes = permuted(b.shape(), order);
  const Shape system = joined(leading_dims(a), {a[-2], product(part(sizes, rows + 1, rank))});
  const Tensor x = solver(b.permute(order).reshape(system));
  sizes[rows] = a[-1];
  Shape inverse = order;
  for (int dim = 0; dim < rank; ++dim) inverse[order[dim]] = dim;
  return x.reshape(sizes).permute(inverse);
}

}  // namespace

Precision::Precision(std::string_view op, const Tensor& a, const Tensor* b)
    : dtype_(autocast_wide(promoted_dtype(op, a, b != nullptr ? *b : a))) {}

Tensor Precision::widen(const Tensor& operand) const {
  return operand.to(with_domain(widened(dtype_), is_complex(operand.dtype())));
}

Tensor Precision::round(const Tensor& result) const {
  return result.to(with_domain(dtype_, is_complex(result.dtype())));
}

const Shape& require_matrices(std::string_view op, const Tensor& a) {
  const Shape& shape = view_of(op, a).shape;
  if (shape.size() < 2) fail(op, "a matrix needs 2 dimensions, but the shape is {}", shape);
  return shape;
}

const Shape& require_square(std::string_view op, const Tensor& a) {
  const Shape& shape = require_matrices(op, a);
  if (shape[-2] != shape[-1]) fail(op, "the matrix must be square, but the shape is {}", shape);
  return shape;
}

double epsilon_of(DType dtype) { return std::ldexp(1.0, 1 - significant_bits(dtype)); }

TensorSpec batch_spec(const View& a, const Shape& sizes) {
  return {joined(leading_dims(a.shape), sizes), a.dtype, a.device};
}

TensorSpec real_batch_spec(const View& a, const Shape& sizes) {
  return {joined(leading_dims(a.shape), sizes), real_dtype(a.dtype), a.device};
}

Tensor flat_batch(const Tensor& x, int rank) {
  if (!x.defined() || x.dim() == rank + 1) return x;
  const int first = x.dim() - rank;
  return x.reshape(joined({product(part(x.shape(), 0, first))}, part(x.shape(), first, x.dim())));
}

Tensor identity_for(const Tensor& model, int64_t rows, int64_t columns) {
  return eye(rows, {.m = columns, .dtype = model.dtype(), .device = model.device()});
}

Tensor diagonal_mask(int64_t n, Device device) { return eye(n, {.dtype = boolean, .device = device}); }

Tensor diagonals(const Tensor& a) { return diagonal(a, {.dim1 = -2, .dim2 = -1}); }

Tensor minus_adjoint(const Tensor& a) { return a - adjoint(a); }

Tensor mirror_lower(const Tensor& a) {
  const Tensor index = arange(a.size(-1), i32, a.device());
  return where(index.unsqueeze(1) >= index, a, adjoint(a));
}

Tensor times(std::string_view op, const Tensor& a, const Tensor& b) { return product_of(op, a, false, b, false); }

Tensor adjoint_times(std::string_view op, const Tensor& a, const Tensor& b) {
  return product_of(op, a, true, b, false);
}

Tensor times_adjoint(std::string_view op, const Tensor& a, const Tensor& b) {
  return product_of(op, a, false, b, true);
}

bool holds_vectors(const Shape& a, const Shape& b) { return b.size() == 1 || b == part(a, 0, a.size() - 1); }

Tensor solve_broadcast(std::string_view op, const Tensor& a, const Tensor& b, const Solver& solver) {
  const Shape& matrix = a.shape();
  const Shape batch = broadcast_shapes(op, leading_dims(matrix), leading_dims(b.shape()));
  const int64_t columns = b.size(-1);
  if (is_complex(b.dtype()) && !is_complex(a.dtype())) {
    const Tensor parts = solve_broadcast(op, a, view_as_real(b).flatten(-2, -1), solver);
    return view_as_complex(parts.reshape(joined(batch, {matrix[-1], columns, 2})));
  }
  Tensor sides = b.to(a.dtype());
  if (leading_dims(b.shape()) != batch) sides = sides.expand(joined(batch, {matrix[-2], columns}));
  return leading_dims(matrix) == batch ? solver(sides) : solve_as_columns(matrix, sides, solver);
}

}  // namespace argand::detail::linalg
