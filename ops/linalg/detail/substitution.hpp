#pragma once

#include <argand/ops/linalg/detail/operands.hpp>

// Solving with a matrix that is triangular or already factorized. In all of this, the operands have one dtype and the
// same batch dimensions.
namespace argand::detail::linalg {

/// The LU factors of a matrix and its row swaps. They have no history: a primitive that reads them also takes the
/// matrix, which gets the gradient.
struct LuFactors {
  static TensorSpecs specs_for(const View& a);

  Tensor lu;
  Tensor pivots;
};

/// A singular matrix is no error here.
LuFactors factorize_lu(std::string_view op, const Tensor& a);

/// Solves a x = b, or a^H x = b, by forward and back substitution. The inputs are a and b, and for the form
/// `lu_factors` also the two parts of LuFactors, which are read in place of a.
struct Substitution {
  static constexpr std::string_view name = "substitution";

  kernels::MatrixForm form = kernels::MatrixForm::lower;
  bool adjoint = false;
  bool unit_diagonal = false;
  Fields fields() { return {{"form", form}, {"adjoint", adjoint}, {"unit_diagonal", unit_diagonal}}; }

  Tensor operator()(std::string_view op, const Tensor& a, const Tensor& b, const LuFactors& factors = {}) const;

  static TensorSpec infer(const Inputs& in);
  void run(const Inputs& in, const Tensor& x) const;
  static void save(const Saver& save);
  Gradients gradient(const GradientContext& back) const;
  /// The gradients of inputs 0 and 1 of a primitive whose first result is the solution.
  Gradients system_gradients(const GradientContext& back, const LuFactors& factors) const;
};

/// Runs the kernel. Without right-hand sides it would be skipped, so it then gets one of zeros to find a singular
/// matrix with.
void run_solver(kernels::SolveProblem problem);

}  // namespace argand::detail::linalg
