// The one softmax primitive, behind softmax, log_softmax, cross-entropy and attention.
#include <argand/core/precision.hpp>
#include <argand/kernels/softmax.hpp>
#include <argand/ops/activation.hpp>
#include <argand/ops/arithmetic.hpp>
#include <argand/ops/detail/chain_rule.hpp>
#include <argand/ops/detail/softmax_along.hpp>
#include <argand/ops/reduction.hpp>
#include <argand/tensor/apply.hpp>

namespace argand {

using namespace detail;

namespace {

/// An optional tensor as an operand of the kernel, to which a scalar is a line of one.
View as_lines(const Tensor& tensor, const Shape& shape) {
  if (!tensor.defined()) return {};
  const View& view = view_of(tensor);
  if (shape.empty()) return view.unsqueeze(0);
  return view.shape == shape ? view : view.broadcast_to(shape);
}

/// The inputs are the scores and an optional mask that is added to them.
struct Softmax {
  static constexpr std::string_view name = "softmax";
  int64_t dim = -1;
  DType dtype = f32;
  bool logarithm = false;
  bool allows_hidden_lines = false;
  /// Adds a second result, the first in 32 bits, because the gradient would magnify the rounding of a 16-bit one.
  bool keeps_unrounded = false;
  Fields fields() {
    return {{"dim", dim},
            {"dtype", dtype},
            {"logarithm", logarithm},
            {"allows_hidden_lines", allows_hidden_lines},
            {"keeps_unrounded", keeps_unrounded}};
  }

  int axis(std::string_view op, const Shape& shape) const { return checked_dim(op, dim, std::max(shape.size(), 1)); }

  TensorSpecs infer(const Inputs& in) const {
    const View& x = in.view(0);
    const Shape shape = in[1].defined() ? broadcast_shapes(in.op(), x.shape, in.view(1).shape) : x.shape;
    axis(in.op(), shape);  // It throws if there is no such dimension.
    const bool is_broadcast = shape != x.shape || std::ranges::count(x.strides, 0) > 0;
    TensorSpecs specs(keeps_unrounded ? 2 : 1, {shape, f32, x.device, is_broadcast ? Shape() : x.order()});
    specs[0].dtype = dtype;
    return specs;
  }
  void run(const Inputs& in, const Results& out) const {
    const Shape& shape = out[0].shape();
    kernels::softmax({.dim = axis(in.op(), shape),
                      .logarithm = logarithm,
                      .allows_hidden_lines = allows_hidden_lines,
                      .input = as_lines(in[0], shape),
                      .mask = as_lines(in[1], shape),
                      .output = as_lines(out[0], shape),
                      .unrounded = keeps_unrounded ? as_lines(out[1], shape) : View()});
  }

  std::size_t saved_result() const { return keeps_unrounded ? 1 : 0; }
  void save(const Saver& save) const { save.result(saved_result()); }

  /// Only a recorded gradient uses the unrounded result, and so gives it a cotangent.
  Tensor cotangent(const GradientContext& back) const {
    if (!keeps_unrounded || !back.grad(1).defined()) return back.grad(0);
    return back.grad(0).defined() ? back.grad(0) + back.grad(1) : back.grad(1);
  }
  Gradients gradient(const GradientContext& back) const {
    const Tensor y = back.result(saved_result()).to(widened(dtype));
    const Tensor grad = cotangent(back).to(y.dtype());
    const auto total = [&](const Tensor& terms) { return sum(terms, dim, {.keepdim = true}); };
    // A hidden entry may have any cotangent, and a line without a cotangent may be NaN.
    const Tensor gradient =
        logarithm ? grad - chain(total(grad), exp(y)) : chain_strong(y, grad - total(chain_strong(y, grad)));
    return {gradient, gradient};
  }
  Gradients fused_gradient(const GradientContext& back) const {
    const Tensor& y = back.result(saved_result());
    const Tensor grad = cotangent(back);
    // The scores and the mask have one dtype.
    const Tensor gradient = allocate_like(view_of(y), back.input_spec(back.needs(0) ? 0 : 1).dtype);
    kernels::softmax({.dim = axis(back.op(), y.shape()),
                      .logarithm = logarithm,
                      .input = as_lines(y, y.shape()),
                      .cotangent = as_lines(grad, y.shape()),
                      .output = as_lines(gradient, y.shape())});
    return {gradient, back.needs(1) ? gradient : Tensor()};
  }
};

Tensor checked_softmax(std::string_view op, const Tensor& x, int64_t dim, bool logarithm) {
  const DType dtype = view_of(op, x).dtype;
  require_floating(op, dtype);
  require_real(op, dtype, "take abs() or real() first");
  return softmax_along(op, x, dim, {.dtype = autocast_wide(dtype), .logarithm = logarithm});
}

}  // namespace

Tensor detail::softmax_along(std::string_view op, const Tensor& x, int64_t dim, const SoftmaxSettings& settings) {
  const Softmax softmax{.dim = dim,
                        .dtype = settings.dtype,
                        .logarithm = settings.logarithm,
                        .allows_hidden_lines = settings.allows_hidden_lines,
                        .keeps_unrounded = is_16_bit(settings.dtype) && needs_record(x, settings.mask)};
  return std::move(apply(op, softmax, x, settings.mask)[0]);
}

Tensor softmax(const Tensor& x, int64_t dim) { return checked_softmax("softmax", x, dim, false); }
Tensor log_softmax(const Tensor& x, int64_t dim) { return checked_softmax("log_softmax", x, dim, true); }

}  // namespace argand
