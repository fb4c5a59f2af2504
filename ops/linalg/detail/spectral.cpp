#include <argand/ops/arithmetic.hpp>
#include <argand/ops/compare.hpp>
#include <argand/ops/complex.hpp>
#include <argand/ops/linalg/detail/spectral.hpp>
#include <argand/ops/linalg/matrices.hpp>
#include <argand/ops/reduction.hpp>
#include <argand/tensor/apply.hpp>

#include <cmath>

namespace argand::detail::linalg {
namespace {

/// Adds two terms, either of which may be undefined.
Tensor add_defined(const Tensor& a, const Tensor& b) { return !a.defined() ? b : !b.defined() ? a : a + b; }

/// The sum of the moduli in each column of a cotangent. It is 0 for a vector that the loss does not use.
Tensor column_weights(const Tensor& grad) { return grad.defined() ? sum(abs(grad.detach()), -2) : grad; }

/// Whether the loss uses neither the vectors nor the value of each index.
Tensor is_unused(const Tensor& vector_weights, const Tensor& value_grad) {
  return (value_grad.defined() ? vector_weights + abs(value_grad.detach()) : vector_weights) == 0;
}

Tensor both_of_pair(const Tensor& mask) { return mask.unsqueeze(-1) & mask.unsqueeze(-2); }

/// numerator / x, and 0 where `skipped` holds. No derivative sees the elements that are skipped.
Tensor reciprocal_except(const Tensor& skipped, double numerator, const Tensor& x) {
  return where(skipped, 0, numerator / where(skipped, 1, x));
}

/// 1 / (2 (values[j] - values[i])) off the diagonal. Equal values give an infinity, since their vectors are arbitrary,
/// unless the loss uses neither of them.
Tensor half_inverse_gaps(const Tensor& values, const Tensor& unused) {
  const Tensor gaps = values.unsqueeze(-2) - values.unsqueeze(-1);
  const Tensor is_own = diagonal_mask(values.size(-1), values.device());
  return reciprocal_except(is_own | ((gaps == 0) & both_of_pair(unused)), 0.5, gaps);
}

Tensor plus_diagonal(const Tensor& matrix, const Tensor& values) {
  if (!values.defined()) return matrix;
  return matrix + where(diagonal_mask(values.size(-1), values.device()), values.unsqueeze(-2), 0);
}

struct HermitianSpectrum {
  static constexpr std::string_view name = "eigh";

  static TensorSpecs infer(const Inputs& in) {
    const View& a = in.view(0);
    return {real_batch_spec(a, {a.shape[-1]}), batch_spec(a, {a.shape[-1], a.shape[-1]})};
  }
  static void run(const Inputs& in, const Results& out) {
    const Tensor a = flat_batch(in[0]);
    kernels::factor({.kind = kernels::Factorization::eigh,
                     .a = view_of(a),
                     .left = view_of(flat_batch(out[1])),
                     .values = view_of(flat_batch(out[0], 1)),
                     .origin = origin_of(in)});
  }
  static void save(const Saver& save) {
    save.result(0);
    save.result(1);
  }

  /// V (diag(value grad) + F * (K - K^H)) V^H, for K = V^H (vector grad) and F the halved inverse gaps.
  static Gradients gradient(const GradientContext& back) {
    const std::string_view op = back.op();
    const Tensor& v = back.result(1);
    const Tensor& value_grad = back.grad(0);
    const Tensor& vector_grad = back.grad(1);
    if (!vector_grad.defined()) return {times_adjoint(op, v * value_grad.unsqueeze(-2), v)};
    const Tensor weights = half_inverse_gaps(back.result(0), is_unused(column_weights(vector_grad), value_grad));
    const Tensor core = plus_diagonal(minus_adjoint(adjoint_times(op, v, vector_grad)) * weights, value_grad);
    return {times_adjoint(op, times(op, v, core), v)};
  }
};

/// The k left or right singular vectors as columns, and what the gradient needs of their cotangent.
struct SingularSide {
  SingularSide(std::string_view op, const Tensor& all, const Tensor& all_grad, int64_t k)
      : vectors(all.slice(-1, 0, k)) {
    if (!all_grad.defined()) return;
    Tensor grad = all_grad.slice(-1, 0, k);
    // The further columns of a full basis move only so as to stay orthogonal to these.
    if (all.size(-1) > k) grad = grad - times(op, all.slice(-1, k), adjoint_times(op, all_grad.slice(-1, k), vectors));
    const Tensor coordinates = adjoint_times(op, vectors, grad);
    weights = column_weights(grad);
    rotation = minus_adjoint(coordinates);
    if (all.size(-2) > k) outside = grad - times(op, vectors, coordinates);
  }

