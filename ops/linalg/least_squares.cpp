// The pseudoinverse and least squares. Both come from a singular value decomposition, but not their gradients: that of
// the decomposition does not exist where singular values repeat, as they do at a deficient rank.
#include <argand/ops/arithmetic.hpp>
#include <argand/ops/compare.hpp>
#include <argand/ops/complex.hpp>
#include <argand/ops/join.hpp>
#include <argand/ops/linalg/detail/least_squares.hpp>
#include <argand/ops/linalg/detail/spectral.hpp>
#include <argand/ops/linalg/matrices.hpp>
#include <argand/ops/reduction.hpp>
#include <argand/tensor/apply.hpp>

namespace argand {

using namespace detail;
using namespace detail::linalg;

namespace {

/// a = u diag(s) vh, with the values that count as 0 set apart.
struct CutSpectrum {
  Tensor u;
  /// 1 / s for the values that are kept, and 0 for the others.
  Tensor inverses;
  Tensor vh;
  /// The values that are dropped though they are more than rounding errors, and 0 for the others. It is undefined if
  /// the tolerance is the default.
  Tensor truncated;
};

/// The values of a Hermitian matrix keep their signs.
SVDResult spectrum_of(std::string_view op, const Tensor& a, bool hermitian) {
  if (!hermitian) return singular_spectrum(op, a, false);
  const auto [values, vectors] = hermitian_spectrum(op, a);
  return {vectors, values, adjoint(vectors)};
}

CutSpectrum cut_spectrum(const SVDResult& spectrum, const PinvOptions& options) {
  const auto& [u, s, vh] = spectrum;
  const Tensor moduli = abs(s.detach());
  const Tensor largest = moduli.numel() > 0 ? max(moduli, -1, {.keepdim = true}).values : moduli;
  const double atol = options.atol.value_or(0);
  const double noise = static_cast<double>(std::max(u.size(-2), vh.size(-1))) * epsilon_of(s.dtype());
  const Tensor dropped = moduli <= clamp(largest * options.rtol.value_or(atol > 0 ? 0 : noise), atol);
  return {u, where(dropped, 0, 1 / where(dropped, 1, s)), vh,
          options.atol || options.rtol ? where(dropped & (moduli > largest * noise), s, 0) : Tensor()};
}

/// The pseudoinverse P of a, or P b. The inputs are a, the optional b, and the four parts of the CutSpectrum, which get
/// no gradient since they follow from a.
struct Pseudoinverse {
  static constexpr std::string_view name = "pinv";
  /// Whether only the lower triangle of a is read.
  bool hermitian = false;
  Fields fields() { return {{"hermitian", hermitian}}; }

  Tensor operator()(std::string_view op, const Tensor& a, const Tensor& b, const CutSpectrum& cut) const {
    return apply(op, *this, a, b, cut.u, cut.inverses, cut.vh, cut.truncated);
  }

  static TensorSpec infer(const Inputs& in) {
    const View& a = in.view(0);
    return batch_spec(a, {a.shape[-1], in[1].defined() ? in[1].size(-1) : a.shape[-2]});
  }

  /// b meets the factors one by one. Through P itself, the residual would grow with the condition number.
  static void run(const Inputs& in, const Tensor& out) {
    const CutSpectrum cut{in[2], in[3], in[4], in[5]};
    const Tensor coordinates = in[1].defined() ? adjoint_times(in.op(), cut.u, in[1]) : adjoint(cut.u);
    out.copy_(adjoint_times(in.op(), cut.vh, coordinates * cut.inverses.unsqueeze(-1)));
  }

  static void save(const Saver& save) {
    save.all_inputs();
    save.result();
  }

  Gradients gradient(const GradientContext& back) const {
    const std::string_view op = back.op();
    const Tensor& b = back.input(1);
    const CutSpectrum cut{back.input(2), back.input(3), back.input(4), back.input(5)};
    const Tensor& grad = back.grad();
    const Tensor p = b.defined() ? (*this)(op, back.input(0), {}, cut) : back.result();
    Gradients gradients(back.input_count());
    if (b.defined()) gradients[1] = adjoint_times(op, p, grad);
    if (!back.needs(0)) return gradients;
    const Tensor a = hermitian ? mirror_lower(back.input(0)) : back.input(0);
    gradients[0] =
        b.defined() ? of_solution(op, a, p, b, back.result(), grad, gradients[1]) : of_inverse(op, a, p, grad);
    if (cut.truncated.defined()) {
      gradients[0] = gradients[0] + from_truncated_values(op, cut, b.defined() ? times_adjoint(op, grad, b) : grad);
    }
    return gradients;
  }

