#pragma once

#include <argand/kernels/linalg.hpp>
#include <argand/tensor/autocast.hpp>
#include <argand/tensor/primitive.hpp>

#include <cstdint>
#include <functional>

// What the solvers and the factorizations share. A matrix is the last two dimensions of a tensor.
namespace argand::detail::linalg {

/// The dtypes of one call, which computes in 32 bits or more and rounds once. Autocast lowers none of its steps, and
/// leaves its results in 32 bits.
class Precision {
 public:
  /// Checks that the operands go together. `b` is absent if it is null.
  Precision(std::string_view op, const Tensor& a, const Tensor* b = nullptr);

  // These keep a real tensor real.
  Tensor widen(const Tensor& operand) const;
  Tensor round(const Tensor& result) const;

 private:
  DType dtype_;
  NoAutocast steps_;
};

// These two give the shape.
const Shape& require_matrices(std::string_view op, const Tensor& a);
const Shape& require_square(std::string_view op, const Tensor& a);

/// The spacing of a dtype's numbers at 1.
double epsilon_of(DType dtype);

inline Shape leading_dims(const Shape& shape) { return part(shape, 0, shape.size() - 2); }
inline Tensor transposed(const Tensor& a) { return a.transpose(-2, -1); }
inline kernels::MatrixOrigin origin_of(const Inputs& in) { return {in.op(), leading_dims(in.view(0).shape)}; }

/// The spec of a row-major result with the batch dimensions, dtype and device of `a`, and then these sizes.
TensorSpec batch_spec(const View& a, const Shape& sizes);
/// The same for real values.
TensorSpec real_batch_spec(const View& a, const Shape& sizes);

/// The tensor with one batch dimension before its last `rank`, as the kernels take it. A result is never copied.
Tensor flat_batch(const Tensor& x, int rank = 2);

/// The identity matrix of the dtype and device of `model`.
Tensor identity_for(const Tensor& model, int64_t rows, int64_t columns);
/// A boolean [n, n] that is true on the diagonal.
Tensor diagonal_mask(int64_t n, Device device);
/// A view of the main diagonals.
Tensor diagonals(const Tensor& a);
/// a - a^H.
Tensor minus_adjoint(const Tensor& a);
/// The lower triangle of a, with its adjoint above the diagonal.
Tensor mirror_lower(const Tensor& a);

// The products a b, a^H b and a b^H, which copy no factor.
Tensor times(std::string_view op, const Tensor& a, const Tensor& b);
Tensor adjoint_times(std::string_view op, const Tensor& a, const Tensor& b);
Tensor times_adjoint(std::string_view op, const Tensor& a, const Tensor& b);

/// Whether the right-hand side of a system holds vectors, by PyTorch's rule.
bool holds_vectors(const Shape& a, const Shape& b);

/// Maps right-hand sides [..., m, k] to [..., n, k], where both have the batch dimensions and the dtype of the matrix.
using Solver = std::function<Tensor(const Tensor& b)>;

/// Applies the solver of `a` to any right-hand sides that broadcast with it. All that share a matrix become the columns
/// of one system, as do the two parts of complex ones for a real matrix, so each matrix is factorized once.
Tensor solve_broadcast(std::string_view op, const Tensor& a, const Tensor& b, const Solver& solver);

}  // namespace argand::detail::linalg
