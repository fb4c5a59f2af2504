// Linear systems, the inverse and Cholesky's factorization. The determinants are in determinant.cpp.
#include <argand/ops/arithmetic.hpp>
#include <argand/ops/detail/table.hpp>
#include <argand/ops/linalg/detail/substitution.hpp>
#include <argand/ops/linalg/matrices.hpp>
#include <argand/ops/linalg/solve.hpp>
#include <argand/tensor/apply.hpp>

namespace argand {

using namespace detail;
using namespace detail::linalg;
using kernels::MatrixForm;

namespace {

/// Solves a x = b for a general matrix.
struct GeneralSystem {
  static constexpr std::string_view name = "solve";
  /// Whether the LU factors are results too. The gradient needs them.
  bool keeps_factors = false;
  Fields fields() { return {{"keeps_factors", keeps_factors}}; }

  TensorSpecs infer(const Inputs& in) const {
    TensorSpecs specs = {Substitution::infer(in)};
    if (keeps_factors) std::ranges::copy(LuFactors::specs_for(in.view(0)), std::back_inserter(specs));
    return specs;
  }
  void run(const Inputs& in, const Results& out) const {
    const Tensor a = flat_batch(in[0]);
    const Tensor b = flat_batch(in[1]);
    run_solver({.form = MatrixForm::general,
                .a = view_of(a),
                .b = view_of(b),
                .x = view_of(flat_batch(out[0])),
                .factors = keeps_factors ? view_of(flat_batch(out[1])) : View(),
                .pivots = keeps_factors ? view_of(flat_batch(out[2], 1)) : View(),
                .origin = origin_of(in)});
  }
  void save(const Saver& save) const {
    save.input(0);
    if (save.needs(0)) save.result(0);
    if (!keeps_factors) return;
    save.result(1);
    save.result(2);
  }
  /// The factors are missing only where a trace that was made without gradients is replayed with them.
  Gradients gradient(const GradientContext& back) const {
    const LuFactors factors =
        keeps_factors ? LuFactors{back.result(1), back.result(2)} : factorize_lu(back.op(), back.input(0));
    return Substitution{MatrixForm::lu_factors}.system_gradients(back, factors);
  }
};

struct Cholesky {
  static constexpr std::string_view name = "cholesky";
  bool upper = false;
  Fields fields() { return {{"upper", upper}}; }

  // If a = U^H U, then the transpose of U is the lower factor of the transpose of a. So U is column-major.
  TensorSpec infer(const Inputs& in) const {
    const View& a = in.view(0);
    Shape order = row_major_order(a.rank());
    if (upper) std::swap(order[-2], order[-1]);
    return {a.shape, a.dtype, a.device, order};
  }
  void run(const Inputs& in, const Tensor& out) const {
    const Tensor a = flat_batch(upper ? transposed(in[0]) : in[0]);
    kernels::factor({.kind = kernels::Factorization::cholesky,
                     .a = view_of(a),
                     .left = view_of(flat_batch(upper ? transposed(out) : out)),
                     .origin = origin_of(in)});
  }
  static void save(const Saver& save) { save.result(); }

  /// L^-H F L^-1, where F is half the lower triangle of L^H grad, mirrored above the diagonal.
  Gradients gradient(const GradientContext& back) const {
    const std::string_view op = back.op();
    const Tensor l = upper ? adjoint(back.result()) : back.result();
    const Tensor half = adjoint_times(op, l, upper ? adjoint(back.grad()) : back.grad()) * 0.5;
    const Tensor left = Substitution{.form = MatrixForm::lower, .adjoint = true}(op, l, mirror_lower(half));
    return {transposed(Substitution{MatrixForm::upper}(op, transposed(l), transposed(left)))};
  }
};

Tensor solve_general(std::string_view op, const Tensor& a, const Tensor& b) {
  return apply(op, GeneralSystem{needs_record(a, b)}, a, b)[0];
}

/// Solves a x = b, or x a = b by transposing both sides. `solver` takes the matrix of a system of the first kind.
Tensor solve_system(std::string_view op, const Tensor& a, const Tensor& b, bool left, bool takes_vectors,
                    const std::function<Tensor(const Tensor&, const Tensor&)>& solver) {
  const Precision precision(op, a, &b);
  const Shape& shape = require_square(op, a);
  const bool vectors = takes_vectors && holds_vectors(shape, b.shape());
  if ((!vectors && b.dim() < 2) || b.size(left && !vectors ? -2 : -1) != shape[-1]) {
    fail(op, "for a matrix of shape {}, the right-hand side must be {}{}, but has shape {}", shape,
         left ? fmt::format("[..., {}, k]", shape[-1]) : fmt::format("[..., k, {}]", shape[-1]),
         takes_vectors ? fmt::format(", or vectors of length {}", shape[-1]) : "", b.shape());
  }
  const Tensor matrix = precision.widen(left ? a : transposed(a));
  const Tensor sides = precision.widen(vectors ? b.unsqueeze(-1) : left ? b : transposed(b));
  const Tensor x = precision.round(
      solve_broadcast(op, matrix, sides, [&](const Tensor& columns) { return solver(matrix, columns); }));
  return vectors ? x.squeeze(-1) : left ? x : transposed(x);
}

}  // namespace

Tensor solve(const Tensor& a, const Tensor& b, const SolveOptions& options) {
  constexpr std::string_view op = "solve";
  return solve_system(op, a, b, options.left, true,
                      [&](const Tensor& matrix, const Tensor& sides) { return solve_general(op, matrix, sides); });
}

Tensor solve_triangular(const Tensor& a, const Tensor& b, const SolveTriangularOptions& options) {
  constexpr std::string_view op = "solve_triangular";
  const Substitution substitute{.form = options.upper == options.left ? MatrixForm::upper : MatrixForm::lower,
                                .unit_diagonal = options.unitriangular};
  return solve_system(op, a, b, options.left, false,
                      [&](const Tensor& matrix, const Tensor& sides) { return substitute(op, matrix, sides); });
}

Tensor inv(const Tensor& a) {
  constexpr std::string_view op = "inv";
  const Precision precision(op, a);
  const Shape& shape = require_square(op, a);
  const Tensor matrix = precision.widen(a);
  return precision.round(solve_general(op, matrix, identity_for(matrix, shape[-1], shape[-1]).expand(shape)));
}

Tensor cholesky(const Tensor& a, const CholeskyOptions& options) {
  constexpr std::string_view op = "cholesky";
  const Precision precision(op, a);
  require_square(op, a);
  return precision.round(apply(op, Cholesky{options.upper}, precision.widen(a)));
}

}  // namespace argand

namespace argand::table {

template <>
Members members_of(SolveOptions& o) {
  return {{"left", o.left}};
}

template <>
Members members_of(SolveTriangularOptions& o) {
  return {{"upper", o.upper}, {"left", o.left}, {"unitriangular", o.unitriangular}};
}

template <>
Members members_of(CholeskyOptions& o) {
  return {{"upper", o.upper}};
}

void list_solve(Table& table) {
  table.add("solve", solve, {"A", "B"});
  table.add("solve_triangular", solve_triangular, {"A", "B"});
  table.add("inv", inv, {"A"});
  table.add("cholesky", cholesky, {"A"});
  table.add("det", det, {"A"});
  table.add("slogdet", slogdet, {"A"});
}

}  // namespace argand::table
