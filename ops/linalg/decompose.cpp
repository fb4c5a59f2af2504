// The QR, eigenvalue and singular value decompositions. The pseudoinverse and least squares are in least_squares.cpp.
#include <argand/ops/arithmetic.hpp>
#include <argand/ops/compare.hpp>
#include <argand/ops/complex.hpp>
#include <argand/ops/detail/table.hpp>
#include <argand/ops/index.hpp>
#include <argand/ops/join.hpp>
#include <argand/ops/linalg/decompose.hpp>
#include <argand/ops/linalg/detail/spectral.hpp>
#include <argand/ops/linalg/detail/substitution.hpp>
#include <argand/ops/linalg/matrices.hpp>
#include <argand/ops/reduction.hpp>
#include <argand/tensor/apply.hpp>
#include <argand/tensor/creation.hpp>

#include <cmath>

namespace argand {

using namespace detail;
using namespace detail::linalg;

namespace {

/// The gradient of a square or tall a = Q R: (Q grad + Q H) R^-H, where H is the Hermitian matrix with the upper
/// triangle of (R grad) R^H - Q^H (Q grad).
Tensor tall_qr_gradient(std::string_view op, const Tensor& q, const Tensor& r, const Tensor& q_grad,
                        const Tensor& r_grad) {
  const Tensor m = times_adjoint(op, r_grad, r) - adjoint_times(op, q, q_grad);
  const Tensor upper = where(diagonal_mask(m.size(-1), m.device()), m * 0.5, triu(m));
  const Tensor y = q_grad + times(op, q, upper + adjoint(upper));
  return adjoint(Substitution{kernels::MatrixForm::upper}(op, r, adjoint(y)));
}

/// The results are Q and R.
struct Householder {
  static constexpr std::string_view name = "qr";
  QRMode mode = QRMode::reduced;
  Fields fields() { return {{"mode", mode}}; }

  TensorSpecs infer(const Inputs& in) const {
    const View& a = in.view(0);
    const int64_t inner = mode == QRMode::complete ? a.shape[-2] : std::min(a.shape[-2], a.shape[-1]);
    const TensorSpec absent{.shape = {0}, .dtype = a.dtype, .device = a.device, .differentiable = false};
    return {mode == QRMode::r ? absent : batch_spec(a, {a.shape[-2], inner}), batch_spec(a, {inner, a.shape[-1]})};
  }
  void run(const Inputs& in, const Results& out) const {
    const Tensor q = mode == QRMode::r ? Tensor() : flat_batch(out[0]);
    if (in[0].numel() == 0) {
      if (q.defined()) q.copy_(identity_for(q, q.size(-2), q.size(-1)));
      return;
    }
    const Tensor a = flat_batch(in[0]);
    kernels::factor({.kind = kernels::Factorization::qr,
                     .a = view_of(a),
                     .left = view_of(q),
                     .right = view_of(flat_batch(out[1])),
                     .origin = origin_of(in)});
  }
  /// Whether the results are the reduced factors. Otherwise the gradient computes those.
  bool is_reduced(const Shape& a) const {
    return mode == QRMode::reduced || (mode == QRMode::complete && a[-2] <= a[-1]);
  }
  void save(const Saver& save) const {
    if (!is_reduced(save.inputs()[0].shape())) return save.input(0);
    save.result(0);
    save.result(1);
  }

