#include <argand/kernels/gemm.hpp>
#include <argand/kernels/runtime.hpp>
#include <argand/ops/detail/matrix_product.hpp>
#include <argand/ops/detail/table.hpp>
#include <argand/ops/detail/weighted.hpp>
#include <argand/ops/matmul.hpp>

namespace argand {

using namespace detail;

namespace {

Shape batch_of(const Shape& shape) { return part(shape, 0, shape.size() - 2); }

/// A factor as the kernel reads it, with the batch dimensions of the result.
View gemm_operand(const View& factor, bool transposed, const Shape& result) {
  Shape shape = result;
  shape[-2] = factor.shape[-2];
  shape[-1] = factor.shape[-1];
  const View batched = shape == factor.shape ? factor : factor.broadcast_to(shape);
  return transposed ? batched.transpose(shape.size() - 2, shape.size() - 1) : batched;
}

/// One side of a product, and how it is read.
struct Factor {
  const Tensor& tensor;
  bool transposed;
  bool conjugated;
};

/// The gradient of one factor, in that factor's own memory order. It is the product of `left` and `right`, or the
/// transpose of that if the forward pass read the factor `transposed`.
Tensor factor_gradient(const GradientContext& back, std::size_t input, bool transposed, const Factor& left,
                       const Factor& right, Accuracy accuracy) {
  const TensorSpec spec = back.input_spec(input);
  // The gradient of a broadcast factor is still to be summed, so it is not rounded yet.
  const DType dtype = batch_of(spec.shape) == batch_of(back.grad().shape()) ? spec.dtype : widened(spec.dtype);
  // A column-major product is the transpose of the row-major one with the factors swapped and transposed.
  const bool is_column_major = spec.order.back() == spec.shape.size() - 2;
  const bool swaps = is_column_major != transposed && std::min(spec.shape[-2], spec.shape[-1]) > 1;
  const Factor& a = swaps ? right : left;
  const Factor& b = swaps ? left : right;
  const MatrixProduct product{
      a.transposed != swaps, b.transposed != swaps, a.conjugated, b.conjugated, accuracy, dtype};
  Tensor gradient = apply(back.op(), product, a.tensor, b.tensor, Tensor());
  return swaps == transposed ? std::move(gradient) : gradient.transpose(-2, -1);
}

/// Multiplies x [..., k] by one matrix, as a single large product.
Tensor multiply_rows(std::string_view op, const MatrixProduct& multiply, const Tensor& x, const Tensor& matrix,
                     const Tensor& bias) {
  if (x.dim() == 2) return apply(op, multiply, x, matrix, bias);
  const Shape leading = part(x.shape(), 0, x.dim() - 1);
  const Tensor rows = apply(op, multiply, x.reshape({product(leading), x.shape().back()}), matrix, bias);
  return rows.reshape(joined(leading, {rows.size(1)}));
}

}  // namespace

TensorSpec MatrixProduct::infer(const Inputs& in) const {
  const Shape& a = in.view(0).shape;
  const Shape& b = in.view(1).shape;
  const int64_t columns = b[transpose_b ? -2 : -1];
  const DType result = product_dtype(in, columns, dtype);
  const Shape batch = broadcast_shapes(in.op(), batch_of(a), batch_of(b));
  return {joined(batch, {a[transpose_a ? -1 : -2], columns}), result, in.view(0).device};
}

void MatrixProduct::run(const Inputs& in, const Tensor& out) const {
  const View& c = view_of(out);
  const Tensor b = kernel_weight(in);
  kernels::gemm({gemm_operand(in.view(0), transpose_a, c.shape), gemm_operand(view_of(b), transpose_b, c.shape), c,
                 in.optional_view(2), conjugate_a, conjugate_b, accuracy});
}

// For c = a b, the gradients are grad b^H and a^H grad. That of a conjugated factor is conjugated in turn.
Gradients MatrixProduct::gradient(const GradientContext& back) const {
  const bool conjugates_other = conjugate_a == conjugate_b;
  Gradients gradients = {{}, {}, back.grad()};
  if (back.needs(0)) {
    gradients[0] = factor_gradient(back, 0, transpose_a, {back.grad(), false, conjugate_a},
                                   {back.input(1), !transpose_b, conjugates_other}, accuracy);
  }
  if (back.needs(1)) {
    gradients[1] = factor_gradient(back, 1, transpose_b, {back.input(0), !transpose_a, conjugates_other},
                                   {back.grad(), false, conjugate_b}, accuracy);
  }
  return gradients;
}

Tensor matmul(const Tensor& a, const Tensor& b) {
  const Shape& left = view_of("matmul", a).shape;
  const Shape& right = view_of("matmul", b).shape;
  if (left.empty() || right.empty()) {
    fail("matmul", "both operands need a dimension, but the shapes are {} and {}; use * for a scalar", left, right);
  }
  const int64_t depth = right[std::max(right.size() - 2, 0)];
  if (left.back() != depth) {
    fail("matmul", "the inner sizes {} and {} differ (shapes {} and {})", left.back(), depth, left, right);
  }
  const MatrixProduct multiply{.accuracy = accuracy()};
  if (right.size() == 1) return multiply_rows("matmul", multiply, a, b.unsqueeze(1), {}).squeeze(-1);
  if (right.size() == 2) return multiply_rows("matmul", multiply, a, b, {});
  if (left.size() == 1) return apply("matmul", multiply, a.unsqueeze(0), b, Tensor()).squeeze(-2);
  return apply("matmul", multiply, a, b, Tensor());
}

Tensor dense(const Tensor& x, const Tensor& weight, const Tensor& bias, const DenseOptions& options) {
  const Shape& input = view_of("dense", x).shape;
  const Shape& matrix = view_of("dense", weight).shape;
  if (matrix.size() != 2) fail("dense", "the weight must be [out, in], but has shape {}", matrix);
  if (input.empty() || input.back() != matrix[1]) {
    fail("dense", "the input (shape {}) must end in the {} features that the weight expects (shape {})", input,
         matrix[1], matrix);
  }
  return multiply_rows("dense", {.transpose_b = true, .accuracy = options.accuracy.value_or(accuracy())}, x, weight,
                       bias);
}

}  // namespace argand

namespace argand::table {

template <>
Members members_of(DenseOptions& o) {
  return {{"accuracy", o.accuracy}};
}

void list_matmul(Table& table) {
  table.add("matmul", matmul, {"input", "other"});
  table.add("dense", dense, {"input", "weight", {"bias", std::nullopt}});
  table.add("linear", linear, {"input", "weight", {"bias", std::nullopt}});
}

}  // namespace argand::table