  Tensor vectors;
  // The rest are undefined if the loss does not use this side.
  Tensor weights;
  /// K - K^H, where K is the cotangent in the basis of the vectors.
  Tensor rotation;
  /// The part of the cotangent that is orthogonal to the vectors. It is undefined if they span the whole space.
  Tensor outside;
};

/// Whether the relative phase of each pair of singular vectors is left out of the gradient. It is for real vectors. For
/// complex ones, the term is divided by the singular value, and one near 0 must not magnify a mere rounding error.
Tensor ignores_phase(const Tensor& opposite, const Tensor& values, const Tensor& weights) {
  Tensor is_own = diagonal_mask(values.size(-1), values.device());
  if (!is_complex(opposite.dtype())) return is_own;
  const double epsilon = epsilon_of(values.dtype());
  const Tensor is_noise = abs(diagonals(opposite.detach())) <= 16 * epsilon * weights;
  return is_own & (is_noise & (values <= std::sqrt(epsilon) * values.slice(-1, 0, 1))).unsqueeze(-2);
}

struct SingularSpectrum {
  static constexpr std::string_view name = "svd";
  bool full_matrices = false;
  Fields fields() { return {{"full_matrices", full_matrices}}; }

  TensorSpecs infer(const Inputs& in) const {
    const View& a = in.view(0);
    const int64_t m = a.shape[-2];
    const int64_t n = a.shape[-1];
    const int64_t k = std::min(m, n);
    return {batch_spec(a, {m, full_matrices ? m : k}), real_batch_spec(a, {k}),
            batch_spec(a, {full_matrices ? n : k, n})};
  }
  static void run(const Inputs& in, const Results& out) {
    if (in[0].numel() == 0) {
      for (const Tensor& basis : {out[0], out[2]}) basis.copy_(identity_for(basis, basis.size(-2), basis.size(-1)));
      return;
    }
    const Tensor a = flat_batch(in[0]);
    kernels::factor({.kind = kernels::Factorization::svd,
                     .a = view_of(a),
                     .left = view_of(flat_batch(out[0])),
                     .right = view_of(flat_batch(out[2])),
                     .values = view_of(flat_batch(out[1], 1)),
                     .origin = origin_of(in)});
  }
  static void save(const Saver& save) {
    for (const std::size_t result : {0, 1, 2}) save.result(result);
  }

  /// U C V^H, plus what lies outside either side's vectors over the singular values. In the core C, turning both sides
  /// alike is divided by the differences of the values, and turning them in opposite ways by their sums.
  static Gradients gradient(const GradientContext& back) {
    const std::string_view op = back.op();
    const Tensor& s = back.result(1);
    const Tensor& value_grad = back.grad(1);
    const int64_t k = s.size(-1);
    const SingularSide u(op, back.result(0), back.grad(0), k);
    const Tensor vh = back.result(2).slice(-2, 0, k);
    if (!back.grad(0).defined() && !back.grad(2).defined()) {
      return {times(op, u.vectors * value_grad.unsqueeze(-2), vh)};
    }
    const SingularSide v(op, adjoint(back.result(2)), back.grad(2).defined() ? adjoint(back.grad(2)) : Tensor(), k);
    const Tensor weights = add_defined(u.weights, v.weights);
    const Tensor unused = is_unused(weights, value_grad);
    const Tensor alike = add_defined(u.rotation, v.rotation);
    const Tensor opposite = add_defined(u.rotation, v.rotation.defined() ? -v.rotation : Tensor());
    const Tensor sums = s.unsqueeze(-2) + s.unsqueeze(-1);
    const Tensor skipped = ignores_phase(opposite, s, weights) | ((sums == 0) & both_of_pair(unused));
    const Tensor core = alike * half_inverse_gaps(s, unused) + opposite * reciprocal_except(skipped, 0.5, sums);

    const Tensor inverse = reciprocal_except((s == 0) & unused, 1, s).unsqueeze(-2);
    Tensor left = times(op, u.vectors, plus_diagonal(core, value_grad));
    if (u.outside.defined()) left = left + u.outside * inverse;
    const Tensor gradient = times(op, left, vh);
    return {v.outside.defined() ? gradient + times_adjoint(op, u.vectors * inverse, v.outside) : gradient};
  }
};

}  // namespace

EighResult hermitian_spectrum(std::string_view op, const Tensor& a) {
  const Results results = apply(op, HermitianSpectrum(), a);
  return {results[0], results[1]};
}

SVDResult singular_spectrum(std::string_view op, const Tensor& a, bool full_matrices) {
  const Results results = apply(op, SingularSpectrum{full_matrices}, a);
  return {results[0], results[1], results[2]};
}

}  // namespace argand::detail::linalg
