#include <argand/kernels/copy.hpp>
#include <argand/ops/arithmetic.hpp>
#include <argand/ops/compare.hpp>
#include <argand/ops/complex.hpp>
#include <argand/ops/detail/matrix_product.hpp>
#include <argand/ops/detail/table.hpp>
#include <argand/ops/linalg/detail/operands.hpp>
#include <argand/ops/linalg/matrices.hpp>
#include <argand/ops/reduction.hpp>
#include <argand/tensor/creation.hpp>

namespace argand {

using namespace detail;

namespace {

View diagonal_of(std::string_view op, const View& x, int64_t offset, int64_t dim1, int64_t dim2) {
  if (x.rank() < 2) fail(op, "at least 2 dimensions are needed, but the shape is {}", x.shape);
  const int rows = checked_dim(op, dim1, x.rank());
  const int columns = checked_dim(op, dim2, x.rank());
  if (rows == columns) fail(op, "dim1 and dim2 must differ, but are {} and {} for the shape {}", dim1, dim2, x.shape);
  const int64_t shift = std::clamp(offset, -x.shape[rows], x.shape[columns]);
  const int64_t first_row = std::max<int64_t>(-shift, 0);
  const int64_t first_column = std::max<int64_t>(shift, 0);
  const int64_t length = std::min(x.shape[rows] - first_row, x.shape[columns] - first_column);
  View result = x.slice(rows, first_row, length).slice(columns, first_column, length);
  const auto without_both = [&](const Shape& all) {
    return erased(erased(all, std::max(rows, columns)), std::min(rows, columns));
  };
  result.shape = joined(without_both(x.shape), {length});
  result.strides = joined(without_both(x.strides), {x.strides[rows] + x.strides[columns]});
  return result;
}

struct Diagonal {
  static constexpr std::string_view name = "diagonal";
  int64_t offset = 0;
  int64_t dim1 = 0;
  int64_t dim2 = 1;
  Fields fields() { return {{"offset", offset}, {"dim1", dim1}, {"dim2", dim2}}; }

  View view(const Inputs& in) const { return diagonal_of(in.op(), in.view(0), offset, dim1, dim2); }
  Gradients gradient(const GradientContext& back) const;
};

/// The adjoint of Diagonal: a tensor of `shape` that is zero but on that diagonal.
struct FromDiagonal {
  static constexpr std::string_view name = "from_diagonal";
  int64_t offset = 0;
  int64_t dim1 = 0;
  int64_t dim2 = 1;
  Shape shape;
  Fields fields() { return {{"offset", offset}, {"dim1", dim1}, {"dim2", dim2}, {"shape", shape}}; }

  TensorSpec infer(const Inputs& in) const { return {shape, in.view(0).dtype, in.view(0).device}; }
  void run(const Inputs& in, const Tensor& out) const {
    kernels::fill(view_of(out), 0);
    kernels::copy(in.view(0), diagonal_of(in.op(), view_of(out), offset, dim1, dim2));
  }
  Gradients gradient(const GradientContext& back) const {
    return {apply(back.op(), Diagonal{offset, dim1, dim2}, back.grad())};
  }
};

Gradients Diagonal::gradient(const GradientContext& back) const {
  return {apply(back.op(), FromDiagonal{offset, dim1, dim2, back.input_shape(0)}, back.grad())};
}

Tensor triangle(std::string_view op, const Tensor& x, int64_t offset, bool upper) {
  const Shape& shape = linalg::require_matrices(op, x);
  const int64_t shift = std::clamp(offset, -shape[-2], shape[-1]);
  const Tensor on_diagonal = arange(shift, shift + shape[-2], i64, x.device()).unsqueeze(1);
  const Tensor column = arange(shape[-1], i64, x.device());
  // As a zero, `false` widens no dtype.
  return where(upper ? column >= on_diagonal : column <= on_diagonal, x, false);
}

void require_two_vectors(std::string_view op, const Tensor& a, const Tensor& b) {
  require_same_device(op, view_of(op, a), view_of(op, b));
  if (a.dim() != 1 || b.dim() != 1) {
    fail(op, "both operands must be vectors, but the shapes are {} and {}", a.shape(), b.shape());
  }
}

}  // namespace

Tensor eye(int64_t n, const EyeOptions& options) {
  const int64_t m = options.m.value_or(n);
  if (n < 0 || m < 0) fail("eye", "the sizes cannot be negative, but are {} and {}", n, m);
  Tensor identity = allocate("eye", {n, m}, options.dtype, options.device);
  kernels::fill(view_of(identity), 0);
  kernels::fill(diagonal_of("eye", view_of(identity), 0, 0, 1), 1);
  return identity;
}

Tensor diagonal(const Tensor& x, const DiagonalOptions& options) {
  return apply("diagonal", Diagonal{options.offset, options.dim1, options.dim2}, x);
}

Tensor tril(const Tensor& x, int64_t diagonal) { return triangle("tril", x, diagonal, false); }
Tensor triu(const Tensor& x, int64_t diagonal) { return triangle("triu", x, diagonal, true); }

Tensor adjoint(const Tensor& x) {
  linalg::require_matrices("adjoint", x);
  return (is_complex(x.dtype()) ? conj(x) : x).transpose(-2, -1);
}

Tensor outer(const Tensor& a, const Tensor& b) {
  require_two_vectors("outer", a, b);
  return a.unsqueeze(1) * b;
}

Tensor vdot(const Tensor& a, const Tensor& b) {
  require_two_vectors("vdot", a, b);
  if (a.numel() != b.numel()) fail("vdot", "the lengths must be equal, but are {} and {}", a.numel(), b.numel());
  if (!is_floating(a.dtype()) || !is_floating(b.dtype())) return sum(conj(a) * b);
  const MatrixProduct multiply{.conjugate_a = is_complex(a.dtype()), .accuracy = Accuracy::elementwise};
  return apply("vdot", multiply, a.unsqueeze(0), b.unsqueeze(1), Tensor()).reshape({});
}

}  // namespace argand

namespace argand::table {

template <>
Members members_of(EyeOptions& o) {
  return {{"m", o.m}, {"dtype", o.dtype}, {"device", o.device}};
}

template <>
Members members_of(DiagonalOptions& o) {
  return {{"offset", o.offset}, {"dim1", o.dim1}, {"dim2", o.dim2}};
}

void list_matrices(Table& table) {
  table.add<Tensor(int64_t, const EyeOptions&)>("eye", eye, {"n"});
  table.add("diagonal", diagonal, {"input"}).summarize("Gives a copy, where PyTorch gives a view.");
  table.add<Tensor(const Tensor&, int64_t)>("tril", tril, {"input", {"diagonal", 0}});
  table.add<Tensor(const Tensor&, int64_t)>("triu", triu, {"input", {"diagonal", 0}});
  table.add("adjoint", adjoint, {"input"}).summarize("Gives a copy, where PyTorch gives a view.");
  table.add("outer", outer, {"input", "vec2"});
  table.add("vdot", vdot, {"input", "other"});
}

}  // namespace argand::table