  Gradients gradient(const GradientContext& back) const {
    const std::string_view op = back.op();
    const Shape& shape = back.input_shape(0);
    const int64_t k = std::min(shape[-2], shape[-1]);
    if (back.grad(0).defined() && !is_reduced(shape)) {
      fail<GradientError>(op, "the complete Q of a tall matrix (shape {}) has no gradient; use the reduced mode",
                          shape);
    }
    const Results factors =
        is_reduced(shape) ? Results{back.result(0), back.result(1)} : apply(op, Householder(), back.input(0));
    const Tensor& q = factors[0];
    const Tensor& r = factors[1];
    const Tensor q_grad = back.grad(0).defined() ? back.grad(0) : zeros_like(q);
    const Tensor r_grad = back.grad(1).defined() ? triu(back.grad(1).slice(-2, 0, k)) : zeros_like(r);
    if (shape[-1] == k) return {tall_qr_gradient(op, q, r, q_grad, r_grad)};
    // The first k columns of a wide matrix decide Q, and the rest of R is Q^H times the others.
    const Tensor rest_grad = r_grad.slice(-1, k);
    const Tensor through_rest = times(op, q, times_adjoint(op, r.slice(-1, k), rest_grad));
    const Tensor square = tall_qr_gradient(op, q, r.slice(-1, 0, k), q_grad + through_rest, r_grad.slice(-1, 0, k));
    return {cat({square, times(op, q, rest_grad)}, -1)};
  }
};

/// The phase of the first large element of each unit vector along `dim`. Every unit vector has an element of
/// 1 / sqrt(length) or more. The largest would not do, since rounding would choose it among equal moduli.
Tensor leading_phases(const Tensor& vectors, int64_t dim) {
  const double least = 0.6 / std::sqrt(static_cast<double>(vectors.size(dim)));
  const Tensor first = argmax((abs(vectors.detach()) > least).to(f32), dim, {.keepdim = true});
  return sgn(gather(is_complex(vectors.dtype()) ? vectors : vectors.detach(), dim, first));
}

}  // namespace

QRResult qr(const Tensor& a, const QROptions& options) {
  constexpr std::string_view op = "qr";
  const Precision precision(op, a);
  require_matrices(op, a);
  const Results factors = apply(op, Householder{options.mode}, precision.widen(a));
  return {precision.round(factors[0]), precision.round(factors[1])};
}

// The phases are fixed with recorded operations, so the gradient is right for a loss that depends on them too.
EighResult eigh(const Tensor& a, const EighOptions& options) {
  constexpr std::string_view op = "eigh";
  const Precision precision(op, a);
  require_square(op, a);
  const Tensor matrix = precision.widen(a);
  auto [values, vectors] = hermitian_spectrum(op, options.upper ? adjoint(matrix) : matrix);
  if (vectors.numel() > 0) vectors = vectors * conj(leading_phases(vectors, -2));
  return {precision.round(values), precision.round(vectors)};
}

SVDResult svd(const Tensor& a, const SVDOptions& options) {
  constexpr std::string_view op = "svd";
  const Precision precision(op, a);
  require_matrices(op, a);
  auto [u, s, vh] = singular_spectrum(op, precision.widen(a), options.full_matrices);
  if (a.numel() > 0) {
    const int64_t k = s.size(-1);
    const Tensor phases = leading_phases(vh, -1);
    const Tensor paired = transposed(phases).slice(-1, 0, k);
    u = u * (u.size(-1) == k ? paired : cat({paired, conj(leading_phases(u.slice(-1, k), -2))}, -1));
    vh = vh * conj(phases);
  }
  return {precision.round(u), precision.round(s), precision.round(vh)};
}

}  // namespace argand

namespace argand::table {

template <>
Members members_of(QROptions& o) {
  return {{"mode", o.mode}};
}

template <>
Members members_of(EighOptions& o) {
  return {{"upper", o.upper}};
}

template <>
Members members_of(SVDOptions& o) {
  return {{"full_matrices", o.full_matrices}};
}

template <>
Members members_of(PinvOptions& o) {
  return {{"atol", o.atol}, {"rtol", o.rtol}, {"hermitian", o.hermitian}};
}

template <>
Members members_of(LstsqOptions& o) {
  return {{"rcond", o.rcond}};
}

void list_decompose(Table& table) {
  table.add("qr", qr, {"A"});
  table.add("eigh", eigh, {"A"});
  table.add("svd", svd, {"A"});
  table.add("pinv", pinv, {"A"});
  table.add("lstsq", lstsq, {"A", "B"});
}

}  // namespace argand::table