  /// Golub and Pereyra's -P^H G P^H + (I - a P) G^H P P^H + P^H P G^H (I - P a), for the cotangent G of P. No step is
  /// larger than the matrix, or has more than two factors of P to overflow with.
  static Tensor of_inverse(std::string_view op, const Tensor& a, const Tensor& p, const Tensor& g) {
    if (a.size(-2) < a.size(-1)) return transposed(of_inverse(op, transposed(a), transposed(p), transposed(g)));
    const Tensor k = times_adjoint(op, p, g);
    const Tensor outside = adjoint(g) - times(op, a, k);
    const Tensor inner = k - times(op, k, times(op, p, a)) - adjoint(k);
    return times(op, outside, times_adjoint(op, p, p)) + adjoint_times(op, p, inner);
  }

  /// The same for G = g b^H, with y = P^H g. It takes the residual from the solution x, where that is accurate.
  static Tensor of_solution(std::string_view op, const Tensor& a, const Tensor& p, const Tensor& b, const Tensor& x,
                            const Tensor& g, const Tensor& y) {
    const Tensor left = cat({-y, b - times(op, a, x), adjoint_times(op, p, x)}, -1);
    const Tensor right = cat({x, times(op, p, y), g - times(op, p, times(op, a, g))}, -1);
    return times_adjoint(op, left, right);
  }

  /// Those formulas take the dropped values for 0. This is the rest, which couples each of them to each value that is
  /// kept, and depends on the ratio r of the two.
  static Tensor from_truncated_values(std::string_view op, const CutSpectrum& cut, const Tensor& g) {
    const Tensor& inverse = cut.inverses;
    const Tensor one_way = inverse.unsqueeze(-1) * cut.truncated.unsqueeze(-2);
    const Tensor r = one_way + transposed(one_way);
    const Tensor kept = inverse.unsqueeze(-1) + inverse.unsqueeze(-2);
    const Tensor c = times(op, cut.vh, times(op, g, cut.u));
    const Tensor core = (c + adjoint(c) * r) * (r * kept * kept / (1 - r * r));
    return times(op, cut.u, times(op, core, cut.vh));
  }
};

void require_tolerance(std::string_view op, std::string_view name, std::optional<double> value) {
  if (value && !(*value >= 0)) fail(op, "{} must be 0 or more, but is {}", name, *value);
}

}  // namespace

Tensor pinv(const Tensor& a, const PinvOptions& options) {
  constexpr std::string_view op = "pinv";
  const Precision precision(op, a);
  require_matrices(op, a);
  if (options.hermitian) require_square(op, a);
  require_tolerance(op, "atol", options.atol);
  require_tolerance(op, "rtol", options.rtol);
  const Tensor matrix = precision.widen(a);
  const CutSpectrum cut = cut_spectrum(spectrum_of(op, matrix, options.hermitian), options);
  return precision.round(Pseudoinverse{options.hermitian}(op, matrix, {}, cut));
}

LeastSquaresFit detail::linalg::fit_least_squares(const Tensor& a, const Tensor& b, const LstsqOptions& options) {
  constexpr std::string_view op = "lstsq";
  const Precision precision(op, a, &b);
  const Shape& shape = require_matrices(op, a);
  require_tolerance(op, "rcond", options.rcond);
  const bool vectors = holds_vectors(shape, b.shape());
  if ((!vectors && b.dim() < 2) || b.size(vectors ? -1 : -2) != shape[-2]) {
    fail(op,
         "for a matrix of shape {0}, the right-hand side must be [..., {1}, k], or vectors of length {1}, but has "
         "shape {2}",
         shape, shape[-2], b.shape());
  }
  const Tensor matrix = precision.widen(a);
  const SVDResult spectrum = singular_spectrum(op, matrix, false);
  const CutSpectrum cut = cut_spectrum(spectrum, {.rtol = options.rcond});
  const Solver solver = [&](const Tensor& sides) { return Pseudoinverse()(op, matrix, sides, cut); };
  const Tensor x = precision.round(solve_broadcast(op, matrix, precision.widen(vectors ? b.unsqueeze(-1) : b), solver));
  return {vectors ? x.squeeze(-1) : x, sum(cut.inverses.detach() > 0, -1), precision.round(spectrum.S)};
}

Tensor lstsq(const Tensor& a, const Tensor& b, const LstsqOptions& options) {
  return fit_least_squares(a, b, options).solution;
}

}  // namespace argand
