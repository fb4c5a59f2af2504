// Determinants, from the LU factors. Each primitive here takes the matrix and then the two parts of its LuFactors.
#include <argand/core/precision.hpp>
#include <argand/ops/arithmetic.hpp>
#include <argand/ops/compare.hpp>
#include <argand/ops/complex.hpp>
#include <argand/ops/linalg/detail/substitution.hpp>
#include <argand/ops/linalg/matrices.hpp>
#include <argand/ops/linalg/solve.hpp>
#include <argand/ops/reduction.hpp>
#include <argand/ops/signal/scan.hpp>
#include <argand/tensor/apply.hpp>
#include <argand/tensor/creation.hpp>

#include <limits>

namespace argand {

using namespace detail;
using namespace detail::linalg;

namespace {

constexpr Substitution solve_adjoint_by_lu{.form = kernels::MatrixForm::lu_factors, .adjoint = true};

template <class P>
auto apply_factorized(std::string_view op, const P& primitive, const Tensor& a) {
  const LuFactors factors = factorize_lu(op, a);
  return apply(op, primitive, a, factors.lu, factors.pivots);
}

/// Products of pivots are formed in double precision, so that a 32-bit one overflows only if its value does.
Tensor in_doubles(const Tensor& x) { return x.to(promote_types(x.dtype(), f64)); }

/// -1 for each step of the elimination that swapped two rows, and 1 for the others.
Tensor swap_signs(const Tensor& pivots) {
  return where(pivots == arange(1, pivots.size(-1) + 1, i32, pivots.device()), 1.0, -1.0);
}

/// Writes the adjugate of the upper triangle of `u` over the zeros of `out`, and gives the determinant as [..., 1, 1].
/// It joins the adjugates of two halves without a division, so it holds for zeros on the diagonal too.
Tensor fill_triangular_adjugate(std::string_view op, const Tensor& u, const Tensor& out) {
  const int64_t n = u.size(-1);
  if (n == 1) {
    out.fill_(1);
    return u;
  }
  const auto block = [&](const Tensor& x, bool second_rows, bool second_columns) {
    const Tensor rows = second_rows ? x.slice(-2, n / 2) : x.slice(-2, 0, n / 2);
    return second_columns ? rows.slice(-1, n / 2) : rows.slice(-1, 0, n / 2);
  };
  const Tensor first = block(out, false, false);
  const Tensor second = block(out, true, true);
  const Tensor first_det = fill_triangular_adjugate(op, block(u, false, false), first);
  const Tensor second_det = fill_triangular_adjugate(op, block(u, true, true), second);
  block(out, false, true).copy_(-times(op, times(op, first, block(u, false, true)), second));
  first *= second_det;
  second *= first_det;
  return first_det * second_det;
}

/// The adjoint of the adjugate, which is the gradient of the determinant. It is conj(det a) a^-H if a has an inverse.
struct DeterminantGradient {
  static constexpr std::string_view name = "det_gradient";

  static TensorSpec infer(const Inputs& in) { return {in.view(0).shape, in.view(0).dtype, in.view(0).device}; }

  /// For P a = L U, the adjugate of a is det(P) adj(U) L^-1 P.
  static void run(const Inputs& in, const Tensor& out) {
    if (out.numel() == 0) return;
    const Tensor& lu = in[1];
    const Tensor u = in_doubles(lu);
    const Tensor adjugate = zeros(u.shape(), u.dtype(), u.device());
    fill_triangular_adjugate(in.op(), u, adjugate);
    const Tensor without_u = tril(lu, -1) + identity_for(lu, lu.size(-1), lu.size(-1));
    const Tensor solved = solve_adjoint_by_lu(in.op(), in[0], adjoint(adjugate.to(lu.dtype())), {without_u, in[2]});
    out.copy_(solved * prod(swap_signs(in[2]), -1).unsqueeze(-1).unsqueeze(-1));
  }

  static void save(const Saver& save) { save.input(0); }

  /// A cofactor is linear in each row but its own. So its slope along `grad` is the sum of its values for the matrices
  /// that have one other row taken from `grad`, and that map is its own adjoint. It costs n^4, but divides by nothing.
  static Gradients gradient(const GradientContext& back) {
    const Tensor& a = back.input(0);
    const Tensor is_replaced = diagonal_mask(a.size(-1), a.device()).unsqueeze(-1);
    const Tensor variants = where(is_replaced, back.grad().unsqueeze(-3), a.unsqueeze(-3));
    return {sum(where(is_replaced, 0, apply_factorized(back.op(), DeterminantGradient(), variants)), -3), {}, {}};
  }
};

struct Determinant {
  static constexpr std::string_view name = "det";

  static TensorSpec infer(const Inputs& in) { return batch_spec(in.view(0), {}); }
  static void run(const Inputs& in, const Tensor& out) {
    out.copy_(prod(in_doubles(diagonals(in[1])) * swap_signs(in[2]), -1));
  }
  static void save(const Saver& save) { save.all_inputs(); }
  static Gradients gradient(const GradientContext& back) {
    const Tensor slope = apply(back.op(), DeterminantGradient(), back.input(0), back.input(1), back.input(2));
    return {slope * back.grad().unsqueeze(-1).unsqueeze(-1), {}, {}};
  }
};

struct LogDeterminant {
  static constexpr std::string_view name = "slogdet";

  static TensorSpecs infer(const Inputs& in) { return {batch_spec(in.view(0), {}), real_batch_spec(in.view(0), {})}; }
  static void run(const Inputs& in, const Results& out) {
    const Tensor pivots = in_doubles(diagonals(in[1]));
    out[0].copy_(prod(sgn(pivots) * swap_signs(in[2]), -1));
    out[1].copy_(sum(log(abs(pivots)), -1));
  }
  static void save(const Saver& save) {
    save.all_inputs();
    save.result(0);
  }

  /// The two results are the phase and the real part of log det a, whose gradient is a^-H.
  static Gradients gradient(const GradientContext& back) {
    const Tensor& a = back.input(0);
    Tensor grad = back.grad(1);
    if (back.grad(0).defined() && is_complex(a.dtype())) {
      grad = complex(grad.defined() ? Operand(grad) : 0, (back.grad(0) * conj(back.result(0))).imag());
    }
    if (!grad.defined()) return {zeros_like(a), {}, {}};
    // A singular matrix has no gradient, whatever the kernel makes of a zero pivot.
    grad = where((back.result(0) == 0) & (grad != 0), std::numeric_limits<double>::quiet_NaN(), grad);
    const Tensor scaled = identity_for(a, a.size(-1), a.size(-1)) * grad.unsqueeze(-1).unsqueeze(-1);
    return {solve_adjoint_by_lu(back.op(), a, scaled, {back.input(1), back.input(2)}), {}, {}};
  }
};

}  // namespace

Tensor det(const Tensor& a) {
  constexpr std::string_view op = "det";
  const Precision precision(op, a);
  require_square(op, a);
  return precision.round(apply_factorized(op, Determinant(), precision.widen(a)));
}

SlogdetResult slogdet(const Tensor& a) {
  constexpr std::string_view op = "slogdet";
  const Precision precision(op, a);
  require_square(op, a);
  const Results results = apply_factorized(op, LogDeterminant(), precision.widen(a));
  return {precision.round(results[0]), precision.round(results[1])};
}

}  // namespace argand
