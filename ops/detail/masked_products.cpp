#include <argand/kernels/distance.hpp>
#include <argand/kernels/runtime.hpp>
#include <argand/ops/arithmetic.hpp>
#include <argand/ops/detail/finite.hpp>
#include <argand/ops/detail/masked_products.hpp>
#include <argand/ops/detail/matrix_product.hpp>
#include <argand/ops/detail/pointwise.hpp>
#include <argand/ops/matmul.hpp>

#include <limits>

namespace argand::detail {
namespace {

constexpr std::string_view attention_op = "attention";

/// Gives a real [..., 1] that is NaN for a row with an infinity or a NaN, and else 0: the row's distance from itself.
struct NonfiniteRows {
  static constexpr std::string_view name = "nonfinite_rows";

  static TensorSpec infer(const Inputs& in) {
    const View& x = in.view(0);
    TensorSpec spec{.shape = x.shape, .dtype = real_dtype(x.dtype), .device = x.device, .differentiable = false};
    spec.shape[-1] = 1;
    return spec;
  }
  static void run(const Inputs& in, const Tensor& out) {
    kernels::squared_distance({in.view(0), in.view(0), view_of(out)});
  }
};

Tensor nonfinite_rows(const Tensor& x) { return apply(attention_op, NonfiniteRows(), x); }

/// A `where` whose condition is a number. The last operand gets the whole cotangent, so that a NaN in it is not lost.
constexpr Pointwise replace_rows{.name = "replace_rows",
                                 .formula = Formula::Where,
                                 .gradient = [](const Terms& x) { return Gradients{Tensor(), Tensor(), x.grad()}; },
                                 .save = save_nothing};

/// Gives x with zeros where `rows` is not 0.
Tensor cleared(const Tensor& x, const Tensor& rows) { return pointwise<replace_rows>(attention_op, {rows, 0, x}); }

Tensor finite_part(const Tensor& x) { return is_known_finite(x) ? x : cleared(x, nonfinite_rows(x)); }

/// Gives x with NaN where `rows` is not 0. Being a product, it also makes those cotangents NaN, unless they are 0.
Tensor with_nan(const Tensor& x, const Tensor& rows) {
  return x * pointwise<replace_rows>(attention_op, {rows, std::numeric_limits<double>::quiet_NaN(), 1});
}

/// The product a b^T. A score with a factor that is not finite is not finite either, so its cotangent is 0 or NaN. The
/// gradient clears that factor, which keeps both.
struct MaskedScores {
  static constexpr std::string_view name = "masked_scores";
  Accuracy accuracy = Accuracy::checked;
  Fields fields() { return {{"accuracy", accuracy}}; }

  MatrixProduct product() const { return {.transpose_b = true, .accuracy = accuracy}; }

  TensorSpec infer(const Inputs& in) const { return product().infer(in); }
  void run(const Inputs& in, const Tensor& out) const { product().run(in, out); }
  static void save(const Saver& save) { save_factors(save); }
  Gradients gradient(const GradientContext& back) const {
    Gradients gradients(3);
    for (std::size_t i = 0; i < 2; ++i) {
      if (!back.needs(i)) continue;
      const MatrixProduct multiply{.transpose_a = i == 1, .accuracy = accuracy};
      gradients[i] = apply(back.op(), multiply, back.grad(), finite_part(back.input(1 - i)), Tensor());
    }
    return gradients;
  }
};

}  // namespace

Tensor masked_scores(const Tensor& a, const Tensor& b) {
  return apply(attention_op, MaskedScores{accuracy()}, a, b, Tensor());
}

Tensor masked_average(const Tensor& weights, const Tensor& values) {
  // A row of a softmax is NaN as a whole or not at all. It can spread only to the gradient of the values.
  const Tensor first_weights = weights.slice(-1, 0, 1);
  const bool guards_weights = needs_record(values) && !is_known_finite(first_weights);
  if (!guards_weights && is_known_finite(values)) return matmul(weights, values);
  const Tensor bad_values = nonfinite_rows(values);
  const Tensor reached = [&] {
    const NoGrad no_grad;
    return matmul(weights, pointwise<replace_rows>(attention_op, {bad_values, 1, 0}));
  }();
  const Tensor finite_weights = guards_weights ? cleared(weights, nonfinite_rows(first_weights)) : weights;
  return with_nan(matmul(finite_weights, cleared(values, bad_values)), reached);
}

Tensor masked_projection(const Tensor& x, const Tensor& weight, const Tensor& bias) {
  if (!needs_record(weight) || is_known_finite(x)) return dense(x, weight, bias);
  const Tensor rows = nonfinite_rows(x);
  return with_nan(dense(cleared(x, rows), weight, bias), rows);
}

}  // namespace argand::detail
