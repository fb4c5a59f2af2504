#include <argand/ops/arithmetic.hpp>
#include <argand/ops/linalg/detail/substitution.hpp>
#include <argand/ops/linalg/matrices.hpp>
#include <argand/tensor/apply.hpp>
#include <argand/tensor/creation.hpp>

namespace argand::detail::linalg {

using kernels::MatrixForm;

namespace {

struct LuFactorization {
  static constexpr std::string_view name = "lu_factor";

  static TensorSpecs infer(const Inputs& in) { return LuFactors::specs_for(in.view(0)); }
  static void run(const Inputs& in, const Results& out) {
    const Tensor a = flat_batch(in[0]);
    kernels::factor({.kind = kernels::Factorization::lu,
                     .a = view_of(a),
                     .left = view_of(flat_batch(out[0])),
                     .pivots = view_of(flat_batch(out[1], 1)),
                     .origin = origin_of(in)});
  }
};

}  // namespace

TensorSpecs LuFactors::specs_for(const View& a) {
  return {{.shape = a.shape, .dtype = a.dtype, .device = a.device, .differentiable = false},
          {part(a.shape, 0, a.rank() - 1), i32, a.device}};
}

LuFactors factorize_lu(std::string_view op, const Tensor& a) {
  const Results results = apply(op, LuFactorization(), a);
  return {results[0], results[1]};
}

void run_solver(kernels::SolveProblem problem) {
  if (problem.a.count() == 0) return;
  if (problem.x.count() > 0) return kernels::solve(problem);
  const Tensor b = zeros({problem.a.shape[0], problem.a.shape[1], 1}, problem.a.dtype, problem.a.device);
  const Tensor x = allocate(problem.origin.op, b.shape(), b.dtype(), b.device());
  problem.b = view_of(b);
  problem.x = view_of(x);
  kernels::solve(problem);
}

Tensor Substitution::operator()(std::string_view op, const Tensor& a, const Tensor& b, const LuFactors& factors) const {
  return apply(op, *this, a, b, factors.lu, factors.pivots);
}

TensorSpec Substitution::infer(const Inputs& in) { return {in.view(1).shape, in.view(1).dtype, in.view(1).device}; }

void Substitution::run(const Inputs& in, const Tensor& x) const {
  const Tensor a = flat_batch(in[form == MatrixForm::lu_factors ? 2 : 0]);
  const Tensor b = flat_batch(in[1]);
  const Tensor pivots = flat_batch(in[3], 1);
  run_solver({.form = form,
              .a = view_of(a),
              .b = view_of(b),
              .x = view_of(flat_batch(x)),
              .pivots = view_of(pivots),
              .adjoint = adjoint,
              .unit_diagonal = unit_diagonal,
              .origin = origin_of(in)});
}

void Substitution::save(const Saver& save) {
  for (const std::size_t input : {0, 2, 3}) save.input(input);
  if (save.needs(0)) save.result();
}

Gradients Substitution::gradient(const GradientContext& back) const {
  Gradients gradients = system_gradients(back, {back.input(2), back.input(3)});
  gradients.resize(back.input_count());
  return gradients;
}

// For x = a^-1 b, the gradient of b is y = a^-H grad, and that of a is -y x^H on the elements that were read.
Gradients Substitution::system_gradients(const GradientContext& back, const LuFactors& factors) const {
  const std::string_view op = back.op();
  const Tensor y = Substitution{form, !adjoint, unit_diagonal}(op, back.input(0), back.grad(), factors);
  if (!back.needs(0)) return {{}, y};
  const Tensor whole = adjoint ? times_adjoint(op, back.result(), -y) : times_adjoint(op, -y, back.result());
  if (form == MatrixForm::lu_factors) return {whole, y};
  const int64_t offset = unit_diagonal ? 1 : 0;
  return {form == MatrixForm::upper ? triu(whole, offset) : tril(whole, -offset), y};
}

}  // namespace argand::detail::linalg
